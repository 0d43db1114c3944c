"""`TensorProto` to and from NumPy arrays.

bfloat16, the 8-bit and 4-bit floats, and the 4-bit and 2-bit integers need ml_dtypes.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tfproto import _frames
from tfproto._errors import EncodeError
from tfproto._native import Numbers
from tfproto._native import tensors as native
from tfproto.messages import DataType, TensorProto, TensorShapeProto

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

__all__ = ["MAX_FILL", "from_numpy", "to_numpy"]

MAX_FILL = 256 << 20

_FIELDS = {number: field for number, _, field in native.dtypes()}
# In reverse, so that a plain type wins over the quantized one with the same array form.
_NUMBERS = {name: number for number, name, _ in reversed(native.dtypes())}


def to_numpy(tensor: TensorProto, *, max_fill: int = MAX_FILL) -> NDArray[Any]:
    """A read-only array of the tensor's values. Strings are `bytes` in an array of objects.

    The array shares the message's memory where alignment allows. If a tensor has fewer values than
    its shape, the last one repeats: one value takes no memory, and else the repeats may take up to
    `max_fill` bytes. A tensor that is not valid raises `DecodeError`.
    """
    return native.to_numpy(tensor, max_fill)


def from_numpy(array: ArrayLike, dtype: DataType | DTypeLike | None = None) -> TensorProto:
    """A tensor with the values of an array, a scalar or nested lists.

    An array keeps its dtype. As in TensorFlow, Python's floats become float32, and its integers
    int32 if they fit. `dtype` converts the values: a float may be rounded, but any other change of
    a value is a `ValueError`.
    """
    if type(array) is np.ndarray and dtype is None:
        values, number = array, _number_of(array.dtype)
    else:
        values, number = _converted(array, dtype)
    fields: dict[str, Any]
    # A string takes two bytes at the least.
    if (size := values.size * (2 if number == DataType.DT_STRING else values.itemsize)) >= 2**31:
        raise EncodeError(f"an array of {size} bytes is over a message's limit of 2 GiB")
    if number == DataType.DT_STRING:
        fields = {"string_val": _strings(values.ravel().tolist())}
    else:
        values = values.astype(native.array_dtype(number), copy=False)
        fields = _one_value(values, number) if values.size == 1 else {}
        fields = fields or {"tensor_content": _content(values)}
    return TensorProto(dtype=number, tensor_shape=_shape(values.shape), **fields)


@functools.lru_cache(256)
def _shape(sizes: tuple[int, ...]) -> TensorShapeProto:
    return TensorShapeProto(dim=[TensorShapeProto.Dim(size=size) for size in sizes])


@functools.lru_cache(256)
def _number_of(dtype: np.dtype[Any]) -> int:
    is_text = issubclass(dtype.type, str | bytes)
    if (number := _NUMBERS.get("object" if is_text else dtype.name)) is None:
        raise TypeError(f"TensorFlow has no dtype for {dtype}")
    return number


def _content(values: NDArray[Any]) -> bytes:
    # A view can give a bool any byte, and TensorFlow takes only 0 and 1.
    return (values.view(np.uint8) != 0 if values.dtype.kind == "b" else values).tobytes()


def _one_value(values: NDArray[Any], number: int) -> dict[str, Any]:
    """A lone value in its typed field, where other tools look for it."""
    field, flat = _FIELDS[number], values.reshape(1)
    if field == "float8_val":
        # `tf.make_ndarray` reads these types from `tensor_content` only.
        return {} if flat.dtype.name.endswith("fnuz") else {field: flat.tobytes()}
    if field == "half_val":
        return {field: flat.view("<u2").tolist()}
    if flat.dtype.kind in "fc":
        return {field: flat.view(flat.real.dtype)}
    return {field: flat.tolist()}


def _strings(items: list[Any]) -> list[bytes]:
    kinds = set(map(type, items))
    if kinds <= {bytes}:
        return items
    if odd := [kind.__name__ for kind in kinds if not issubclass(kind, str | bytes | bytearray)]:
        raise TypeError(f"a tensor of strings or objects holds str or bytes, not {min(odd)}")
    return [item.encode() if isinstance(item, str) else bytes(item) for item in items]


def _converted(given: Any, dtype: DataType | DTypeLike | None) -> tuple[NDArray[Any], int]:
    is_typed = hasattr(given, "__array__")
    values = _unmasked(given) if is_typed else _from_python(given)
    if dtype is None:
        number = _number_of(values.dtype if is_typed else _default_dtype(given, values))
    elif not isinstance(dtype, int):
        number = _number_of(np.dtype(dtype))
    elif (number := dtype) not in _FIELDS:
        raise TypeError(f"a tensor of {DataType(dtype)!r} has no array form")
    if number == DataType.DT_STRING:
        return values, number
    if values.dtype.kind in "OSUT":
        raise TypeError(f"strings and objects cannot become {DataType(number).name}")
    result = _cast(values, native.array_dtype(number))
    if not is_typed and values.dtype.kind in "fc" and result.dtype != values.dtype:
        # The integers among the floats may not be rounded with them.
        rounded = (result.astype(values.dtype) != values) & (values.real == np.floor(values.real))
        if rounded.any():
            integers = _integers(np.array(given, object)[rounded])
            _cast(np.array(integers, values.real.dtype), result.dtype, exact=True)
    return result, number


def _unmasked(given: Any) -> NDArray[Any]:
    if np.ma.is_masked(given):
        raise ValueError("a tensor cannot hold masked values: fill them first")
    if isinstance(given, np.ndarray | np.generic):
        return np.asarray(given)
    if _frames.has_nulls(given):
        raise ValueError("a tensor cannot hold nulls: fill them first")
    return np.asarray(_frames.as_array(given))


def _refuse_gaps(nested: list[Any] | tuple[Any, ...], depth: int) -> None:
    """NumPy drops the masks and nulls of the arrays in a list."""
    if depth > 0:
        for item in nested:
            if isinstance(item, list | tuple):
                _refuse_gaps(item, depth - 1)
            elif hasattr(item, "__array__"):
                _unmasked(item)


def _integers(objects: NDArray[Any]) -> list[int]:
    return [int(item) for item in objects.flat if isinstance(item, int | np.integer)]


def _from_python(given: Any) -> NDArray[Any]:
    """NumPy's own guess would cut NULs off strings, and turn large integers into floats."""
    objects = np.array(given, object)
    _refuse_gaps([given], objects.ndim)
    kinds = set(map(type, objects.flat))
    if any(issubclass(kind, list | tuple | Numbers | np.ndarray) for kind in kinds):
        if any(isinstance(item, list | tuple) or np.ndim(item) for item in objects.flat):
            raise ValueError("the nested lists differ in length, so they have no shape")
        items = [_unmasked(one)[()] if isinstance(one, np.ndarray) else one for one in objects.flat]
        return _from_python(items).reshape(objects.shape)
    if any(issubclass(kind, str | bytes | bytearray) for kind in kinds):
        return objects
    values = np.array(given)
    is_integer = [issubclass(kind, int | np.integer) for kind in kinds]
    if values.dtype.kind in "biu" or not any(is_integer):
        return values
    integers = _integers(objects)
    least, most = min(integers), max(integers)
    if not -(2**63) <= least <= most < (2**63 if least < 0 else 2**64):
        raise ValueError("the integers fit neither int64 nor uint64")
    if all(is_integer):
        return np.array(integers, np.int64 if least < 0 else np.uint64).reshape(values.shape)
    if any(float(integer) != integer for integer in integers):
        raise ValueError("an integer among the floats is not exact as a float")
    return values


def _default_dtype(given: Any, values: NDArray[Any]) -> np.dtype[Any]:
    """float32 and int32 for Python's own numbers. NumPy's keep their dtype inside a list too."""
    while isinstance(given, list | tuple) and given:
        given = given[0]
    if hasattr(given, "__array__"):
        return values.dtype
    if values.dtype == np.float64:
        return np.dtype(np.float32)
    fits = values.dtype == np.int64 and (values.astype(np.int32) == values).all()
    return np.dtype(np.int32) if fits else values.dtype


def _cast(values: NDArray[Any], dtype: np.dtype[Any], exact: bool = False) -> NDArray[Any]:
    """Floats may be rounded, unless `exact`. Integers never are."""
    if values.dtype == dtype:
        return values
    if values.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"complex numbers cannot become {dtype}")
    # ml_dtypes cannot convert or compare every pair of its types directly.
    wide = values.astype(np.float64) if values.dtype.isbuiltin == 2 else values
    with np.errstate(all="ignore"):
        result = wide.astype(dtype)
        back = result.astype(np.float64) if dtype.isbuiltin == 2 else result
        if "float" not in dtype.name and dtype.kind != "c":
            changed = (back.astype(wide.dtype) != wide) | ((back < 0) != (wide < 0))
        else:
            changed = (np.isfinite(back) != np.isfinite(wide)) | (np.isnan(back) != np.isnan(wide))
            if dtype.name == "float4_e2m1fn":  # It has no infinity, and stops at 6.
                changed |= abs(wide) > 7
            if exact or "int" in values.dtype.name or values.dtype.kind == "b":
                changed |= back.real.astype(wide.dtype) != wide
                if wide.dtype.kind in "iu":
                    # A float just past the integer's range may convert back to its largest value.
                    changed |= back.real.astype(np.float64) >= np.iinfo(wide.dtype.name).max + 1.0
    if changed.any():
        raise ValueError(f"{wide[changed].flat[0]} does not fit {dtype}")
    return result

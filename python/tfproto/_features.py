"""The specs that say how to read a feature, and `Ragged`."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from tfproto._native import Numbers

if TYPE_CHECKING:
    from numpy.typing import NDArray

Dtype: TypeAlias = Literal["int64", "float32", "bytes"]

_DTYPES: dict[str, Dtype] = {
    "int64": "int64",
    "float32": "float32",
    "bytes": "bytes",
    # TensorFlow's other names for those.
    "float": "float32",
    "string": "bytes",
    "object": "bytes",
    "object_": "bytes",
}
_ZEROS = {"int64": 0, "float32": 0.0, "bytes": b""}
# NumPy 1 allows 32 axes, and a padded feature adds two to its shape.
_MAX_AXES = 30

# A spec as the native parser takes it: its name and whether it is a feature list, then its
# layout, shape, dtype, default or padding values, and whether a record may lack it.
Flat: TypeAlias = tuple[str, bool, str, Sequence[int], str, list[Any], bool]


class Ragged(NamedTuple):
    """Rows of different lengths. Row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    In a feature list, `values` is itself a `Ragged`, with a row for each step.
    """

    values: NDArray[Any] | Ragged
    row_splits: NDArray[Any]

    def row_lengths(self) -> NDArray[Any]:
        lengths: NDArray[Any] = self.row_splits[1:] - self.row_splits[:-1]
        return lengths

    def tolist(self) -> list[list[Any]]:
        values = self.values.tolist()
        return [values[start:end] for start, end in itertools.pairwise(self.row_splits.tolist())]


def _dtype(dtype: Any) -> Dtype:
    """Takes a name, `bytes`, or a dtype of NumPy or TensorFlow."""
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", dtype)
    if not isinstance(name, str) or name not in _DTYPES:
        raise ValueError(f'a feature\'s dtype is "int64", "float32" or "bytes", not {dtype!r}')
    return _DTYPES[name]


def _shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if len(sizes) > _MAX_AXES or not all(0 <= size < 2**31 for size in (*sizes, math.prod(sizes))):
        raise ValueError(f"{list(sizes)} is not a valid shape: sizes run from 0 to 2**31 - 1")
    return sizes


def _flatten(value: Any) -> list[Any]:
    if not hasattr(value, "tolist") and hasattr(value, "numpy"):  # A tensor of TensorFlow.
        value = value.numpy()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | Numbers):
        return [leaf for item in value for leaf in _flatten(item)]
    return [value]


def _default(value: Any, dtype: Dtype, count: int) -> list[Any]:
    values = _flatten(value)
    if len(values) != count:
        raise ValueError(f"default_value has {len(values)} values, but needs {count}")
    kinds = {"int64": int, "float32": (int, float), "bytes": (bytes, str)}[dtype]
    for item in values:
        if not isinstance(item, kinds):  # type: ignore[arg-type]
            raise TypeError(f"default_value {item!r} is not {dtype}")
        # The second bound is the least number that rounds to infinity in float32.
        if (dtype == "int64" and not -(2**63) <= item < 2**63) or (
            dtype == "float32" and 2**128 - 2**103 <= abs(item) < math.inf
        ):
            raise ValueError(f"default_value {item!r} does not fit {dtype}")
    return [item.encode() if isinstance(item, str) else item for item in values]


def _settle(spec: FixedLenFeature | FixedLenSequenceFeature | VarLenFeature) -> None:
    """Puts a new spec's arguments in their usual form, and checks them."""
    object.__setattr__(spec, "dtype", _dtype(spec.dtype))
    if not isinstance(spec, VarLenFeature):
        object.__setattr__(spec, "shape", _shape(spec.shape))
        spec._fill  # noqa: B018


@dataclass(frozen=True)
class FixedLenFeature:
    """A feature with the same shape in every record. It reads as an array `[batch, *shape]`.

    A record may lack it only if there is a `default_value`, with as many values as the shape.
    """

    shape: Sequence[int]
    dtype: Any
    default_value: Any = None

    if TYPE_CHECKING:

        def __init__(
            self, shape: Sequence[int] | int, dtype: Any, default_value: Any = None
        ) -> None: ...

    def __post_init__(self) -> None:
        _settle(self)

    @cached_property
    def _fill(self) -> list[Any]:
        if self.default_value is None:
            return []
        return _default(self.default_value, self.dtype, math.prod(self.shape))


@dataclass(frozen=True)
class FixedLenSequenceFeature:
    """Any number of steps of one shape. It reads as an array `[batch, steps, *shape]`.

    Short rows are padded with `default_value`, which is one value, or else with zero or `b""`. A
    record may lack the feature only with `allow_missing`.
    """

    shape: Sequence[int]
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None

    if TYPE_CHECKING:

        def __init__(
            self,
            shape: Sequence[int] | int,
            dtype: Any,
            allow_missing: bool = False,
            default_value: Any = None,
        ) -> None: ...

    def __post_init__(self) -> None:
        _settle(self)

    @cached_property
    def _fill(self) -> list[Any]:
        value = _ZEROS[self.dtype] if self.default_value is None else self.default_value
        return _default(value, self.dtype, 1)


@dataclass(frozen=True)
class VarLenFeature:
    """A feature with any number of values. It reads as a `Ragged`."""

    dtype: Any

    def __post_init__(self) -> None:
        _settle(self)


Feature: TypeAlias = FixedLenFeature | FixedLenSequenceFeature | VarLenFeature
Spec: TypeAlias = Mapping[str, Feature]


def _flat(name: str, spec: Feature, is_list: bool) -> Flat:
    if not isinstance(name, str):
        raise TypeError(f"a feature's name is a str, not {name!r}")
    if isinstance(spec, VarLenFeature):
        return name, is_list, "ragged", (), spec.dtype, [], True
    if isinstance(spec, FixedLenSequenceFeature):
        return name, is_list, "padded", spec.shape, spec.dtype, spec._fill, bool(spec.allow_missing)
    if isinstance(spec, FixedLenFeature) and not is_list:
        has_default = spec.default_value is not None
        return name, is_list, "fixed", spec.shape, spec.dtype, spec._fill, has_default
    choices = f"{'' if is_list else 'FixedLenFeature, '}FixedLenSequenceFeature or VarLenFeature"
    raise TypeError(f"{name!r} needs tfproto's {choices}, not {spec!r}")


def flatten(features: Spec | None, lists: Spec | None = None) -> list[Flat]:
    """The features, and then the feature lists."""
    return [
        _flat(name, spec, is_list)
        for is_list, specs in ((False, features), (True, lists))
        for name, spec in (specs or {}).items()
    ]

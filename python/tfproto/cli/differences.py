"""The differences between two messages, as lines that each name a field's path.

Time and memory are linear in the messages' size, so lists are aligned greedily and the result is
not always the shortest.
"""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from tfproto import Enum, FieldDescriptor, Message
from tfproto.cli.terminal import counted

# A value is cut to this many characters. A larger message is given by its size.
WIDTH, MAX_SHOWN_SIZE = 100, 1 << 16
# A list of numbers up to this long is shown whole.
SHORT_LIST = 8


def differences(path: str, old: Any, new: Any) -> Iterator[str]:
    """Lines for two values that are not repeated. There is one at least, unless they are equal."""
    if _identity(old) == _identity(new):
        return
    if isinstance(old, Message) and type(old) is type(new):
        lines = _in_messages(path, old, new)
        yield next(lines, f"~ {path}: the bits of a NaN differ")
        yield from lines
    elif isinstance(old, bytes) and isinstance(new, bytes) and max(len(old), len(new)) > WIDTH // 4:
        yield f"~ {path}: {brief(old)} -> {brief(new)}, first at byte {_first_change(old, new):,}"
    else:
        yield f"~ {path}: {brief(old)} -> {brief(new)}"


def brief(value: Any) -> str:
    if isinstance(value, Message):
        if value.serialized_size > MAX_SHOWN_SIZE:
            return f"{{{value.DESCRIPTOR.name} of {counted(value.serialized_size, 'byte')}}}"
        text = " ".join(["{", *map(str.strip, value.to_text().split("\n")[:-1]), "}"])
    elif isinstance(value, bytes):
        text = repr(value) if len(value) <= WIDTH // 4 else counted(len(value), "byte")
    elif isinstance(value, Enum):
        text = value.name or str(value.value)
    elif isinstance(value, str | bool):
        text = _quoted(value[:WIDTH] if isinstance(value, str) else value)
    else:
        text = str(value)
    return text if len(text) <= WIDTH else f"{text[:WIDTH]}..."


def _quoted(key: object) -> str:
    return json.dumps(key, ensure_ascii=False)


def _identity(value: Any) -> Any:
    """Floats are the same if their bits are, as in messages."""
    return struct.pack("d", value) if isinstance(value, float) else value


def _first_change(old: bytes, new: bytes) -> int:
    at = 0
    for step in (1 << 16, 1 << 8, 1):
        while old[at : at + step] == new[at : at + step]:
            at += step
    return at


def _in_messages(path: str, old: Message, new: Message) -> Iterator[str]:
    if line := _in_tensors(path, old, new):
        yield line
        return
    in_old, in_new = ({f.number: f for f, _ in side.list_fields()} for side in (old, new))
    prefix = f"{path}." if path else ""
    for number, field in sorted((in_old | in_new).items()):
        where = prefix + (f"({field.full_name})" if field.is_extension else field.name)
        a, b = old.get_field(field), new.get_field(field)
        if field.type == "float" and not field.is_repeated:
            a, b = _Float32(a), _Float32(b)
        if field.is_map:
            yield from _in_maps(where, a, b)
        elif field.is_repeated and field.type in ("message", "group", "string", "bytes"):
            yield from _in_lists(where, a, b)
        elif field.is_repeated:
            yield from _in_numbers(where, field, a, b)
        elif field.has_presence and (number in in_old) != (number in in_new):
            yield f"- {where}: {brief(a)}" if number in in_old else f"+ {where}: {brief(b)}"
        else:
            yield from differences(where, a, b)
    if old.unknown_fields != new.unknown_fields:
        before, after = dict(old.unknown_fields), dict(new.unknown_fields)
        for number in sorted(before.keys() | after.keys()):
            if before.get(number) != after.get(number):
                sign = "+" if number not in before else "~" if number in after else "-"
                yield f"{sign} {prefix}#{number}: a field that the schema lacks"


class _Float32(float):
    """Prints with the fewest digits that give the same float32."""

    def __str__(self) -> str:
        for digits in range(6, 10):
            short = float(f"{self:.{digits}g}")
            with contextlib.suppress(OverflowError):
                if struct.pack("<f", short) == struct.pack("<f", self):
                    break
        return repr(short)


def _in_maps(path: str, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> Iterator[str]:
    for key, value in old.items():
        if key not in new:
            yield f"- {path}[{_quoted(key)}]: {brief(value)}"
        elif _identity(value) != _identity(new[key]):
            yield from differences(f"{path}[{_quoted(key)}]", value, new[key])
    yield from (f"+ {path}[{_quoted(k)}]: {brief(v)}" for k, v in new.items() if k not in old)


def _by_name(items: Sequence[Any]) -> dict[str, Any] | None:
    """The items by name, if each has its own, as nodes, functions and ops do."""
    named = {}
    for item in items:
        name = getattr(getattr(item, "signature", item), "name", None)
        if not isinstance(name, str) or not name or name in named:
            return None
        named[name] = item
    return named


def _in_lists(path: str, old: Sequence[Any], new: Sequence[Any]) -> Iterator[str]:
    if old == new:
        return
    if (a := _by_name(old)) is not None and (b := _by_name(new)) is not None:
        yield from _in_maps(path, a, b)
        if [name for name in a if name in b] != [name for name in b if name in a]:
            yield f"~ {path}: the order differs"
        return
    for i, j in _unmatched(old, new):
        if i is not None and j is not None:
            yield from differences(f"{path}[{i}]", old[i], new[j])
        elif i is not None:
            yield f"- {path}[{i}]: {brief(old[i])}"
        elif j is not None:
            yield f"+ {path}[{j}]: {brief(new[j])}"


def _unmatched(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """The indices of items that were changed (both), removed (the first) or added (the second)."""
    in_old, in_new, i, j = _Places(old), _Places(new), 0, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            i, j = i + 1, j + 1
            continue
        # How many items would have been added, or removed, if the lists next meet at this one.
        added, removed = in_new.distance(old[i], j), in_old.distance(new[j], i)
        goes_on = old[i + 1 : i + 2] == new[j + 1 : j + 2] and len(old) - i == len(new) - j
        if goes_on or added == removed == _Places.NOWHERE:
            yield i, j
            i, j = i + 1, j + 1
        elif added < removed:
            yield None, j
            j += 1
        else:
            yield i, None
            i += 1
    yield from ((at, None) for at in range(i, len(old)))
    yield from ((None, at) for at in range(j, len(new)))


class _Places:
    """Where each item of a list comes next, for positions that only grow."""

    NOWHERE = 1 << 62

    def __init__(self, items: Sequence[Hashable]) -> None:
        self._places: dict[Hashable, list[int]] = {}
        for at in reversed(range(len(items))):
            self._places.setdefault(items[at], []).append(at)

    def distance(self, item: Hashable, start: int) -> int:
        places = self._places.get(item, [])
        while places and places[-1] < start:
            places.pop()
        return places[-1] - start if places else self.NOWHERE


def _in_numbers(
    path: str, field: FieldDescriptor, old: Sequence[Any], new: Sequence[Any]
) -> Iterator[str]:
    def shown(number: Any) -> str:
        return brief(_Float32(number) if field.type == "float" else number)

    pairs = enumerate(zip(map(_identity, old), map(_identity, new), strict=False))
    changed = (at for at, (a, b) in pairs if a != b)
    first = next(changed, None)
    if first is None and len(old) == len(new):
        return
    if max(len(old), len(new)) <= SHORT_LIST:
        yield f"~ {path}: [{', '.join(map(shown, old))}] -> [{', '.join(map(shown, new))}]"
        return
    if len(old) != len(new):
        yield f"~ {path}: {counted(len(old), 'value')} -> {counted(len(new), 'value')}"
    if first is not None:
        count, total = 1 + sum(1 for _ in changed), min(len(old), len(new))
        yield _summary(path, count, total, [first], shown(old[first]), shown(new[first]))


def _summary(path: str, count: int, total: int, first: list[int], old: object, new: object) -> str:
    return f"~ {path}: {count:,} of {total:,} values changed, first at {first}: {old!s} -> {new!s}"


def _in_tensors(path: str, old: Any, new: Any) -> str | None:
    """A line in terms of values, if two tensors differ only in the bytes that hold those."""
    if old.DESCRIPTOR.full_name != "tensorflow.TensorProto" or old.dtype.name == "DT_STRING":
        return None
    if not (old.tensor_content and new.tensor_content):
        return None
    if old.clear_tensor_content() != new.clear_tensor_content():
        return None

    import numpy as np

    from tfproto import tensors

    try:
        a, b = tensors.to_numpy(old), tensors.to_numpy(new)
    except (ValueError, TypeError, ImportError):
        return None
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else f"V{a.itemsize}"
    changed = a.view(bits) != b.view(bits)
    first = np.unravel_index(changed.argmax(), a.shape)
    where = f"{path}.tensor_content".lstrip(".")
    return _summary(where, int(changed.sum()), a.size, list(map(int, first)), a[first], b[first])

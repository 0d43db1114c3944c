"""The differences between two messages, each at a field's path.

Time and memory are linear in the messages' size, so lists are aligned greedily and the result is
not always the shortest.
"""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tfproto import Enum, FieldDescriptor, Message
from tfproto._wording import counted

# A value is cut to this many characters. A larger message is given by its size.
WIDTH, MAX_SHOWN_SIZE = 100, 1 << 16
# A list of numbers up to this long is shown whole.
SHORT_LIST = 8


class Difference(NamedTuple):
    """One difference. It prints as a line of `tfproto diff`.

    Attributes:
        path: Where it is, such as `node["a"].attr["T"].type`. An item with a name of its own goes
            by that name.
        old, new: The values there. The side that lacks one has `None`, and so have both sides of a
            SavedModel's variable or asset.
        summary: The change in a few words.
    """

    kind: Literal["added", "removed", "changed"]
    path: str
    old: Any
    new: Any
    summary: str

    def __str__(self) -> str:
        sign = {"added": "+", "removed": "-", "changed": "~"}[self.kind]
        return f"{sign} {self.path}: {self.summary}"


Difference.__module__ = "tfproto"


def one_sided(path: str, old: Any, new: Any, summary: str | None = None) -> Difference:
    """For a value that one side lacks, which is `None`."""
    summary = summary or brief(new if old is None else old)
    return Difference(
        "added" if old is None else "removed", path, _plain(old), _plain(new), summary
    )


def _changed(path: str, old: Any, new: Any, summary: str) -> Difference:
    return Difference("changed", path, _plain(old), _plain(new), summary)


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, _Float32) else value


def between(path: str, old: Any, new: Any) -> Iterator[Difference]:
    """Of two values that are not repeated. There is one at least, unless they are equal."""
    if _identity(old) == _identity(new):
        return
    if isinstance(old, Message) and type(old) is type(new):
        found = _in_messages(path, old, new)
        yield next(found, None) or _changed(path, old, new, "the bits of a NaN differ")
        yield from found
    elif isinstance(old, bytes) and isinstance(new, bytes) and max(len(old), len(new)) > WIDTH // 4:
        where = f"first at byte {_first_change(old, new):,}"
        yield _changed(path, old, new, f"{brief(old)} -> {brief(new)}, {where}")
    else:
        yield _changed(path, old, new, f"{brief(old)} -> {brief(new)}")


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


def _in_messages(path: str, old: Message, new: Message) -> Iterator[Difference]:
    if found := _in_tensors(path, old, new):
        yield found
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
            yield one_sided(where, a, None) if number in in_old else one_sided(where, None, b)
        else:
            yield from between(where, a, b)
    if old.unknown_fields != new.unknown_fields:
        before, after = dict(old.unknown_fields), dict(new.unknown_fields)
        for number in sorted(before.keys() | after.keys()):
            if (a := before.get(number)) != (b := after.get(number)):
                make = one_sided if a is None or b is None else _changed
                yield make(f"{prefix}#{number}", a, b, "a field that the schema lacks")


class _Float32(float):
    """Prints with the fewest digits that give the same float32."""

    def __str__(self) -> str:
        for digits in range(6, 10):
            short = float(f"{self:.{digits}g}")
            with contextlib.suppress(OverflowError):
                if struct.pack("<f", short) == struct.pack("<f", self):
                    break
        return repr(short)


def _in_maps(path: str, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> Iterator[Difference]:
    for key, value in old.items():
        if key not in new:
            yield one_sided(f"{path}[{_quoted(key)}]", value, None)
        elif _identity(value) != _identity(new[key]):
            yield from between(f"{path}[{_quoted(key)}]", value, new[key])
    yield from (one_sided(f"{path}[{_quoted(k)}]", None, v) for k, v in new.items() if k not in old)


def _by_name(items: Sequence[Any]) -> dict[str, Any] | None:
    """The items by name, if each has its own, as nodes, functions and ops do."""
    named = {}
    for item in items:
        name = getattr(getattr(item, "signature", item), "name", None)
        if not isinstance(name, str) or not name or name in named:
            return None
        named[name] = item
    return named


def _in_lists(path: str, old: Sequence[Any], new: Sequence[Any]) -> Iterator[Difference]:
    if old == new:
        return
    if (a := _by_name(old)) is not None and (b := _by_name(new)) is not None:
        yield from _in_maps(path, a, b)
        if [name for name in a if name in b] != [name for name in b if name in a]:
            yield _changed(path, old, new, "the order differs")
        return
    for i, j in _unmatched(old, new):
        if i is not None and j is not None:
            yield from between(f"{path}[{i}]", old[i], new[j])
        elif i is not None:
            yield one_sided(f"{path}[{i}]", old[i], None)
        elif j is not None:
            yield one_sided(f"{path}[{j}]", None, new[j])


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
) -> Iterator[Difference]:
    def shown(number: Any) -> str:
        return brief(_Float32(number) if field.type == "float" else number)

    pairs = enumerate(zip(map(_identity, old), map(_identity, new), strict=False))
    changed = (at for at, (a, b) in pairs if a != b)
    first = next(changed, None)
    if first is None and len(old) == len(new):
        return
    if max(len(old), len(new)) <= SHORT_LIST:
        lists = (", ".join(map(shown, side)) for side in (old, new))
        yield _changed(path, old, new, "[{}] -> [{}]".format(*lists))
        return
    if len(old) != len(new):
        sizes = f"{counted(len(old), 'value')} -> {counted(len(new), 'value')}"
        yield _changed(path, old, new, sizes)
    if first is not None:
        count, total = 1 + sum(1 for _ in changed), min(len(old), len(new))
        summary = _summary(count, total, [first], shown(old[first]), shown(new[first]))
        yield _changed(path, old, new, summary)


def _summary(count: int, total: int, first: list[int], old: object, new: object) -> str:
    return f"{count:,} of {total:,} values changed, first at {first}: {old!s} -> {new!s}"


def _in_tensors(path: str, old: Any, new: Any) -> Difference | None:
    """One in terms of values, if two tensors differ only in the bytes that hold those."""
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
    summary = _summary(int(changed.sum()), a.size, list(map(int, first)), a[first], b[first])
    return _changed(where, old.tensor_content, new.tensor_content, summary)

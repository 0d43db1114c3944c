"""Chooses a type by the evidence, or says why there is none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tfproto._errors import DecodeError
from tfproto._io import evidence, signatures
from tfproto._io.evidence import Candidate, Fit
from tfproto._io.signatures import Format
from tfproto._native import Message, check_fields
from tfproto._native.formats import valid_start

M = TypeVar("M", bound=Message)

# How much of a file that does not parse is searched for the start of a known type.
_START = 8 << 20
# Cutting a message short loses no more than this, unless the cut is in a long value.
_SHORT_VALUE = 256
_MAX_DEPTH = 100

NO_USUAL_TYPE = "it holds none of TensorFlow's usual top-level types"


def parse(
    data: bytes, format: Format, type: type[M], merge: bool = False, ignore_unknown: bool = False
) -> M:
    if format == "binary":
        return type.parse_from(data)
    text: str | bytes = data
    # The parsers take UTF-8 as it is, and give the line of a byte that is not.
    if (encoding := signatures.encoding(data)) == "utf-16":
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            raise DecodeError(str(error), kind="syntax") from None
    if format == "text":
        return type.from_text(text, merge, ignore_unknown)
    return type.from_json(text, ignore_unknown)


def _parsed(data: bytes, format: Format, type: type[M]) -> M | None:
    try:
        return parse(data, format, type)
    except DecodeError:
        return None


def _named_first(name: str) -> Iterator[tuple[Candidate, bool]]:
    named = evidence.named(evidence.MESSAGES, signatures.plain_name(name))
    for candidate in sorted(evidence.MESSAGES, key=lambda one: one is not named):
        yield candidate, candidate is named


def best_readings(data: bytes, format: Format, name: str) -> list[Message]:
    """`data` as each type that has the best evidence: its content, and else the file's name."""
    shown: dict[int, list[Message]] = {}
    by_name = []
    for candidate, is_named in _named_first(name):
        message = _parsed(data, format, candidate.type)
        if message is None or not (fit := Fit.of(message)).is_natural:
            continue
        # Further fields at the top may be a newer schema's, or those of a type that wraps this one.
        if (is_named or not message.unknown_fields) and candidate.is_shown_by(message, format):
            if is_named:
                return [message]
            shown.setdefault(fit.unknown, []).append(message)
        elif is_named and not fit.unknown:
            by_name.append(message)
    return shown[min(shown)] if shown else by_name


def may_start(head: bytes) -> bool:
    """Whether a message of a usual type could begin with these bytes."""
    starts = (one.type.parse_from(valid_start(one.type, head)) for one in evidence.MESSAGES)
    return any(Fit.of(start).is_natural for start in starts)


def why_unread(data: bytes, format: Format, name: str) -> DecodeError:
    """For data that no type is shown by: its damage, if it starts as a known type, and else why
    the type is unknown."""
    fitting, blamed = [], None
    for candidate, is_named in _named_first(name):
        try:
            message = parse(data, format, candidate.type)
        except DecodeError as error:
            if format == "binary" and _is_damaged_binary(data, candidate, is_named, error):
                return error
            if format != "binary" and (start := _text_start(data, format, candidate, error)):
                is_shown = candidate.is_shown_by(start, format)
                if (is_shown or is_named) and _is_cut_text(data, error):
                    return error
                blamed = blamed or (error if is_shown else None)
        else:
            if (fit := Fit.of(message)).is_natural and not fit.unknown:
                fitting.append(message)
    # A name that the schema lacks may be a newer schema's, or another type's.
    if blamed:
        blamed.kind, blamed.hint = "unknown_type", "if it holds another type, pass that"
        return blamed
    reason = NO_USUAL_TYPE
    if format != "binary":
        try:
            data.decode(signatures.encoding(data))
        except UnicodeDecodeError as error:
            line = 1 + data.count(b"\n", 0, error.start)
            reason = f"its type is unknown, and it is not {error.encoding.upper()} (at line {line})"
        if fitting:
            reason = f"it could be {listed(fitting)}, or something else"
    return DecodeError(reason, kind="unknown_type")


def _is_damaged_binary(
    data: bytes, candidate: Candidate, is_named: bool, error: DecodeError
) -> bool:
    start = candidate.type.parse_from(valid_start(candidate.type, data[:_START]))
    if error.kind != "invalid" or not Fit.of(start).is_natural or start.unknown_fields:
        return False
    try:
        check_fields(data)
    except DecodeError:
        # It is no valid message of any type.
        is_cut = len(data) - start.serialized_size < _SHORT_VALUE
        is_prose = not signatures.has_controls(data[: signatures.HEAD].decode("latin-1"))
        is_small = len(data) < 8
        return candidate.is_shown_by(start, "binary") or (
            is_named and is_cut and (is_small or not is_prose)
        )
    # Another type could begin like this, so the fault must lie in a field that shows this one.
    faulty = re.match(r"\w*", error.path or "")
    field = candidate.type.DESCRIPTOR.fields_by_name.get(faulty[0] if faulty else "")
    return (
        field is not None
        and candidate.is_shown_by(start, "binary")
        and (is_named or not candidate.is_shown_by(start.clear_field(field), "binary"))
    )


def _text(data: bytes) -> str:
    return data.decode(signatures.encoding(data), "replace")


def _open_brackets(text: str) -> list[str]:
    """What would close the levels that are open at the end of `text`, innermost last."""
    pending: list[str] = []
    for bracket in re.findall(r"[][{}]", signatures.without_strings(text)):
        if bracket in "[{":
            pending.append("]" if bracket == "[" else "}")
        elif pending:
            pending.pop()
    return pending


def _text_start(
    data: bytes, format: Format, candidate: Candidate, error: DecodeError
) -> Message | None:
    """The message in the whole lines before an error."""
    lines = re.split(r"\r\n?|\n", _text(data[: 1 << 16]))[:-1][: (error.line or 0) - 1]
    start = "\n".join(lines).rstrip(", \t\n") + "\n"
    closed = start + "".join(reversed(_open_brackets(start)[:_MAX_DEPTH]))
    message = _parsed(closed.encode(), format, candidate.type)
    return message if message is not None and message.serialized_size else None


def _is_cut_text(data: bytes, error: DecodeError) -> bool:
    text = _text(data).rstrip()
    last_line = 1 + max(text.count("\n"), text.count("\r"))
    return (error.line or 0) >= last_line and bool(_open_brackets(text))


def listed(messages: Sequence[Message]) -> str:
    return " or ".join(f"a {message.DESCRIPTOR.full_name}" for message in messages)


def record_type(samples: Sequence[bytes], format: Format, name: str) -> type[Message] | None:
    """The usual type that the first records show best, or else that the file's name gives."""
    named = evidence.named(evidence.RECORDS, signatures.plain_name(name))
    # These names are TensorFlow's own, so their files need no other evidence.
    is_official = bool(
        re.search(r"tfevents|^tf_serving_warmup_requests$", signatures.plain_name(name))
    )
    ranked: dict[tuple[bool, int, int, bool], list[type[Message]]] = {}
    for candidate in evidence.RECORDS:
        if (found := _fitting(samples, format, candidate.type)) is None:
            continue
        messages, unknown = found
        is_shown = any(candidate.is_shown_by(message, format) for message in messages)
        if is_shown or (candidate is named and not unknown and (messages or is_official)):
            score = not is_shown, -len(messages), unknown, candidate is not named
            ranked.setdefault(score, []).append(candidate.type)
    best = ranked[min(ranked)] if ranked else []
    return best[0] if len(best) == 1 else None


def fits(samples: Sequence[bytes], format: Format, type: type[Message]) -> bool:
    return _fitting(samples, format, type) is not None


def refuse_other_type(samples: Sequence[bytes], type: type[Message], name: str) -> None:
    """Raises if binary records are plainly not of the type that the caller gave."""
    if fits(samples, "binary", type):
        return
    parsed = (_parsed(sample, "binary", type) for sample in samples)
    clashing = sum(fit.clashes > fit.known for fit in (Fit.of(m) for m in parsed if m is not None))
    other = record_type(samples, "binary", "")
    if other or 2 * clashing > len(samples):
        seeming = other.DESCRIPTOR.full_name if other else "another type"
        reason = f"the records in {name!r} seem to be of {seeming}, not {type.DESCRIPTOR.full_name}"
        raise DecodeError(reason, kind="wrong_type", file=name)


def own_type(
    types: Sequence[type[Message]], samples: Sequence[bytes], format: Format, name: str
) -> type[Message]:
    """The one of a user's types that fits best. The user has said that it is among them."""
    ranked: dict[tuple[int, int], list[type[Message]]] = {}
    for type in types:
        if found := _fitting(samples, format, type):
            ranked.setdefault((-len(found[0]), found[1]), []).append(type)
    best = list(types) if len(types) == 1 else ranked[min(ranked)] if ranked else []
    if len(best) == 1:
        return best[0]
    verdict = "could hold any of" if best else "does not seem to hold any of"
    raise DecodeError(
        f"{name!r} {verdict} {type_names(best or types)}", kind="unknown_type", file=name
    )


def type_names(types: Sequence[type[Message]]) -> str:
    names = ", ".join(type.DESCRIPTOR.full_name for type in types[:20])
    return f"{names} and {len(types) - 20} more" if len(types) > 20 else names


def _fitting(
    samples: Sequence[bytes], format: Format, type: type[Message]
) -> tuple[list[Message], int] | None:
    """The samples that fit `type` and are not empty, and the number of their unknown fields.

    Half of them may be damaged. That is named when the records are read.
    """
    messages, unknown, misfits = [], 0, 0
    for sample in samples:
        message = _parsed(sample, format, type)
        if message is not None and not message.serialized_size:
            continue
        if message is not None and (fit := Fit.of(message)).is_natural and fit.known > fit.unknown:
            messages.append(message)
            unknown += fit.unknown
        else:
            misfits += 1
    return (messages, unknown) if misfits <= len(messages) else None

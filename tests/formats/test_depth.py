"""Every format allows 100 levels below the root, and no input can overflow the stack."""

import pytest

import tfproto
from tfproto.messages import AttrValue, KernelDef
from tfproto.messages.google.protobuf import Any, Value

ANY = "a/google.protobuf.Any"


@pytest.mark.parametrize(
    ("format_", "opener", "core"), [("text", "next{", ""), ("json", '{"next":', "{}")]
)
def test_the_limit_is_100_levels(schema, format_, opener, core):
    parse = getattr(schema["frames.Frame"], f"from_{format_}")
    deepest = parse(opener * 100 + core + "}" * 100)
    assert parse(getattr(deepest, f"to_{format_}")()) == deepest
    with pytest.raises(tfproto.DecodeError, match="deeper than 100"):
        parse(opener * 101 + core + "}" * 101)


def test_a_map_entry_counts_as_a_level():
    def cycles(count):
        return "func { attr { value {" * count + "}}}" * count

    message = AttrValue.from_text(cycles(33))
    assert AttrValue.from_json(message.to_json()) == message
    with pytest.raises(tfproto.DecodeError, match="deeper than 100"):
        AttrValue.from_text(cycles(34))


def test_endless_nesting_is_refused(schema):
    many = 100_000
    for attempt in [
        lambda: Value.from_json("[" * many),
        lambda: KernelDef.from_json('{"x":' + "[" * many, ignore_unknown=True),
        lambda: Any.from_json('{"value":' * many),
        lambda: Any.from_json(f'{{"@type":"{ANY}","value":' * many),
        lambda: Any.from_text(f"[{ANY}]{{" * many),
        lambda: schema["legacy.Order"].from_text("retired {" * many),
    ]:
        with pytest.raises(tfproto.DecodeError, match="deeper than 100"):
            attempt()


def test_any_inside_any_is_followed_only_to_the_limit():
    message = Any()
    for _ in range(1000):
        message = Any(type_url=ANY, value=message.to_bytes())
    assert Any.from_text(message.to_text()) == message
    with pytest.raises(tfproto.EncodeError, match="deeper than 100"):
        message.to_json()


def test_unknown_bytes_are_followed_only_to_the_limit():
    data = b""
    for _ in range(1000):
        data = AttrValue(s=data).to_bytes().replace(b"\x12", b"\x7a", 1)
    assert KernelDef.parse_from(data).to_text(unknown="fields").count("15 {\n") == 100

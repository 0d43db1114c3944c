"""Encoded fields, made without tfproto."""

from google.protobuf.internal.encoder import _VarintBytes as varint


def delimited(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def nested_types(depth, innermost=b""):
    """A `FullTypeDef` with `depth` levels below it."""
    heads, size = [], len(innermost)
    for _ in range(depth):
        heads.append(b"\x12" + varint(size))
        size += len(heads[-1])
    return b"".join([*reversed(heads), innermost])


def nested_attr(cycles):
    """An `AttrValue` that holds a function whose attribute holds a function, and so on."""
    data = b""
    for _ in range(cycles):
        data = delimited(10, delimited(2, delimited(1, b"a") + delimited(2, data)))
    return data

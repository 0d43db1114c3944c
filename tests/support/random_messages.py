"""Seeded random messages, made with Google's `protobuf`, and random damage to bytes."""

import math

from google.protobuf.descriptor import FieldDescriptor as F

TEXTS = ["", "a", "T", "dtype", "é", "名前", "a\0b\n\"'\\", "\U0001f600", "x" * 40, "y" * 300]
FLOATS = [0.0, -0.0, 1.0, -1.5, 0.1, 1e-45, 3e38, 1e16, math.inf, -math.inf, math.nan]
BITS = {
    F.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    F.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    F.CPPTYPE_UINT32: (0, 2**32 - 1),
    F.CPPTYPE_UINT64: (0, 2**64 - 1),
}


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def random_scalar(rng, field):
    if field.cpp_type in BITS:
        least, most = BITS[field.cpp_type]
        return rng.choice([0, 1, 127, 128, 300, least, most, rng.randint(least, most)])
    if field.cpp_type in (F.CPPTYPE_FLOAT, F.CPPTYPE_DOUBLE):
        return rng.choice([*FLOATS, rng.uniform(-1e6, 1e6)])
    if field.type == F.TYPE_BOOL:
        return rng.random() < 0.5
    if field.type == F.TYPE_ENUM:
        unnamed = [] if field.enum_type.is_closed else [9999, -7]
        return rng.choice([value.number for value in field.enum_type.values] + unnamed)
    if field.type == F.TYPE_STRING:
        return rng.choice(TEXTS)
    return rng.randbytes(rng.choice([0, 1, 5, 31, 200, 1500]))


def fill(rng, message, depth=3):
    """Set random fields of a Google message, to at most `depth` levels below it."""
    message.SetInParent()
    fields = message.DESCRIPTOR.fields
    for field in rng.sample(list(fields), rng.randint(0, min(len(fields), 8))):
        if field.message_type is not None and depth == 0:
            continue
        count = rng.choice([1, 1, 2, 3, 10 if depth < 2 else 2])
        held = getattr(message, field.name)
        if is_map(field):
            key_field, value_field = field.message_type.fields
            for key in [random_scalar(rng, key_field) for _ in range(count)]:
                if value_field.message_type is None:
                    held[key] = random_scalar(rng, value_field)
                else:
                    fill(rng, held[key], depth - 1)
        elif field.message_type is not None:
            for child in [held.add() for _ in range(count)] if field.is_repeated else [held]:
                fill(rng, child, depth - 1)
        elif field.is_repeated:
            held.extend(random_scalar(rng, field) for _ in range(count))
        else:
            setattr(message, field.name, random_scalar(rng, field))
    return message


def mutate(rng, data):
    """Flip, cut, insert, repeat or drop a few bytes."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        end = rng.randint(at, min(len(data), at + 12))
        match rng.randrange(5):
            case 0 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                del data[at:]
            case 2:
                data[at:at] = rng.randbytes(rng.randint(1, 3))
            case 3:
                data[at:at] = data[at:end]
            case _:
                del data[at:end]
    return bytes(data)

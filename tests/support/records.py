"""Record framing and Examples made without tfproto, as a reference for its readers and writers."""

import struct

from support.reference import google_class

Example = google_class("tensorflow.Example")
SequenceExample = google_class("tensorflow.SequenceExample")

LISTS = {"int64": "int64_list", "float32": "float_list", "bytes": "bytes_list"}
NAMES = ["", "a", "é", "abc", "label", "eight_ch", "image/height", "sixteen_letters_"]
# These differ only between their first and last eight bytes.
NAMES += ["a/long/name/1/of/a/feature", "a/long/name/2/of/a/feature", "n" * 200]


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return (packed := struct.pack("<Q", length)) + checksum(packed)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def framed(records, framing="tfrecord"):
    if framing == "delimited":
        return b"".join(varint(len(record)) + record for record in records)
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def set_feature(feature, values, dtype=None):
    """`None` leaves the feature without a kind. An empty list needs its `dtype`."""
    feature.SetInParent()
    if values is not None:
        dtype = dtype or {int: "int64", float: "float32", bytes: "bytes"}[type(values[0])]
        getattr(feature, LISTS[dtype]).SetInParent()
        getattr(feature, LISTS[dtype]).value.extend(values)


def example(features, dtypes=None):
    message = Example()
    for name, values in features.items():
        set_feature(message.features.feature[name], values, (dtypes or {}).get(name))
    return message.SerializeToString()


def sequence_example(context, lists, dtypes=None):
    message = SequenceExample.FromString(example(context, dtypes))
    for name, steps in lists.items():
        held = message.feature_lists.feature_list[name]
        for values in steps:
            set_feature(held.feature.add(), values, (dtypes or {}).get(name))
    return message.SerializeToString()


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else None


def features_of(record):
    """What Google's parser sees in an Example. A feature without a kind is `None`."""
    return {k: values_of(v) for k, v in Example.FromString(record).features.feature.items()}


def lists_of(record):
    lists = SequenceExample.FromString(record).feature_lists.feature_list
    return {name: [values_of(step) for step in steps.feature] for name, steps in lists.items()}


def random_values(rng, dtype, count):
    if dtype == "int64":
        bits = rng.choice([7, 14, 21, 35, 56, 63])
        return [rng.getrandbits(bits) ^ -(rng.random() < 0.02) for _ in range(count)]
    if dtype == "float32":
        return [rng.randrange(-(2**20), 2**20) / 64 for _ in range(count)]
    return [
        rng.randbytes(rng.choice([0, 1, 5, 130])) + b"\0" * rng.randrange(2) for _ in range(count)
    ]


def random_dtypes(rng):
    return {name: rng.choice(list(LISTS)) for name in rng.sample(NAMES, rng.randint(1, len(NAMES)))}


def random_feature(rng, dtype):
    count = rng.choice([None, 0, 1, 1, 1, 2, 5, 70])
    return None if count is None else random_values(rng, dtype, count)


def random_example(rng, dtypes):
    """Some of the features, in a random order."""
    names = rng.sample(list(dtypes), rng.randint(0, len(dtypes)))
    return b"".join(example({name: random_feature(rng, dtypes[name])}, dtypes) for name in names)


def random_sequence_example(rng, dtypes):
    lists = {
        name: [random_feature(rng, dtypes[name]) for _ in range(rng.randrange(4))]
        for name in rng.sample(list(dtypes), rng.randint(0, len(dtypes)))
    }
    return random_example(rng, dtypes) + sequence_example({}, lists, dtypes)

"""What pickles call. Stored pickles name these functions, so they never move or change."""

from typing import Any

import tfproto


def _find(full_name: str, descriptor_set: bytes | None) -> Any:
    if descriptor_set is None:
        return tfproto.message_type(full_name)
    return tfproto.Schema.from_descriptor_set(descriptor_set)[full_name]


def restore_message(full_name: str, data: bytes, descriptor_set: bytes | None) -> Any:
    return _find(full_name, descriptor_set).parse_from(data)


def restore_enum(full_name: str, number: int, descriptor_set: bytes | None) -> Any:
    return _find(full_name, descriptor_set)(number)

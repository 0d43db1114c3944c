"""The formats that the command reads and writes, and the names that their files have."""

from __future__ import annotations

import os
import re

from tfproto import _sniff

FORMATS: dict[str, str] = {
    **{str(format): name for format, name in _sniff.FORMAT_NAMES.items()},
    "tfrecord": "TFRecord",
    "delimited": "length-delimited records",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
}

_NAMES = {
    "jsonl": r"\.(jsonl|ndjson)$",
    "parquet": r"\.parquet$",
    "tfrecord": r"(\.tfrec(ords?)?|\.records?|tfevents.*)(-\d+-of-\d+)?(\.gz|\.zlib)?$",
}


def format_from_name(path: str) -> str | None:
    name = os.path.basename(path).lower()
    found = (format for format, pattern in _NAMES.items() if re.search(pattern, name))
    return _sniff.format_from_name(name) or next(found, None)

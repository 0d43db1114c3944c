"""`Example` and `SequenceExample` records to and from NumPy and Arrow, with no message objects.

`paths`, `on_damage` and `storage_options` are as in `tfproto.records`. `threads` is the most
threads to use, and never changes a result. A record that does not fit the spec raises a
`DecodeError` that names it and the feature.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from tfproto import _batches
from tfproto._batches import Each
from tfproto._features import (
    Dtype,
    Feature,
    FixedLenFeature,
    FixedLenSequenceFeature,
    Ragged,
    Spec,
    VarLenFeature,
    flatten,
)
from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage, Paths, Records
from tfproto._io.paths import StorageOptions
from tfproto._io.shards import split_for
from tfproto._io.targets import Destination
from tfproto._io.writing import Compression, writing
from tfproto._native import data as native
from tfproto._native.data import Reader, Table

__all__ = [
    "FeatureStats",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "Ragged",
    "Survey",
    "VarLenFeature",
    "infer_spec",
    "parse",
    "parse_sequence",
    "read",
    "read_arrow",
    "read_sequence",
    "survey",
    "to_arrow",
    "write",
]

# Each value is an array or a `Ragged`, as its spec says.
Batch: TypeAlias = dict[str, Any]
SequenceBatch: TypeAlias = tuple[Batch, Batch, Batch]


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class FeatureStats(NamedTuple):
    """What a `survey` found of one feature or feature list.

    Attributes:
        dtype: `None` if no record gives it a kind.
        present: How many records have it. A feature without a kind does not count.
        min_length, max_length: The fewest and the most values in those records, or in a step.
    """

    dtype: Dtype | None
    present: int
    min_length: int
    max_length: int


class Survey(NamedTuple):
    """The number of records, and their features and feature lists in the order of their names."""

    records: int
    features: dict[str, FeatureStats]
    feature_lists: dict[str, FeatureStats]

    def spec(self) -> dict[str, Feature]:
        """A spec that fits every record: fixed where all have as many values, and else ragged."""
        return {
            name: FixedLenFeature(_shape(stats), stats.dtype)
            if _is_even(stats) and stats.present == self.records
            else _ragged(stats)
            for name, stats in self.features.items()
        }

    def sequence_spec(self) -> dict[str, Feature]:
        """The same for the feature lists: padded where all steps have as many values."""
        return {
            name: FixedLenSequenceFeature(_shape(stats), stats.dtype, allow_missing=True)
            if _is_even(stats)
            else _ragged(stats)
            for name, stats in self.feature_lists.items()
        }


def _is_even(stats: FeatureStats) -> bool:
    return stats.min_length == stats.max_length > 0


def _shape(stats: FeatureStats) -> list[int]:
    return [] if stats.max_length == 1 else [stats.max_length]


def _ragged(stats: FeatureStats) -> VarLenFeature:
    # A feature that never has a kind has no values, so any dtype reads it.
    return VarLenFeature(stats.dtype or "bytes")


def _survey(source: native.Files | Records, threads: int | None) -> Survey:
    count, found = native.survey(source, threads)
    result = Survey(count, {}, {})
    for name, is_list, *stats in found:
        (result.feature_lists if is_list else result.features)[name] = FeatureStats._make(stats)
    return result


def survey(
    source: Paths | Records,
    *,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Survey:
    """Read every record, and say which features there are. One with two kinds is an error."""
    return _survey(feeds.files_or_records(source, framing, on_damage, storage_options), threads)


def infer_spec(
    source: Paths | Records,
    *,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> dict[str, Feature]:
    """A spec that fits every record. For `SequenceExample`s it is that of the context."""
    records = feeds.files_or_records(source, framing, on_damage, storage_options)
    return _survey(records, threads).spec()


def parse(buffers: Records, spec: Spec, *, threads: int | None = None) -> Batch:
    """Parse serialized `Example`s into an array or a `Ragged` for each feature in `spec`."""
    batch: Batch = native.Parser(flatten(spec), False, Ragged).parse(buffers, threads)
    return batch


def parse_sequence(
    buffers: Records,
    context: Spec | None = None,
    sequence: Spec | None = None,
    *,
    threads: int | None = None,
) -> SequenceBatch:
    """Parse serialized `SequenceExample`s.

    Returns the context, the feature lists, and each row's number of steps in the padded lists.
    """
    parser = native.Parser(flatten(context, sequence), True, Ragged)
    batch: SequenceBatch = parser.parse(buffers, threads)
    return batch


def read(
    paths: Paths,
    spec: Spec | None = None,
    *,
    batch_size: int = 4096,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Reader[Batch]:
    """Iterate over batches like those of `parse`. Only the last may be short.

    Without a spec, the files are first read once to infer it.
    """
    if spec is None:
        first, files = feeds.two_passes(paths, framing, on_damage, storage_options)
        found = _survey(first, threads)
        if found.feature_lists:
            raise ValueError("the records have feature lists: use read_sequence, or give a spec")
        spec = found.spec()
    else:
        files = feeds.files(paths, framing, on_damage, storage_options)
    return native.Parser(flatten(spec), False, Ragged).read(files, batch_size, threads)


def read_sequence(
    paths: Paths,
    context: Spec | None = None,
    sequence: Spec | None = None,
    *,
    batch_size: int = 4096,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Reader[SequenceBatch]:
    """Iterate over batches like those of `parse_sequence`. With neither spec, both are inferred."""
    if context is None and sequence is None:
        first, files = feeds.two_passes(paths, framing, on_damage, storage_options)
        found = _survey(first, threads)
        context, sequence = found.spec(), found.sequence_spec()
    else:
        files = feeds.files(paths, framing, on_damage, storage_options)
    return native.Parser(flatten(context, sequence), True, Ragged).read(files, batch_size, threads)


def to_arrow(
    source: Paths | Records,
    spec: Spec | None = None,
    sequence: Spec | None = None,
    *,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Table:
    """An Arrow table with a row for each record and a column for each feature.

    With no spec every feature is there, as a list that is null where a record lacks it. A spec
    picks features, and makes plain columns of the scalars. Feature lists go into a struct column,
    `feature_lists`, and `sequence` is their spec.
    """
    records = feeds.files_or_records(source, framing, on_damage, storage_options)
    if spec is None and sequence is None:
        return native.examples_to_table(records, threads)
    columns = native.Columns.of_examples(flatten(spec, sequence), bool(sequence))
    return columns.table(records, threads)


def read_arrow(
    paths: Paths,
    spec: Spec | None = None,
    sequence: Spec | None = None,
    *,
    batch_size: int = 4096,
    framing: Framing = "tfrecord",
    threads: int | None = None,
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
) -> Reader[Table]:
    """Iterate over tables like that of `to_arrow`, of `batch_size` rows and one schema.

    With no spec, the files are first read once to find their features.
    """
    if spec is None and sequence is None:
        first, files = feeds.two_passes(paths, framing, on_damage, storage_options)
        found = _survey(first, threads)
        spec = {name: _ragged(stats) for name, stats in found.features.items()}
        sequence = {name: _ragged(stats) for name, stats in found.feature_lists.items()}
    else:
        files = feeds.files(paths, framing, on_damage, storage_options)
    columns = native.Columns.of_examples(flatten(spec, sequence), bool(sequence))
    return columns.read(files, batch_size, threads)


def write(
    path: Destination,
    columns: Mapping[str, Any] | ArrowTable | Iterable[Mapping[str, Any] | ArrowTable],
    *,
    each: Each | None = None,
    round_floats: bool = False,
    framing: Framing = "tfrecord",
    compression: Compression = "infer",
    shards: int | None = None,
    shard_size: int | None = None,
    threads: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """Write an `Example` for each row, and return how many there were.

    `columns` is a dict of arrays, lists and `Ragged`s, an Arrow table, a Hugging Face dataset, or
    an iterable of tables or dicts. For dicts, `each` says whether each is a `"batch"` or a `"row"`.
    A value that would change as int64 or float32 is an error, but `round_floats` lets a float be
    rounded. With a dict or struct column `feature_lists`, rows are `SequenceExample`s.
    """
    batches = _batches.of(columns, each)
    split = split_for(shards, shard_size)
    with writing(path, framing, compression, storage_options, split) as writer:
        _batches.write(writer, batches, round_floats, threads)
    return writer.count

"""Record files as a source and a sink for Ray Data, in Arrow blocks."""

from __future__ import annotations

import copy
import inspect
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tfproto import _arrow, examples, records
from tfproto._errors import DecodeError
from tfproto._extras import require
from tfproto._features import Spec, VarLenFeature, flatten
from tfproto._io import feeds
from tfproto._io.feeds import Framing, OnDamage
from tfproto._io.paths import Locator, StorageOptions, has_pattern, is_shard_set, record_files
from tfproto._io.sources import LocalPath
from tfproto._native import Message
from tfproto.examples import FeatureStats, Survey

if TYPE_CHECKING:
    import pyarrow as pa
    import ray.data as ray_data
else:
    require("ray", "ray")
    pa = require("pyarrow", "ray")
    ray_data = require("ray.data", "ray")

__all__ = ["read_examples", "read_messages", "write_examples"]

_Path: TypeAlias = str | os.PathLike[str]
# Turns an open file into Arrow tables. It takes `on_damage`.
_Convert: TypeAlias = Callable[..., Iterable[Any]]

_SUFFIXES = {None: "", "gzip": ".gz", "zlib": ".zz"}


def read_examples(
    paths: _Path | Iterable[_Path],
    spec: Spec | None = None,
    sequence: Spec | None = None,
    *,
    batch_size: int = 1024,
    framing: Framing = "tfrecord",
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
    **options: Any,
) -> ray_data.Dataset:
    """A dataset with a row for each `Example` or `SequenceExample`, as `examples.to_arrow` has it.

    Args:
        paths: Files, folders or URIs, as in Ray's own readers, or globs and `name@N`.
        spec, sequence: The features and the feature lists to read. With neither, the cluster first
            reads every file to infer them, so that all blocks have one schema.
        batch_size: How many records are decoded at a time. Ray joins them into blocks.
        framing: How the files are framed.
        on_damage: With it, the cluster first reads every file. It is called in this process with
            each `DecodeError`, and the dataset leaves out those records.
        storage_options: With them, a URL is opened by fsspec and not by Ray's own file systems.
        options: Those of `ray.data.datasource.FileBasedDatasource`, such as `filesystem`,
            and of `ray.data.read_datasource`, such as `override_num_blocks`.
    """
    flatten(spec, sequence)  # A bad spec fails here, and not in every task.
    file_options, options = _split(options, ray_data.datasource.FileBasedDatasource)
    files = TFProtoDatasource(paths, framing, storage_options, file_options)
    if spec is None and sequence is None:
        found = _survey(files, framing, on_damage is not None, options)
        spec = found.spec()
        sequence = {
            name: VarLenFeature(stats.dtype or "bytes")
            for name, stats in found.feature_lists.items()
        }
    read = partial(examples.read_arrow, spec=spec, sequence=sequence)
    read = partial(read, batch_size=batch_size, framing=framing, threads=1)
    return files.read(_past_damage(files, read, on_damage, options), options)


def read_messages(
    paths: _Path | Iterable[_Path],
    type: type[Message],
    *,
    fields: Iterable[str] | None = None,
    batch_size: int = 1024,
    framing: Framing = "tfrecord",
    on_damage: OnDamage = None,
    storage_options: StorageOptions = None,
    **options: Any,
) -> ray_data.Dataset:
    """A dataset with a row for each message of `type`, as `tfproto.to_arrow` has it.

    `fields` picks the columns. The other arguments are those of `read_examples`.
    """
    if not isinstance(fields, str | None):
        fields = list(fields)
    _arrow.columns(type, fields)  # A bad type or field fails here, and not in every task.
    file_options, options = _split(options, ray_data.datasource.FileBasedDatasource)
    read = partial(_read_like, prototype=type.default_instance(), fields=fields)
    files = TFProtoDatasource(paths, framing, storage_options, file_options)
    read = partial(read, batch_size=batch_size, framing=framing, threads=1)
    return files.read(_past_damage(files, read, on_damage, options), options)


def write_examples(
    dataset: ray_data.Dataset,
    path: _Path,
    *,
    round_floats: bool = False,
    framing: Framing = "tfrecord",
    compression: Literal["gzip", "zlib"] | None = None,
    storage_options: StorageOptions = None,
    **options: Any,
) -> None:
    """Write an `Example` for each row into files in the folder `path`, as `examples.write` does.

    `options` are those of `ray.data.datasource.BlockBasedFileDatasink`, such as `filesystem`,
    `mode` and `min_rows_per_file`, and of `Dataset.write_datasink`, such as `concurrency`.
    """
    if compression not in _SUFFIXES:
        raise ValueError(f'compression must be "gzip", "zlib" or None, not {compression!r}')
    write = partial(
        examples.write,
        round_floats=round_floats,
        framing=framing,
        compression=compression,
        threads=1,
    )
    options, file_options = _split(options, dataset.write_datasink)
    if storage_options is not None:
        (path,), file_options = _for_ray([os.fspath(path)], storage_options, file_options, None)
    sink = TFProtoDatasink(path, write, framing + _SUFFIXES[compression], file_options)
    dataset.write_datasink(sink, **options)


def _split(options: dict[str, Any], taker: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that `taker` names, and the rest."""
    names = inspect.signature(taker).parameters
    taken = {name: value for name, value in options.items() if name in names}
    return taken, {name: value for name, value in options.items() if name not in names}


def _for_ray(
    paths: list[str],
    storage_options: StorageOptions,
    options: dict[str, Any],
    framing: Framing | None,
) -> tuple[list[str], dict[str, Any]]:
    """Paths and options for Ray, which knows neither patterns nor fsspec's options.

    Patterns are expanded if there is a `framing` to read.
    """
    if options.get("filesystem") is not None:
        if storage_options is not None:
            raise TypeError("give a filesystem or storage_options, not both")
        return paths, options
    found, locator = [], Locator(storage_options)
    for path in paths:
        # In a web address, `?` starts the query.
        is_set = has_pattern(
            path.partition("?")[0] if path.startswith("http") else path
        ) or is_shard_set(path)
        if storage_options is None and not is_set:
            found.append(path)
            continue
        location = locator.locate(path)
        files: list[Any] = record_files(location, framing) if framing else [location]
        if storage_options is None or isinstance(location, LocalPath):
            found += [file.address for file in files]
        else:
            for file in files:
                with file.system() as (system, inner):
                    found.append(inner)
            options = options | {"filesystem": system}
    return found, options


# Ray shows the names of these two classes in its plans and its statistics.
class TFProtoDatasource(ray_data.datasource.FileBasedDatasource):
    _convert: _Convert

    def __init__(
        self,
        paths: _Path | Iterable[_Path],
        framing: Framing,
        storage_options: StorageOptions,
        options: dict[str, Any],
    ) -> None:
        if options.get("schema") is not None:
            raise TypeError("the columns come from the spec or the type, so schema= has no effect")
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        found, options = _for_ray(
            [os.fspath(path) for path in listed], storage_options, options, framing
        )
        super().__init__(found, **options)

    def read(self, convert: _Convert, options: dict[str, Any]) -> ray_data.Dataset:
        # `read_datasource` would drop a misspelt option without a word.
        if unknown := _split(options, ray_data.read_datasource)[1]:
            raise TypeError(f"unknown option {next(iter(unknown))!r}")
        source = copy.copy(self)
        source._convert = convert
        return ray_data.read_datasource(source, **options)

    def resolve_compression(self, path: str, open_args: dict[str, Any]) -> str | None:
        # Ray goes by the suffix. The reader tells gzip by its content, and reports damage in it.
        codec = super().resolve_compression(path, open_args)
        return None if codec == "gzip" else codec

    def _read_stream(self, f: pa.NativeFile, path: str) -> Iterator[pa.Table]:
        # The name goes into errors.
        for table in map(pa.table, self._convert(SimpleNamespace(read=f.read, name=path))):
            if not table.num_columns:
                raise ValueError(f"{path!r} gives no columns, and Ray would drop such rows")
            yield table


class TFProtoDatasink(ray_data.datasource.BlockBasedFileDatasink):
    """Ray names each file after its task, so a task that is run again replaces its own file."""

    def __init__(
        self, path: _Path, write: Callable[[Any, Any], int], suffix: str, options: dict[str, Any]
    ) -> None:
        # By default Arrow would compress a second time, going by the suffix.
        stream_args = {"compression": None} | (options.get("open_stream_args") or {})
        options = {"file_format": suffix} | options | {"open_stream_args": stream_args}
        super().__init__(os.fspath(path), **options)
        self._write = write

    def write_block_to_file(self, block: Any, file: pa.NativeFile) -> None:
        table = block.to_arrow()
        columns = map(_without_ray_types, table.column_names, table.columns)
        self._write(file, pa.table(list(columns), table.column_names))


def _without_ray_types(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Ray's tensors of one shape are stored as flat lists already, but its other types are not."""
    kind = getattr(column.type, "extension_name", None)
    if kind == "ray.data.arrow_pickled_object":
        raise TypeError(f"column {name!r} holds Python objects, which a feature cannot")
    if kind == "ray.data.arrow_variable_shaped_tensor":
        return column.cast(column.type.storage_type).flatten()[0]
    return column


def _read_like(file: Any, prototype: Message, **options: Any) -> Iterator[Any]:
    """A message can be pickled for a worker where its class, from a user's schema, cannot."""
    return records.read_arrow(file, type(prototype), **options)


def _on_each_file(
    files: TFProtoDatasource, function: Callable[[Any], Any], options: dict[str, Any]
) -> list[tuple[str, Any]]:
    """Runs `function` on the cluster. Gives each file's name and result, sorted."""

    def as_table(file: Any) -> Iterator[dict[str, list[bytes]]]:
        yield {"tfproto_result": [pickle.dumps((file.name, function(file)))]}

    rows = files.read(as_table, options).iter_rows()
    return sorted((pickle.loads(row["tfproto_result"]) for row in rows), key=lambda pair: pair[0])


def _past_damage(
    files: TFProtoDatasource, read: _Convert, on_damage: OnDamage, options: dict[str, Any]
) -> _Convert:
    """Reports the damage here, since what a function notes in a task would be lost with it."""
    if on_damage is None:
        return read

    def errors_in(file: Any) -> list[DecodeError]:
        errors: list[DecodeError] = []
        for _ in read(file, on_damage=errors.append):
            pass
        return errors

    offsets = {}
    for name, errors in _on_each_file(files, errors_in, options):
        offsets[name] = {error.offset for error in errors}
        for error in errors:
            on_damage(error)
    return lambda file: read(file, on_damage=feeds.only_at(offsets.get(file.name, ())))


def _survey(
    files: TFProtoDatasource, framing: Framing, skips_damage: bool, options: dict[str, Any]
) -> Survey:
    on_damage = (lambda _: None) if skips_damage else None
    survey = partial(examples.survey, framing=framing, threads=1, on_damage=on_damage)
    found: list[tuple[str, Survey]] = _on_each_file(files, survey, options)
    return Survey(
        sum(survey.records for _, survey in found),
        _merged((path, survey.features) for path, survey in found),
        _merged((path, survey.feature_lists) for path, survey in found),
    )


def _merged(files: Iterable[tuple[str, dict[str, FeatureStats]]]) -> dict[str, FeatureStats]:
    total: dict[str, FeatureStats] = {}
    first_file: dict[str, str] = {}
    for path, features in files:
        for name, new in features.items():
            old = total.get(name)
            if old is None or old.dtype is None:
                total[name], first_file[name] = new, path
            elif new.dtype == old.dtype:
                fewest = min(old.min_length, new.min_length)
                most = max(old.max_length, new.max_length)
                total[name] = FeatureStats(old.dtype, old.present + new.present, fewest, most)
            elif new.dtype is not None:
                raise DecodeError(
                    f"feature {name!r} is {old.dtype} in {first_file[name]!r}, "
                    f"but {new.dtype} in {path!r}",
                    kind="unfit",
                    file=path,
                )
    return dict(sorted(total.items()))

"""Turns a path, a URL, a glob, a folder or `name@N` into the files that it stands for."""

from __future__ import annotations

import collections
import errno
import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from tfproto._io.signatures import HEAD, format_from_name, has_controls
from tfproto._io.sources import LocalPath, Location, Source, start_of

T = TypeVar("T")
S = TypeVar("S", bound=Source)

Path: TypeAlias = "str | os.PathLike[str]"
StorageOptions: TypeAlias = Mapping[str, Any] | None

_SHARD_SET = r"(?s)(.*)@([1-9][0-9]{0,6})(\..*)?"
# The names of files that lie beside shards.
_SIDECARS = (
    r"(?i)\.(json|txt|md|ya?ml|csv|html|log|idx|index|crc|md5|sha256|metadata|pbtxt|py)$"
    r"|^(readme|licen[cs]e|thumbs\.db|desktop\.ini|dataset_spec\.pb)$|^_|_\$folder\$$"
)


class Locator:
    """Finds files as they were named at one moment: a later `chdir` changes nothing."""

    def __init__(self, storage_options: StorageOptions = None) -> None:
        self.options = dict(storage_options or {})
        self._folder: str | None = None

    def fix_folder(self) -> str:
        self._folder = self._folder or os.getcwd()
        return self._folder

    def locate(self, path: Path) -> Location:
        """One path or URL, taken literally."""
        name = os.fsdecode(path)
        if "://" in name and re.match(r"([a-zA-Z][\w+.-]+::)*[a-zA-Z][\w+.-]+://", name):
            if not name.startswith("file://"):
                from tfproto._io.urls import Url

                return Url(name, self.options)
            name = name.removeprefix("file://")
        if not name:
            raise missing(name)
        return LocalPath(
            name, name if os.path.isabs(name) else os.path.join(self.fix_folder(), name)
        )

    def existing(self, path: Path) -> Location:
        if (location := self.locate(path)).look() is None:
            raise missing(location.name)
        return location


def missing(name: str, reason: str = os.strerror(errno.ENOENT)) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, reason, name)


def for_each(function: Callable[[S], T], sources: Sequence[S]) -> list[T]:
    """`function` of each source. Servers are asked side by side."""
    is_remote = (isinstance(one, Location) and not isinstance(one, LocalPath) for one in sources)
    if len(sources) > 1 and all(is_remote):
        from tfproto._io.threads import each

        return each(function, sources)
    return list(map(function, sources))


def look(location: Location) -> object:
    return location.kind or location.look()


def matches(location: Location) -> list[Location]:
    """The files and folders that a name stands for, sorted. One that exists stands for itself."""
    if look(location):
        return [location]
    is_set = is_shard_set(location.name)
    return _each_once(list(_glob(location))) if is_set or has_pattern(location.name) else []


def record_files(location: Location, framing: str) -> list[Location]:
    """The same, with a folder's files in place of the folder. A glob picks only files."""
    if look(location) == "folder":
        found = [file for file in files_below(location) if not is_sidecar(file, framing)]
    else:
        found = [match for match in matches(location) if match.kind != "folder"]
    if not found:
        raise not_found(location)
    return found


def not_found(location: Location) -> FileNotFoundError:
    if location.kind == "folder":
        return missing(location.name, "No record file is in the folder")
    return (
        missing(location.name, "No file matches")
        if has_pattern(location.name)
        else missing(location.name)
    )


def files_below(folder: Location) -> list[Location]:
    """The files at every depth that are not hidden, sorted and each once."""
    # Hadoop and Spark keep unfinished output in `_temporary`, and macOS zips hold `__MACOSX`.
    inner = _folders_below(folder, (".", "_temporary", "__MACOSX"))
    found = (child for _, children in inner for child in children if child.kind == "file")
    return _each_once([file for file in found if not is_hidden(file)])


def is_hidden(file: Location) -> bool:
    """Copies made by macOS, Hadoop and Windows have files beside each file, named after it."""
    return file.basename.startswith(".") or file.basename.endswith("Zone.Identifier")


def is_sidecar(file: Location, framing: str) -> bool:
    """Whether both its name and its content say that it only lies beside the records."""
    name = file.basename
    if not re.search(_SIDECARS, name) or format_from_name(name) in ("tfrecord", "jsonl", "parquet"):
        return False
    if framing == "delimited":
        return not has_controls(file.head(HEAD).decode("latin-1"))
    return start_of(file)[1] != "records"


def shard_name(prefix: str, index: int, count: int) -> str:
    return f"{prefix}-{index:05}-of-{count:05}"


def is_shard_set(name: str) -> bool:
    return bool(re.fullmatch(_SHARD_SET, os.path.basename(name)))


def _shard_set(folder: Location, found: re.Match[str]) -> list[Location]:
    """The files of `name@N`, or of `name@N.suffix`."""
    count = int(found[2])
    shards: list[Location] = []
    # In growing steps, so that a wrong count is refused quickly.
    while (done := len(shards)) < count:
        step = range(done, min(count, 2 * done + 64))
        shards += (folder.child(shard_name(found[1], at, count) + (found[3] or "")) for at in step)
        for shard, kind in zip(shards[done:], for_each(look, shards[done:]), strict=True):
            if kind is None:
                raise missing(shard.name, f"A shard of {found[0]!r} is missing")
    return shards


def has_pattern(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def _glob(pattern: Location) -> Iterator[Location]:
    """Goes part by part. A part that names something which exists is no pattern.

    The whole of `pattern` has been looked for already.
    """
    part, parent = pattern.basename, pattern.parent()
    is_top = parent.name == pattern.name or not has_pattern(parent.name)
    for folder in [parent] if is_top or parent.look() else _glob(parent):
        if folder.kind not in (None, "folder"):
            continue
        if part == "**":
            for inner, children in _folders_below(folder, (".",)):
                yield inner
                yield from (c for c in children if c.kind != "folder" and c.basename[0] != ".")
        elif folder is not parent and (literal := folder.child(part)).look():
            yield literal
        elif not has_pattern(part) and (found := re.fullmatch(_SHARD_SET, part)):
            yield from _shard_set(folder, found)
        elif has_pattern(part):
            # As in a shell and in TensorFlow, `[^a]` is `[!a]`. Python takes the `^` literally.
            wanted = re.sub(r"(?s)\[(\^?)(.[^]]*\])", lambda m: f"[{'!' * len(m[1])}{m[2]}", part)
            for child in _listing(folder):
                is_visible = part[0] == "." or child.basename[0] != "."
                if is_visible and fnmatch.fnmatch(child.basename, wanted):
                    yield child


def _listing(folder: Location) -> list[Location]:
    """Nothing for a folder that is not there. Any other failure is raised."""
    try:
        return folder.children()
    except (FileNotFoundError, NotADirectoryError):
        return []


def _folders_below(
    root: Location, skipped: tuple[str, ...]
) -> Iterator[tuple[Location, list[Location]]]:
    """Each folder once, with what it holds. Links come last, so a folder keeps its own name."""
    pending, seen = collections.deque([root]), set()
    while pending:
        folder = pending.popleft()
        if (real := folder.real()) in seen:
            continue
        seen.add(real)
        children = _listing(folder)
        if children:
            folder.kind = "folder"
            yield folder, children
        for child in children:
            if child.kind == "folder" and not child.basename.startswith(skipped):
                pending.append(child) if child.is_link else pending.appendleft(child)


def _each_once(found: list[Location]) -> list[Location]:
    """Sorts, and drops what is only another way to a file that is among the rest.

    Two links to one file elsewhere both stay, as a cache keeps equal shards that way.
    """
    real_folders: dict[str, str] = {}
    entries: dict[str, tuple[bool, Location]] = {}
    for one in sorted(found, key=lambda one: one.name):
        if not isinstance(one, LocalPath):
            entries[one.address] = False, one
            continue
        folder, name = os.path.split(one.address)
        real = real_folders[folder] = real_folders.get(folder) or os.path.realpath(folder)
        is_direct = real == os.path.abspath(folder)
        if (entry := os.path.join(real, name)) not in entries or is_direct > entries[entry][0]:
            entries[entry] = is_direct, one
    kept = (
        one
        for entry, (_, one) in entries.items()
        if not one.is_link or one.real() == entry or one.real() not in entries
    )
    return sorted(kept, key=lambda one: one.name)

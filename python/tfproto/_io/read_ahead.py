"""Fetches URLs ahead of whoever reads them."""

from __future__ import annotations

import collections
import functools
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tfproto._io.sources import from_chunks
from tfproto._io.threads import REQUESTS, Request

if TYPE_CHECKING:
    from tfproto._io.urls import Url

# The most bytes that one request asks for.
CHUNK = 4 << 20


class ReadAhead:
    """Fetches files in their order, a bounded number of chunks ahead of whoever reads them."""

    def __init__(self, urls: Iterable[Url], share: int = 1) -> None:
        self._urls = collections.deque(url for url in urls if url.kind != "pipe")
        self._started: collections.deque[_Download] = collections.deque()
        self._with_ranges: set[str] = set()
        # It starts narrow, for a reader that wants only the first few records.
        self._max_width = max(2, REQUESTS // share)
        self._width = min(4, self._max_width)

    def open(self, url: Url) -> io.RawIOBase:
        """`url` must be the next of the files. What is left of the one before is dropped."""
        if url.kind == "pipe":
            return url.open()
        while self._started and self._started[0].is_open:
            self._started.popleft()
        if not self._started:
            self._started.append(_Download(self._urls.popleft()))
        download = self._started[0]
        download.is_open = True
        return from_chunks(functools.partial(self._next_chunk, download))

    def _next_chunk(self, download: _Download) -> bytes:
        self._request_more()
        chunk = download.take()
        if 0 < len(chunk) < download.size:
            self._with_ranges.add(download.server)
        self._width = min(2 * self._width, self._max_width)
        return chunk

    def _request_more(self) -> None:
        """A later file gets only the room that all of the earlier ones leave."""
        room, at = self._width, 0
        while room > 0 and (at < len(self._started) or self._urls):
            if at == len(self._started):
                self._started.append(_Download(self._urls.popleft()))
            download, at = self._started[at], at + 1
            # A web server that knows no ranges would answer each request with the whole file.
            is_safe = not download.url.is_web or download.server in self._with_ranges
            download.request(room if is_safe else 1)
            room -= max(1, download.chunks_left()) if is_safe or download.size <= CHUNK else room


class _Download:
    """One file's chunks.

    The last asks for a byte too many, which shows a file that has grown since it was listed. Once
    several have come, the server is asked whether they were all of one version.
    """

    def __init__(self, url: Url) -> None:
        self.url, self.size, self.is_open = url, url.size(), False
        self.server = url.address.split("/")[2]
        self.requests: collections.deque[Request[bytes]] = collections.deque()
        self._asked = self._given = self._chunks = 0
        self._confirmation: Request[bool] | None = None

    def chunks_left(self) -> int:
        return -((self._given - self.size) // CHUNK)

    def request(self, count: int) -> None:
        """Sees that `count` requests are under way, or else all that are left."""
        while self._asked < self.size and len(self.requests) < count:
            due = min(CHUNK, self.size - self._asked)
            asked = due + (self._asked + due == self.size)
            fetch = functools.partial(self.url.fetch, self._asked, asked, due)
            self.requests.append(Request(fetch))
            self._asked += due
            if self._asked == self.size > CHUNK:
                confirm = functools.partial(_confirm_after, list(self.requests), self.url)
                self._confirmation = Request(confirm)

    def take(self) -> bytes:
        """The next chunk, or nothing at the end."""
        if not self.requests:
            if self._chunks > 1 and not (self._confirmation and self._confirmation.result()):
                self.url.confirm_unchanged()
            return b""
        chunk = self.requests[0].result()
        if self._given + len(chunk) > self.size:
            self.url.confirm_unchanged()
        self.requests.popleft()
        self._given, self._chunks = self._given + len(chunk), self._chunks + 1
        self._asked = max(self._asked, self._given)
        return chunk


def _confirm_after(requests: list[Request[bytes]], url: Url) -> bool:
    """Says whether it could confirm. A request that failed will be made again, and so later."""
    while requests:
        if not requests.pop().has_succeeded():
            requests.clear()
            return False
    url.confirm_unchanged()
    return True

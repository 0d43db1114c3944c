"""A web server on loopback that serves a folder, and can be slow or unreliable."""

import contextlib
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.answer(has_body=False)

    def do_GET(self):
        self.answer(has_body=True)

    def answer(self, has_body):
        server, name = self.server, unquote(urlsplit(self.path).path).lstrip("/")
        server.requests.append((self.command, name))
        time.sleep(server.delay)
        path, status, headers = server.folder / name, server.status or 200, {}
        if server.status or not path.exists():
            status, body = server.status or 404, b""
        elif path.is_dir():
            names = (quote(child.name) + "/" * child.is_dir() for child in path.iterdir())
            body = "".join(f'<a href="{name}">' for name in names).encode()
            headers["Content-Type"] = "text/html"
        else:
            size = path.stat().st_size
            start, end = 0, size
            wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if wanted and server.has_ranges:
                status, start, end = 206, int(wanted[1]), min(size, int(wanted[2]) + 1)
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
            headers |= {"Content-Length": end - start, "ETag": f'"{path.stat().st_mtime_ns}"'}
            with open(path, "rb") as file:
                file.seek(start)
                body = file.read(end - start) if has_body else b""
        self.send_response(status)
        headers = {"Content-Length": len(body)} | headers
        if not server.has_lengths:
            del headers["Content-Length"]
            headers["Connection"] = "close"
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()
        if has_body and body and server.drops > 0:
            server.drops -= 1
            body, self.close_connection = body[: len(body) // 2], True
        if has_body:
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Its attributes may be changed while it runs.

    Attributes:
        delay: Seconds before each answer.
        drops: How many of the next answers break off half way.
        status: The status of every answer, if it is to be an error.
    """

    request_queue_size = 128
    delay, drops, status, has_ranges, has_lengths = 0.0, 0, None, True, True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.requests = Path(folder), []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """A client may hang up at any time."""


@contextlib.contextmanager
def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

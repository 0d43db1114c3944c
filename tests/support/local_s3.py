"""An S3 server on loopback, and a client that talks to nothing else."""

import contextlib
import os
import socket
import socketserver
import threading

# With keys given and these set, botocore reads no profile and asks no metadata address.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    # A call that lost its options fails here, and does not go to Amazon.
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
    NO_PROXY="127.0.0.1",
)

from moto.server import ThreadedMotoServer  # noqa: E402


def options(port):
    return {
        "key": "test",
        "secret": "test",
        "endpoint_url": f"http://127.0.0.1:{port}",
        "client_kwargs": {"region_name": "eu-west-1"},
    }


@contextlib.contextmanager
def local_s3():
    """Gives the server's port."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield server.get_host_and_port()[1]
    finally:
        server.stop()


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a server. It breaks off the next `drops` connections that carry over 1 MB."""

    daemon_threads, drops = True, 0

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.upstream = self.server_address[1], port

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.upstream)) as server:
            threading.Thread(target=self.copy, args=(client, server), daemon=True).start()
            self.copy(server, client)

    def copy(self, source, sink):
        moved = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if (moved := moved + len(data)) > 1_000_000 and self.drops > 0:
                    self.drops -= 1
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def relay(port):
    with Relay(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

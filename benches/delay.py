"""A TCP proxy that adds latency to a server on loopback."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def pump(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Copies bytes one way, and delays each reply once: its later chunks would have been in flight with its first."""
    sent = 0.0
    with suppress(OSError), source:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            if delay and (data.startswith(b"HTTP/") or time.monotonic() > sent + delay):
                time.sleep(delay)
            sink.sendall(data)
            sent = time.monotonic()
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def delayed(port: int, round_trip: float) -> Iterator[int]:
    """Yields a port that forwards to `port`, and adds `round_trip` seconds to each HTTP request."""

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.create_connection(("127.0.0.1", port))
                for arguments in [(client, server, 0), (server, client, round_trip)]:
                    threading.Thread(target=pump, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield listener.getsockname()[1]

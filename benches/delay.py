"""A TCP proxy that makes a loopback server seem far away."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def pump(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Holds back the start of each reply. What follows it closely was on the way at the same time."""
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
    """Gives a port that leads to `port`, and adds so many seconds to each HTTP request."""

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for arguments in [(client, server, 0), (server, client, round_trip)]:
                    threading.Thread(target=pump, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield listener.getsockname()[1]

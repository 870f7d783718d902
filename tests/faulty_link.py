"""A TCP proxy that can be cut, and that can lose replies."""

import socket
import threading
import time
from contextlib import suppress


class FaultyLink:
    def __init__(self, port):
        self.target = ("127.0.0.1", port)
        # Until when nothing passes, and until when a reply ends its connection instead.
        self.cut_until = self.dropping_until = 0.0
        self.dropped_replies = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            threading.Thread(target=self.carry, args=[self.listener.accept()[0]], daemon=True).start()

    def carry(self, client):
        with client, suppress(OSError), socket.create_connection(self.target) as server:
            requests = threading.Thread(target=self.pump, args=[client, server, False], daemon=True)
            requests.start()
            self.pump(server, client, True)
            requests.join()

    def pump(self, source, sink, is_reply):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                # As in a real partition, what was sent arrives late, perhaps after its own retry.
                while time.monotonic() < self.cut_until:
                    time.sleep(0.05)
                if is_reply and time.monotonic() < self.dropping_until:
                    self.dropped_replies += 1
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR if is_reply else socket.SHUT_WR)

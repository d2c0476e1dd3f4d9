"""A Kafka broker on loopback that gets no further than SASL, which librdkafka's mock lacks."""

import struct
import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, ThreadingTCPServer

VERSIONS, HANDSHAKE, AUTHENTICATE = 18, 17, 36


def _text(text):
    return struct.pack(">h", len(text)) + text


class _Handler(StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(4):
            key, _, number = struct.unpack(">hhi", self.rfile.read(int.from_bytes(size))[:8])
            if key == self.server.drop_at:
                return
            apis = [(VERSIONS, 0, 3), (HANDSHAKE, 0, 1), (AUTHENTICATE, 0, 0), (3, 0, 4)]
            listed = b"".join(struct.pack(">hhhb", *api, 0) for api in apis)
            answer = {
                VERSIONS: struct.pack(">hb", 0, len(apis) + 1) + listed + bytes(5),
                HANDSHAKE: struct.pack(">hi", 0, 1) + _text(b"PLAIN"),
                AUTHENTICATE: struct.pack(">h", 58) + _text(b"Invalid password") + bytes(4),
            }[key]
            self.wfile.write(struct.pack(">ii", len(answer) + 4, number) + answer)


@contextmanager
def sasl_broker(drop_at=None):
    """Give the address of a broker that hangs up at one request, or else refuses the password."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.drop_at, server.daemon_threads = drop_at, True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()

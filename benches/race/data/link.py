"""A slow link: a relay on loopback that holds back each byte, in both directions, without limiting their rate."""

import socket
import time
from contextlib import suppress
from dataclasses import replace
from queue import Queue
from threading import Thread

from race.data.databases import Database

ROUND_TRIP_SECONDS = 0.02
READ_BYTES = 1 << 20
# In flight at once. A stream gives a piece each millisecond, so only a reader that lags fills this.
PIECES = 64
STREAM_BYTES = 4096


def deliver(pieces: Queue[tuple[float, bytes]], target: socket.socket) -> None:
    data = b"start"
    while data:
        due, data = pieces.get()
        time.sleep(max(0, due - time.monotonic()))
        with suppress(OSError):
            if data:
                target.sendall(data)
            else:
                target.shutdown(socket.SHUT_WR)


def carry(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    pieces: Queue[tuple[float, bytes]] = Queue(PIECES)
    Thread(target=deliver, args=(pieces, target), daemon=True).start()
    buffer = memoryview(bytearray(READ_BYTES))
    with suppress(OSError):
        while size := source.recv_into(buffer):
            pieces.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, buffer[:size].tobytes()))
            # Lets a stream gather. Waking for each of its packets would take CPU from the race.
            if STREAM_BYTES <= size < READ_BYTES:
                time.sleep(0.001)
    pieces.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, b""))


def relay(client: socket.socket, database: Database) -> None:
    # TCP's handshake.
    time.sleep(ROUND_TRIP_SECONDS)
    server = socket.create_connection((database.host, database.port))
    Thread(target=carry, args=(client, server), daemon=True).start()
    carry(server, client)


def distant(database: Database) -> Database:
    """The same database, for the rest of this process, at the far end of the link."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve() -> None:
        while True:
            Thread(target=relay, args=(listener.accept()[0], database), daemon=True).start()

    Thread(target=serve, daemon=True).start()
    return replace(database, relay_port=listener.getsockname()[1])

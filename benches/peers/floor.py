"""The least that an import can cost: every row is read in the binary protocol, and none is looked at.

If the job says `is_mixed`, PostgreSQL sends text for the types that sqarrow takes as text, which costs it less.

Prints the number of rows that the server says it sent. Nothing is parsed on the way, so each connection
sends its goodbye behind its query, and reads until the server hangs up. It has no TLS, and logs in only by
PostgreSQL's SCRAM or trust, or MySQL's native password.
"""

import base64
import hashlib
import hmac
import json
import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

READ_BYTES = 1 << 18
TAIL_BYTES = 512
# Integers, numeric, strings, JSON and uuid.
CHEAPER_AS_TEXT = {20, 21, 23, 1700, 19, 25, 1042, 1043, 114, 3802, 2950}

job = json.loads(Path("job.json").read_text())
url = urlsplit(job["url"])
user, password, database = (unquote(part or "").encode() for part in (url.username, url.password, url.path[1:]))


def xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))


class Connection:
    def __init__(self) -> None:
        self.socket = socket.create_connection((url.hostname, url.port or 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self, size: int) -> bytes:
        data = self.socket.recv(size, socket.MSG_WAITALL)
        if len(data) < size:
            raise ConnectionError("the server hung up")
        return data

    def drain(self, count_pattern: bytes) -> int:
        """Reads to the end, and finds the row count in the last bytes."""
        # The kernel then wakes this thread once for each large read, not for each packet.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, READ_BYTES)
        buffer, tail = memoryview(bytearray(4 * READ_BYTES)), b""
        while size := self.socket.recv_into(buffer):
            tail = tail[-TAIL_BYTES:] + buffer[max(0, size - TAIL_BYTES) : size].tobytes()
        if not (count := re.search(count_pattern, tail, re.DOTALL)):
            raise ConnectionError(f"the rows ended with {tail!r}")
        return int(count[1])


class Postgres(Connection):
    def __init__(self) -> None:
        super().__init__()
        self.send(b"", struct.pack("!HH", 3, 0) + b"user\0%b\0database\0%b\0\0" % (user, database))
        if self.receive(b"R") != bytes(4):
            self.scram()
        self.receive(b"Z")

    def send(self, kind: bytes, body: bytes) -> None:
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def receive(self, wanted: bytes) -> bytes:
        while True:
            kind, size = struct.unpack("!cI", self.read(5))
            body = self.read(size - 4)
            if kind == wanted:
                return body
            if kind == b"E":
                raise ConnectionError(body)

    def scram(self) -> None:
        first = b"n=,r=" + os.urandom(12).hex().encode()
        self.send(b"p", b"SCRAM-SHA-256\0" + struct.pack("!I", len(first) + 3) + b"n,," + first)
        challenge = self.receive(b"R")[4:]
        nonce, salt, rounds = (part[2:] for part in challenge.split(b","))
        salted = hashlib.pbkdf2_hmac("sha256", password, base64.b64decode(salt), int(rounds))
        key = hmac.digest(salted, b"Client Key", "sha256")
        last = b"c=biws,r=" + nonce
        signature = hmac.digest(hashlib.sha256(key).digest(), b",".join([first, challenge, last]), "sha256")
        self.send(b"p", last + b",p=" + base64.b64encode(xor(key, signature)))

    def discard_mixed(self, query: str) -> int:
        self.send(b"P", b"\0%b\0\0\0" % query.encode())
        self.send(b"D", b"S\0")
        self.send(b"H", b"")
        types = re.findall(rb"[^\0]+\0.{6}(.{4}).{8}", self.receive(b"T")[2:], re.DOTALL)
        formats = [int.from_bytes(oid) not in CHEAPER_AS_TEXT for oid in types]
        self.send(b"B", bytes(6) + struct.pack(f"!H{len(formats)}H", len(formats), *formats))
        for kind, body in ((b"E", bytes(5)), (b"S", b""), (b"X", b"")):
            self.send(kind, body)
        return self.drain(rb"SELECT (\d+)\0Z")

    def discard(self, query: str) -> int:
        if job["is_mixed"]:
            return self.discard_mixed(query)
        self.send(b"Q", b"COPY (%b) TO STDOUT BINARY\0" % query.encode())
        self.send(b"X", b"")
        return self.drain(rb"COPY (\d+)\0Z")


class MariaDb(Connection):
    QUIT, QUERY, PREPARE, EXECUTE = b"\x01", b"\x03", b"\x16", b"\x17"
    # CONNECT_WITH_DB, PROTOCOL_41 and SECURE_CONNECTION.
    CAPABILITIES = 0x8 | 0x200 | 0x8000
    UTF8MB4 = 45

    def __init__(self) -> None:
        super().__init__()
        greeting = self.receive().split(b"\0", 1)[1]
        hashed = hashlib.sha1(password).digest()
        proof = xor(hashed, hashlib.sha1(greeting[4:12] + greeting[31:43] + hashlib.sha1(hashed).digest()).digest())
        header = struct.pack("<IIB23x", self.CAPABILITIES, 1 << 24, self.UTF8MB4)
        self.send(header + b"%b\0%c%b%b\0" % (user, len(proof), proof, database), sequence=1)
        if self.receive()[0]:
            raise ConnectionError("the server wants another kind of login")

    def send(self, body: bytes, sequence: int = 0) -> None:
        self.socket.sendall(struct.pack("<I", sequence << 24 | len(body)) + body)

    def receive(self) -> bytes:
        body = self.read(int.from_bytes(self.read(4)[:3], "little"))
        if body.startswith(b"\xff"):
            raise ConnectionError(body)
        return body

    def discard(self, query: str) -> int:
        self.send(self.PREPARE + query.encode())
        statement = self.receive()[1:5]
        self.send(self.EXECUTE + statement + struct.pack("<BI", 0, 1))
        self.send(self.QUERY + b"SHOW SESSION STATUS LIKE 'Rows_sent'")
        self.send(self.QUIT)
        return self.drain(rb"Rows_sent.(\d+)")


def discard(query: str) -> int:
    return (Postgres() if url.scheme == "postgresql" else MariaDb()).discard(query)


with ThreadPoolExecutor(job["connections"]) as pool:
    print(sum(pool.map(discard, job["queries"])))

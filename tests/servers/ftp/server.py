"""An FTP server that answers as that of z/OS does, and only reads: server.py DIRECTORY PORT TLS_PORT

An account is a directory `accounts/NAME` with a `catalog.json`, which catalog.py describes. The commands of its
sessions are added to `commands.log` there. All accounts have the password in FTP_PASSWORD.
"""

import json
import logging
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import catalog
from catalog import Catalog, Entry, Refusal
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.exceptions import AuthenticationFailed
from pyftpdlib.handlers import TLS_FTPHandler
from pyftpdlib.log import config_logging
from pyftpdlib.servers import FTPServer

DIRECTORY = Path(sys.argv[1])
NETWORK_ENCODINGS = {"ISO8859-1": "latin-1", "IBM-850": "cp850", "UTF-8": "utf-8"}
FOR_ANYONE = ("USER", "PASS", "AUTH", "PBSZ", "PROT", "FEAT", "OPTS", "SYST", "NOOP", "QUIT")
AFTER_LOGIN = ("TYPE", "MODE", "STRU", "SITE", "PASV", "EPSV", "CWD", "PWD", "LIST", "NLST", "RETR", "ABOR")
# How long a transfer waits for the others that must run beside it.
PATIENCE_SECONDS = 60


def account(user: str) -> Path | None:
    path = DIRECTORY / "accounts" / user.upper()
    return path if user.isalnum() and path.is_dir() else None


class Accounts(DummyAuthorizer):
    def validate_authentication(self, username: str, password: str, handler: Any) -> None:
        if not account(username) or password != os.environ["FTP_PASSWORD"]:
            raise AuthenticationFailed("PASS command failed")

    def get_home_dir(self, username: str) -> str:
        return str(account(username))

    def get_msg_login(self, username: str) -> str:
        return f'{username.upper()} is logged on.  Working directory is "{username.upper()}.".'

    def get_msg_quit(self, username: str) -> str:
        return "Quit command received. Goodbye."


class Session(TLS_FTPHandler):
    authorizer = Accounts()
    certfile = str(DIRECTORY / "server.crt")
    keyfile = str(DIRECTORY / "server.key")
    auth_failed_timeout = 0.01

    # By account and data set.
    faults_shown: ClassVar[Counter[tuple[str, str]]] = Counter()
    waiting: ClassVar[defaultdict[tuple[str, str], list[Callable[[], None]]]] = defaultdict(list)

    # A prefix ends with a dot, and a partitioned data set does not.
    working = ""
    binary = False
    with_descriptors = False
    with_trailing_blanks = False
    multibyte = False
    single_byte_pages = ("IBM-1047", "ascii")
    multibyte_pages = ("IBM-1047", "ascii")
    # What takes the place of the library's 226. `None` closes the connection.
    last_reply: str | None = None

    def handle(self) -> None:
        self.push("220-FTPD1 IBM FTP CS V2R5 at localhost, 20:12:38 on 2026-01-02.\r\n")
        self.respond("220 Connection will close if idle for more than 5 minutes.")

    def on_login(self, username: str) -> None:
        self.working = f"{username.upper()}."

    def pre_process_command(self, line: str, cmd: str, arg: str) -> None:
        if home := account(arg if cmd == "USER" else self.username or ""):
            with open(home / "commands.log", "a") as log:
                print(cmd if cmd == "PASS" else line, file=log)
        try:
            if cmd not in FOR_ANYONE + AFTER_LOGIN:
                raise Refusal(f"500 unknown command {cmd}")
            if cmd in AFTER_LOGIN and not self.authenticated:
                raise Refusal("530 You must first login with USER and PASS.")
            self.process_command(cmd, arg)
        except Refusal as refusal:
            self.respond(str(refusal))

    def respond(self, resp: str, logfun: Any = None) -> None:
        if resp.startswith(("125 Data connection", "150 ")):
            return
        if resp.startswith("226 Transfer complete"):
            if self.last_reply is None:
                self.close_when_done()
                return
            resp = self.last_reply
        self.push(f"{resp}\r\n")

    def catalog(self) -> Catalog:
        return Catalog(json.loads(Path(self.fs.root, "catalog.json").read_bytes()))

    def full_name(self, name: str) -> str:
        name = name.upper()
        if name.startswith("'") and name.endswith("'"):
            return name[1:-1]
        return self.working + name if self.working.endswith(".") else f"{self.working}({name})"

    def send_data(self, first_reply: str, data: bytes, last_reply: str | None) -> None:
        if self._closed:
            return
        if self.data_channel is None and self._dtp_acceptor is None:
            self.respond("425 Unable to open data connection.")
            return
        self.respond(first_reply)
        self.last_reply = last_reply
        self.push_dtp_data(data)

    def ftp_AUTH(self, line: str) -> None:
        if not self.tls_control_required:
            raise Refusal("534 Server is not configured for TLS")
        super().ftp_AUTH(line)

    def ftp_FEAT(self, line: str) -> None:
        # This UTF8 is about names on the control connection, and not about data.
        features = ["UTF8", "LANG en*", *(["AUTH TLS", "PBSZ", "PROT"] if self.tls_control_required else [])]
        self.respond("\r\n ".join(["211- Extensions supported", *features]) + "\r\n211 End")

    def ftp_OPTS(self, line: str) -> None:
        self.respond(f"501 command OPTS aborted -- no options supported for {line}")

    def ftp_SYST(self, line: str) -> None:
        self.respond("215 MVS is the operating system of this server. FTP Server is running on z/OS.")

    def ftp_TYPE(self, line: str) -> None:
        if line.upper() not in ("A", "A N", "I", "L 8"):
            raise Refusal(f"501 unknown type {line}")
        self.binary = not line.upper().startswith("A")
        self.respond(f"200 Representation type is {'Image' if self.binary else 'Ascii NonPrint'}")

    def ftp_SITE(self, line: str) -> None:
        # The code is 200 even if nothing was accepted.
        for word in line.upper().split():
            if not self.set_option(word):
                self.respond(f"200-Unrecognized parameter '{word}' on SITE command.")
        self.respond("200 SITE command was accepted")

    def set_option(self, word: str) -> bool:
        match re.split(r"[=(),]+", word.removesuffix(")")):
            case ["RDW" | "NORDW"]:
                self.with_descriptors = word == "RDW"
            case ["TRAILINGBLANKS" | "NOTRAILINGBLANKS"]:
                self.with_trailing_blanks = word == "TRAILINGBLANKS"
            case ["ENCODING", "SBCS" | "MBCS" as encoding]:
                self.multibyte = encoding == "MBCS"
            case ["SBDATACONN", host, "ISO8859-1" | "IBM-850" as network] if host in catalog.CODE_PAGES:
                self.single_byte_pages = (host, NETWORK_ENCODINGS[network])
            case ["MBDATACONN", host, "UTF-8" as network] if host in catalog.CODE_PAGES:
                self.multibyte_pages = (host, NETWORK_ENCODINGS[network])
            case ["DATASETMODE" | "AUTOMOUNT" | "AUTORECALL"] | ["SBSENDEOL", "CRLF"] | ["FILETYPE", "SEQ"]:
                pass
            case _:
                return False
        return True

    def ftp_PWD(self, line: str) -> None:
        self.respond(f"257 \"'{self.working}'\" is working directory.")

    def ftp_CWD(self, path: str) -> None:
        name = self.full_name(path)
        if self.catalog().is_partitioned(name):
            self.working = name
            self.respond(f'250 The working directory "{name}" is a partitioned data set')
        else:
            # Whether or not any data set has the prefix.
            self.working = name.removesuffix(".") + "."
            self.respond(f'250 "{self.working}" is the working directory name prefix.')

    def ftp_LIST(self, path: str) -> None:
        self.send_listing(path, with_attributes=True)

    def ftp_NLST(self, path: str) -> None:
        self.send_listing(path, with_attributes=False)

    def send_listing(self, path: str, with_attributes: bool) -> None:
        pattern, _, member_pattern = self.full_name(path or "*").removesuffix(")").partition("(")
        quoted = path.startswith("'")
        if member_pattern:
            members = self.catalog().members(pattern, member_pattern)
            names = [f"'{pattern}({name})'" if quoted else name for name in members]
            lines = [catalog.MEMBERS_HEADER, *map(catalog.member_line, members, members.values())]
        else:
            found = self.catalog().data_sets(pattern)
            names = [f"'{name}'" if quoted else name.removeprefix(self.working) for name in found]
            lines = [catalog.DATA_SETS_HEADER, *map(catalog.data_set_line, names, found.values())]
        text = "".join(f"{line}\r\n" for line in (lines if with_attributes else names))
        self.send_data("125 List started OK", text.encode(), "250 List completed successfully.")

    def ftp_RETR(self, file: str) -> None:
        name, entry = self.catalog().find(self.full_name(file))
        data = b"".join(self.on_the_wire(record, entry) for record in catalog.stored_records(entry))
        first = f"125 Sending data set {name}" + (f" FIXrecfm {entry['lrecl']}" if catalog.is_fixed(entry) else "")
        if "volume" in entry:
            first = f"125-Waiting for {'mount' if entry['volume'] == 'Tape' else 'recall'} of {name}\r\n{first}"
        last = "250 Transfer completed successfully."
        if fault := entry.get("fault"):
            self.faults_shown[self.fs.root, name] += 1
            if self.faults_shown[self.fs.root, name] <= fault.get("times", sys.maxsize):
                data, last = data[: fault["after"]], fault.get("reply")
        self.when_together(name.partition("(")[0], entry.get("together", 1), lambda: self.send_data(first, data, last))

    def on_the_wire(self, record: bytes, entry: Entry) -> bytes:
        is_described = self.with_descriptors and entry["recfm"].startswith("V")
        start = catalog.descriptor_word(record) if is_described else b""
        if self.binary:
            return start + record
        if catalog.is_fixed(entry) and not self.with_trailing_blanks:
            record = record.rstrip(catalog.BLANK)
        pages = self.multibyte_pages if self.multibyte else self.single_byte_pages
        return start + catalog.translate(record, *pages) + b"\r\n"

    def when_together(self, data_set: str, count: int, start: Callable[[], None]) -> None:
        waiting = self.waiting[self.fs.root, data_set]
        waiting.append(start)

        def give_up() -> None:
            if start in waiting:
                waiting.remove(start)
                self.respond(f"550 Fewer than {count} transfers were asked for at once.")

        if len(waiting) < count:
            self.ioloop.call_later(PATIENCE_SECONDS, give_up)
            return
        while waiting:
            waiting.pop()()


class SecureSession(Session):
    tls_control_required = True
    tls_data_required = True


if __name__ == "__main__":
    config_logging(level=logging.WARNING)
    FTPServer(("127.0.0.1", int(sys.argv[2])), Session)
    # The two share one loop.
    FTPServer(("127.0.0.1", int(sys.argv[3])), SecureSession).serve_forever()

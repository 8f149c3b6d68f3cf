"""An account's data sets, and how z/OS lists and sends them.

The catalog is a JSON object, by data set name. Each key of an entry is optional:

    dsorg         PS (the default), PO, PO-E, GDG or VSAM
    recfm, lrecl  FB and 80 by default
    volume        Migrated or Tape, whose lines in a listing have no attributes
    tracks        with five digits, it runs into the column before it
    codepage      of the records that are given as text: IBM-1047 by default
    records       each a string, or a list of bytes
    members       by name. Each is an entry, which has the data set's keys unless it gives its own
    statistics    false for a member that ISPF has not touched
    generations   of a GDG, as last qualifiers, the oldest first. Each is an entry of the catalog too
    fault         {"after": BYTES, "reply": TEXT, "times": COUNT}: the transfer ends there. With no reply, the control
                  connection is closed. With no count, it happens every time
    together      no transfer starts until this many have been asked for at once
"""

import codecs
import re
from typing import Any

Entry = dict[str, Any]

DEFAULTS: Entry = {"dsorg": "PS", "recfm": "FB", "lrecl": 80, "tracks": 15, "codepage": "IBM-1047", "records": []}
BLANK = b"\x40"
SUBSTITUTE = "\x1a"
DATA_SETS_HEADER = "Volume Unit    Referred Ext Used Recfm Lrecl BlkSz Dsorg Dsname"
MEMBERS_HEADER = " Name     VV.MM   Created       Changed      Size  Init   Mod   Id"

# The character of each byte.
CODE_PAGES = {f"IBM-{page}": bytes(range(256)).decode(f"cp{page}") for page in ("037", "273", "500", "875", "1140")}
# Python lacks this one, in which three pairs have changed places.
CODE_PAGES["IBM-1047"] = CODE_PAGES["IBM-037"].translate(str.maketrans("^¬[Ý]¨", "¬^Ý[¨]"))


class Refusal(Exception):
    """Its text is the reply."""


class Catalog:
    def __init__(self, entries: dict[str, Entry]) -> None:
        self.entries = {name: DEFAULTS | entry for name, entry in sorted(entries.items())}

    def is_partitioned(self, name: str) -> bool:
        return name in self.entries and self.entries[name]["dsorg"].startswith("PO")

    def data_sets(self, pattern: str) -> dict[str, Entry]:
        found = {name: entry for name, entry in self.entries.items() if matches(pattern, name)}
        if not found:
            raise Refusal("550 No data sets found.")
        return found

    def members(self, name: str, pattern: str) -> dict[str, Entry]:
        if not self.is_partitioned(name):
            raise Refusal(f"550 Data set {name} is not a partitioned data set.")
        members = sorted(self.entries[name].get("members", {}).items())
        found = {member: self.entries[name] | entry for member, entry in members if matches(pattern, member)}
        if not found:
            raise Refusal("550 No members found.")
        return found

    def find(self, name: str) -> tuple[str, Entry]:
        """A sequential data set, a member or a generation, with its absolute name."""
        base, _, part = name.removesuffix(")").partition("(")
        if base not in self.entries:
            raise Refusal(f"550 Data set {name} not found")
        entry = self.entries[base]
        if re.fullmatch(r"0|-\d+", part):
            generations = entry.get("generations", [])
            if -int(part) >= len(generations):
                raise Refusal(f"550 Data set {name} not found")
            return self.find(f"{base}.{generations[int(part) - 1]}")
        if part:
            if part not in entry.get("members", {}):
                raise Refusal(f"550 Request nonexistent member {name} to be sent.")
            return name, entry | entry["members"][part]
        if self.is_partitioned(base):
            raise Refusal("550 Retrieval of a whole Partitioned data set is not supported. Use MGET for this purpose.")
        if entry["dsorg"] != "PS":
            raise Refusal(f"550 {name} has an unsupported dsorg")
        return name, entry


def matches(pattern: str, name: str) -> bool:
    """A `*` stays within its qualifier, unless it is the last."""
    wildcards = {"**": ".*", "*": "[^.]*", "%": "[^.]"}
    parts = re.findall(r"\*\*|.", re.sub(r"(?<!\*)\*$", "**", pattern))
    return re.fullmatch("".join(wildcards.get(part) or re.escape(part) for part in parts), name) is not None


def data_set_line(name: str, entry: Entry) -> str:
    if "volume" in entry:
        start = {"Migrated": "Migrated", "Tape": "V31167 Tape"}[entry["volume"]]
    elif entry["dsorg"] in ("GDG", "VSAM"):
        start = " " * 51 + entry["dsorg"]
    else:
        start = "WRK001 3390   2026/03/25  1{tracks:5}  {recfm:4}{lrecl:6} 27920  {dsorg}".format_map(entry)
    return f"{start:55} {name}"


def member_line(name: str, entry: Entry) -> str:
    if not entry.get("statistics", True):
        return name
    size = len(entry["records"])
    return f"{name:8}  01.03 2026/01/30 2026/01/31 12:00 {size:5} {size:5}     0 ETL"


def stored_records(entry: Entry) -> list[bytes]:
    page = codecs.charmap_build(CODE_PAGES[entry["codepage"]])
    records = [
        codecs.charmap_encode(record, "strict", page)[0] if isinstance(record, str) else bytes(record)
        for record in entry["records"]
    ]
    return [record.ljust(entry["lrecl"], BLANK) for record in records] if is_fixed(entry) else records


def is_fixed(entry: Entry) -> bool:
    return bool(entry["recfm"].startswith("F"))


def descriptor_word(record: bytes) -> bytes:
    return (len(record) + 4).to_bytes(2) + b"\0\0"


def translate(record: bytes, host_page: str, network_encoding: str) -> bytes:
    text = codecs.charmap_decode(record, "strict", CODE_PAGES[host_page])[0]
    return b"".join(character.encode(network_encoding, "ignore") or SUBSTITUTE.encode() for character in text)

"""Prints each value in `stored.json`, as a database's client printed it, that is not what its writer read back."""

import json
import pickle
import re
import struct
import uuid
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

CLOCK = re.compile(r"([-+]?)(\d+):(\d\d):(\d\d(?:\.\d+)?)")
UNITS = {"Y": (12, 0, 0), "M": (1, 0, 0), "D": (0, 1, 0), "TH": (0, 0, 3600), "TM": (0, 0, 60), "TS": (0, 0, 1)}


@dataclass(frozen=True)
class Interval:
    months: int
    days: int
    nanos: int


@dataclass(frozen=True)
class Nanos:
    """A time that is finer than a microsecond, which no column of times holds."""

    value: int


class Single(float):
    """A 32-bit float."""


def interval(text):
    """Reads `-25:00:00` or ISO 8601 as months, days and nanoseconds."""
    if found := CLOCK.fullmatch(text):
        sign, hours, minutes, seconds = found.groups()
        return 0, 0, (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * 10**9 * (-1 if sign == "-" else 1)
    days, _, rest = re.fullmatch(r"P(.+)", text)[1].partition("T")
    parts = [
        (count, mark + unit)
        for mark, part in (("", days), ("T", rest))
        for count, unit in re.findall(r"([-\d.]+)(.)", part)
    ]
    months, days, seconds = (sum(Decimal(count) * UNITS[unit][at] for count, unit in parts) for at in range(3))
    return months, days, seconds * 10**9


def is_same(expected, stored, zone):
    """`stored` is text, or a part of some JSON. A time with no offset is in `zone`."""
    if expected is None or stored is None:
        return expected is stored
    match expected:
        case list():
            pairs = zip(expected, stored, strict=True)
            return isinstance(stored, list) and all(is_same(*pair, zone) for pair in pairs)
        case dict():
            is_whole = isinstance(stored, dict) and sorted(stored) == sorted(map(str, expected))
            return is_whole and all(is_same(value, stored[str(key)], zone) for key, value in expected.items())
        case bool():
            return stored in (("t", "1", True) if expected else ("f", "0", False))
        case Single():
            return struct.pack("f", float(stored)) == struct.pack("f", expected)
        case float():
            return float(stored) == expected
        case int() | Decimal():
            return Decimal(stored) == expected
        case bytes():
            return bytes.fromhex(stored) == expected
        case uuid.UUID():
            return uuid.UUID(stored) == expected
        case datetime():
            moment = datetime.fromisoformat(stored)
            if expected.tzinfo and not moment.tzinfo:
                return moment == expected.astimezone(zone).replace(tzinfo=None)
            return moment == expected
        case date() | time():
            return type(expected).fromisoformat(stored) == expected
        case timedelta():
            return interval(stored) == (0, 0, expected // timedelta(microseconds=1) * 1000)
        case Nanos():
            return interval(stored) == (0, 0, expected.value)
        case Interval():
            return interval(stored) == (expected.months, expected.days, expected.nanos)
    return stored == expected


def differences(expected, table):
    for name, texts in table["columns"].items():
        for value, text in zip(expected[name], texts, strict=True):
            try:
                is_json = isinstance(value, list | dict) and text is not None
                if is_same(value, json.loads(text, parse_float=Decimal) if is_json else text, ZoneInfo(table["zone"])):
                    continue
            except (ValueError, TypeError, ArithmeticError):
                pass
            yield f"{table['label']}: column {name} has {text!r} for {value!r}"


def main():
    expected = pickle.loads(Path("expected.pickle").read_bytes())
    for table in json.loads(Path("stored.json").read_text()):
        for difference in differences(expected[table["path"]], table):
            print(difference)


if __name__ == "__main__":
    # By its own name, under which the classes above were pickled.
    import compare

    compare.main()

"""One spelling for each value, so that a test states it once for Parquet and Avro."""

import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

NULL = "<NULL>"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS_PER_DAY = 86_400_000_000
DAYS_PER_400_YEARS = 146_097


def spell(value: Any, kind: str = "") -> str:
    """Spell a value of the type named `kind`. Dates and timestamps may be given as the integers that are stored."""
    match value:
        case None:
            return NULL
        case list():
            return "[" + ",".join(spell(item, kind.removeprefix("list<").removesuffix(">")) for item in value) + "]"
        case bool():
            return str(value).lower()
        case bytes():
            return f"0x{value.hex()}"
        case Decimal():
            return format(value, "f")
        case float() if kind == "float32":
            return spell_float32(value)
        case datetime():
            instant = value if value.tzinfo else value.replace(tzinfo=UTC)
            return spell((instant - EPOCH) // timedelta(microseconds=1), kind or "timestamp[us]")
        case time():
            return value.isoformat("microseconds").rstrip("0").rstrip(".")
        case int() if kind == "date":
            return spell_day(value)
        case int() if kind.startswith("timestamp[us"):
            day, microseconds = divmod(value, MICROSECONDS_PER_DAY)
            clock = (EPOCH + timedelta(microseconds=microseconds)).time()
            return f"{spell_day(day)} {spell(clock)}{'Z' if 'UTC' in kind else ''}"
        case _:
            return str(value)


def spell_day(day: int) -> str:
    # Python stops at the years 1 and 9999, but the calendar repeats.
    cycles, rest = divmod(day, DAYS_PER_400_YEARS)
    shifted = date(1970, 1, 1) + timedelta(days=rest)
    return f"{shifted.year + 400 * cycles:04}-{shifted:%m-%d}"


def spell_float32(value: float) -> str:
    """Python widens the value to a double, whose shortest spelling has digits that were never stored."""
    for digits in range(1, 10):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4028236e38 and struct.pack("f", short) == struct.pack("f", value):
            return repr(short)
    return repr(value)

"""Tables of other shapes than lineitem's, on PostgreSQL. Each is made on first use, with the same rows every time."""

from race.data import lineitem
from race.data.databases import postgres
from race.data.source import Source, compared
from race.settings import SCALE, say, scaled

SMALL_SCHEMA = "small"
SMALL_TABLES = min(500, scaled(500))
SMALL_KEYS = round(1000 * max(1, SCALE))
NUMBERS = scaled(100_000)
A_THIRD = f"FROM lineitem WHERE {lineitem.KEY} <= {lineitem.GREATEST_KEY // 3} ORDER BY l_orderkey, l_linenumber"


def made(table: str, columns: dict[str, str], select: str, primary_key: str = "id") -> Source:
    database = lineitem.in_database(postgres()).database
    if not database.has_table(table):
        say(f"making the table {table}")
        definition = ", ".join(f"{name} {sql_type}" for name, sql_type in columns.items())
        # One transaction, so that the table is whole or absent.
        database.sql(
            f"CREATE TABLE {table} ({definition}); INSERT INTO {table} {select};"
            f"ALTER TABLE {table} ADD PRIMARY KEY ({primary_key})"
        )
        database.sql(f"VACUUM (FREEZE, ANALYZE) {table}")
    return Source(database, table, compared(columns), primary_key.split(",")[0])


def wide() -> Source:
    """200 columns of eight types. One value in twenty is NULL."""
    kinds = [
        ("INTEGER", "{n} % 1000"),
        ("BIGINT", "{n}"),
        ("DECIMAL(12,2)", "{n} % 10000000 / 100.0"),
        ("DOUBLE PRECISION", "{n} / 7::float8"),
        ("VARCHAR(20)", "'code ' || {n} % 500"),
        ("DATE", "DATE '2000-01-01' + ({n} % 9000)::int"),
        # Sqoop keeps only milliseconds.
        ("TIMESTAMP", "TIMESTAMP '2020-01-01' + {n} * INTERVAL '1 millisecond'"),
        ("BOOLEAN", "{n} % 3 = 0"),
    ]
    columns, values = {"id": "BIGINT"}, ["id"]
    for number in range(1, 200):
        columns[f"c{number}"], value = kinds[number % len(kinds)]
        noise = f"(hashint8extended(id, {number}) & 2147483647)"
        values.append(f"CASE WHEN (id + {number}) % 20 > 0 THEN {value.format(n=noise)} END")
    return made("wide", columns, f"SELECT {', '.join(values)} FROM generate_series(1, {scaled(175_000)}) AS id")


def documents() -> Source:
    """Text of 1 to 7 kB, not all of it ASCII, and JSON of about 700 bytes."""

    def prose(seed: int, length: str) -> str:
        start = f"(hashint8extended(id, {seed}) & 1048575)::int"
        return f"convert_from(substr(corpus, {start} + 1, {length}), 'UTF8')"

    # The JSON's keys have one length, so that PostgreSQL's order of them is also the alphabet's.
    select = f"""
        WITH words AS MATERIALIZED (
            SELECT convert_to(string_agg(l_comment, ' ' ORDER BY l_orderkey, l_linenumber), 'UTF8') AS corpus
            FROM lineitem WHERE l_orderkey <= 50000
        )
        SELECT id, {prose(1, "60")},
               {prose(2, "500")} || E'\\n“Größe” – "東京"\\n' || {prose(3, "500 + id % 61 * 100")},
               jsonb_build_object('item', id, 'note', {prose(4, "500")}, 'paid', id % 2 = 0,
                                  'tags', jsonb_build_array({prose(5, "20")}, {prose(6, "20")}, 'naïve'),
                                  'user', jsonb_build_object('name', md5(id::text), 'rank', id % 100))
        FROM words, generate_series(1, {scaled(100_000)}) AS id
    """
    return made("documents", {"id": "BIGINT", "title": "TEXT", "body": "TEXT", "attributes": "JSONB"}, select)


def skewed() -> Source:
    """A third of lineitem, under a key that has 99% of the rows in the lowest thousandth of its span."""
    number = "(l_orderkey * 8 + l_linenumber)"
    key = f"CASE WHEN l_orderkey <= {lineitem.GREATEST_KEY * 33 // 100} THEN {number} ELSE {number} * 1000 END"
    return made("skewed", {"id": "BIGINT"} | lineitem.COLUMNS, f"SELECT {key}, * {A_THIRD}")


def third() -> Source:
    return made("lineitem_third", lineitem.COLUMNS, f"SELECT * {A_THIRD}", "l_orderkey, l_linenumber")


def ten_rows() -> Source:
    select = "SELECT * FROM lineitem ORDER BY l_orderkey, l_linenumber LIMIT 10"
    return made("ten_rows", lineitem.COLUMNS, select, "l_orderkey, l_linenumber")


def numbers() -> Source:
    select = f"SELECT id, md5(id::text) FROM generate_series(1, {NUMBERS}) AS id"
    return made("numbers", {"id": "BIGINT", "digest": "TEXT"}, select)


def tenfold_view() -> Source:
    database = lineitem.in_database(postgres()).database
    database.sql(f"CREATE OR REPLACE VIEW lineitem_x10 AS {' UNION ALL '.join(['SELECT * FROM lineitem'] * 10)}")
    return lineitem.like(database, "lineitem_x10")


def small_tables() -> list[Source]:
    """The first rows of lineitem, about a thousand in each table."""
    whole = lineitem.in_database(postgres())
    if not whole.database.sql(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SMALL_SCHEMA}'"):
        say(f"making {SMALL_TABLES} small tables")
        whole.database.sql(f"""
            CREATE SCHEMA {SMALL_SCHEMA};
            DO $$ BEGIN FOR n IN 1..{SMALL_TABLES} LOOP EXECUTE format(
                'CREATE TABLE %1$s ({lineitem.DEFINITION}, {lineitem.PRIMARY_KEY});
                 INSERT INTO %1$s SELECT * FROM lineitem WHERE l_orderkey > %2$s AND l_orderkey <= %3$s;
                 ANALYZE %1$s', '{SMALL_SCHEMA}.t' || n, (n - 1) * {SMALL_KEYS}, n * {SMALL_KEYS});
            END LOOP; END $$
        """)
    return [Source(whole.database, f"t{n + 1}", whole.columns, None, SMALL_SCHEMA) for n in range(SMALL_TABLES)]

//! Random tables of every type, imported in each format and exported to an empty copy, are equal in the database.

use fastrand::Rng;

use super::harness::*;

const SEEDS: [u64; 2] = [1, 2];
const ROWS: usize = 60;
const IMPORTS: [&str; 6] = [
    "--as-parquetfile",
    "--as-parquetfile --types hive --allow-loss julian_in_hive",
    "--as-avrodatafile",
    "--as-csv",
    r"--escaped-by \\ --null-string <NULL> --null-non-string <NULL>",
    r#"--optionally-enclosed-by '"' --escaped-by \\ --fields-terminated-by \t --null-string <NULL>"#,
];

struct Column {
    sql_type: String,
    /// Makes a SQL literal.
    value: Box<dyn Fn(&mut Rng) -> String>,
}

fn column(sql_type: impl Into<String>, value: impl Fn(&mut Rng) -> String + 'static) -> Column {
    Column { sql_type: sql_type.into(), value: Box::new(value) }
}

fn quoted(value: impl ToString) -> String {
    format!("'{}'", value.to_string().replace('\'', "''"))
}

fn one_of(sql_type: &str, values: &'static [&str]) -> Column {
    column(sql_type, move |rng| quoted(rng.choice(values).unwrap()))
}

fn integer(sql_type: &str, least: i128, greatest: i128) -> Column {
    column(sql_type, move |rng| {
        let any = rng.i128(least..=greatest);
        rng.choice([least, greatest, any, any, (any % 100).max(least)]).unwrap().to_string()
    })
}

fn signed(sql_type: &str, bits: u32) -> Column {
    integer(sql_type, -(1 << (bits - 1)), (1 << (bits - 1)) - 1)
}

fn unsigned(sql_type: &str, bits: u32) -> Column {
    integer(sql_type, 0, (1 << bits) - 1)
}

fn digits(rng: &mut Rng, count: usize) -> String {
    let is_extreme = rng.u8(..5) == 0;
    (0..count).map(|_| if is_extreme { '9' } else { rng.digit(10) }).collect()
}

fn decimal(rng: &mut Rng, precision: usize) -> Column {
    let scale = rng.usize(..=precision.min(30));
    column(format!("decimal({precision},{scale})"), move |rng| {
        let (sign, whole) = (rng.choice(["", "-"]).unwrap(), rng.usize(..=precision - scale));
        format!("{sign}0{}.{}0", digits(rng, whole), digits(rng, scale))
    })
}

fn float(sql_type: &str) -> Column {
    column(sql_type, |rng| {
        let any = Some(f32::from_bits(rng.u32(..))).filter(|value| value.is_finite()).unwrap_or(0.0);
        format!("{:e}", f64::from(rng.choice([any, any, any, 0.1, f32::MAX, f32::MIN_POSITIVE]).unwrap()))
    })
}

fn double(sql_type: &str) -> Column {
    column(sql_type, |rng| {
        let any = Some(f64::from_bits(rng.u64(..))).filter(|value| value.is_finite()).unwrap_or(0.0);
        format!("{:e}", rng.choice([any, any, any, 0.1 + 0.2, f64::MAX, 2e23]).unwrap())
    })
}

/// At most 24 characters, of the kinds that formats and loaders treat specially.
fn text(sql_type: &str) -> Column {
    const PIECES: [&str; 20] = [
        "a", "Z", "0", " ", ",", "\t", "\n", "\r", "\\", "\\N", "\"", "'", "{", "}", "null", "NULL", "\x01", "é", "北",
        "🥄",
    ];
    column(sql_type, |rng| {
        let value: String = (0..rng.usize(..=6)).map(|_| rng.choice(PIECES).unwrap()).collect();
        // The MySQL client would drop the CR of a CRLF in a literal.
        format!("replace({}, 'R', '\r')", quoted(value.replace('\r', "R")))
    })
}

fn bytes(engine: Engine, sql_type: &str) -> Column {
    column(sql_type, move |rng| {
        let byte = |rng: &mut Rng| [0, b'\n', b'\t', b'\\', rng.u8(..), rng.u8(..)][rng.usize(..6)];
        let hex: String = (0..rng.usize(..=8)).map(|_| format!("{:02x}", byte(rng))).collect();
        if engine == Postgres { format!(r"'\x{hex}'") } else { format!("X'{hex}'") }
    })
}

fn day(rng: &mut Rng, first_year: u32, last_year: u32) -> String {
    format!("{:04}-{:02}-{:02}", rng.u32(first_year..=last_year), rng.u8(1..=12), rng.u8(1..=28))
}

/// A fraction never ends in 0, since SQLite keeps the spelling and an export cannot know it.
fn clock(rng: &mut Rng, last_hour: u32, precision: usize) -> String {
    let has_fraction = precision > 0 && rng.bool();
    let fraction =
        if has_fraction { format!(".{}{}", digits(rng, precision - 1), rng.u8(1..=9)) } else { String::new() };
    format!("{:02}:{:02}:{:02}{fraction}", rng.u32(..=last_hour), rng.u8(..60), rng.u8(..60))
}

fn timestamp(sql_type: String, precision: usize, first_year: u32, last_year: u32) -> Column {
    column(sql_type, move |rng| format!("'{} {}'", day(rng, first_year, last_year), clock(rng, 23, precision)))
}

fn array(element: Column) -> Column {
    let sql_type = format!("{}[]", element.sql_type);
    column(sql_type.clone(), move |rng| {
        let items = Vec::from_iter(
            (0..rng.usize(..4)).map(|_| format!("({})::{}", value_or_null(&element, rng), element.sql_type)),
        );
        format!("ARRAY[{}]::{sql_type}", items.join(", "))
    })
}

fn value_or_null(column: &Column, rng: &mut Rng) -> String {
    if rng.u8(..6) == 0 { "NULL".into() } else { (column.value)(rng) }
}

const JSON: [&str; 4] = [r#"{"n": 12345678901234567891, "é": [1.5, null]}"#, "null", r#""a\"b\\c""#, "[]"];
const UUIDS: [&str; 2] = ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"];

fn postgres_scalars(rng: &mut Rng) -> Vec<Column> {
    let (precision, digits) = (rng.usize(..=6), rng.usize(1..=38));
    vec![
        signed("smallint", 16),
        signed("integer", 32),
        signed("bigint", 64),
        one_of("boolean", &["t", "f"]),
        float("real"),
        double("float8"),
        decimal(rng, digits),
        one_of("numeric", &["0", "1.50", "1e-25", "-12345678901234567890123456789012345678901.5", "NaN", "-Infinity"]),
        text("text"),
        text("varchar(24)"),
        bytes(Postgres, "bytea"),
        column("date", |rng| quoted(day(rng, 1, 9999))),
        column(format!("time({precision})"), move |rng| quoted(clock(rng, 23, precision))),
        timestamp(format!("timestamp({precision})"), precision, 1, 9999),
        timestamp("timestamptz".into(), 6, 1, 9999),
        one_of("interval", &["0", "1 year 2 mons 3 days 04:05:06.789", "-1 day +00:00:01", "100000 hours"]),
        one_of("uuid", &UUIDS),
        one_of("jsonb", &JSON),
        one_of("inet", &["192.0.2.1", "192.0.2.1/24", "2001:db8::1"]),
        one_of("tone", &["low", "very high"]),
    ]
}

fn postgres_columns(rng: &mut Rng) -> Vec<Column> {
    let mut columns = postgres_scalars(rng);
    columns.extend(postgres_scalars(rng).into_iter().map(array));
    columns.extend([decimal(rng, 38), decimal(rng, 60), text("char(24)"), text("citext"), unsigned("oid", 32)]);
    columns.extend([
        one_of("float8", &["NaN", "Infinity", "-Infinity", "-0"]),
        one_of("real", &["NaN", "-Infinity", "-0"]),
        one_of("numeric(3,-2)", &["12300", "-100"]),
        one_of("pct", &["12.50", "-0.01"]),
        one_of("timetz", &["01:02:03.5+05:30", "24:00:00-12"]),
        one_of("json", &JSON),
        one_of("jsonpath", &["$.a[*] ? (@ > 2)"]),
        one_of("xml", &["<a b='1'>é</a>"]),
        one_of("money", &["-1234567.89", "0"]),
        one_of("name", &["pg_class"]),
        one_of("\"char\"", &["r"]),
        one_of("cidr", &["192.0.2.0/24"]),
        one_of("macaddr", &["08:00:2b:01:02:03"]),
        one_of("bit(1)", &["0", "1"]),
        one_of("bit(9)", &["000000101"]),
        one_of("varbit", &["0010", "1"]),
        one_of("point", &["(0.1,0.30000000000000004)"]),
        one_of("box", &["((0,0),(1,1))"]),
        one_of("polygon", &["((0,0),(1,1),(2,0))"]),
        one_of("int4range", &["[1,5]", "empty"]),
        one_of("tstzrange", &["[2024-01-01 10:00+02,infinity)"]),
        one_of("int4multirange", &["{[1,3),[7,9)}"]),
        one_of("tsvector", &["fat:2 cat:3A"]),
        one_of("pg_lsn", &["16/B374D848"]),
        one_of("pair", &["(1,\"a b\")", "(,)"]),
        one_of("hstore", &["a=>1, b=>NULL"]),
    ]);
    columns
}

fn mysql_columns(engine: Engine, rng: &mut Rng) -> Vec<Column> {
    let (precision, digits, bits) = (rng.usize(..=6), rng.usize(1..=38), rng.u32(2..64));
    let mut columns = vec![decimal(rng, digits), decimal(rng, 38), decimal(rng, 65), float("float"), double("double")];
    for (name, bits) in [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)] {
        columns.extend([signed(name, bits), unsigned(&format!("{name} unsigned"), bits)]);
    }
    columns.extend([1, bits, 64].map(|bits| unsigned(&format!("bit({bits})"), bits)));
    columns.extend(["char(24)", "varchar(24)", "varchar(24) CHARSET utf16", "tinytext", "longtext"].map(text));
    columns.extend(["binary(8)", "varbinary(8)", "blob"].map(|sql_type| bytes(engine, sql_type)));
    columns.extend([
        signed("tinyint(1)", 8),
        integer("year", 1901, 2155),
        column("date", |rng| quoted(day(rng, 1000, 9999))),
        column(format!("time({precision})"), move |rng| {
            format!("'{}{}'", rng.choice(["", "-"]).unwrap(), clock(rng, 837, precision))
        }),
        timestamp(format!("datetime({precision})"), precision, 1000, 9999),
        timestamp("timestamp(6) NULL".into(), 6, 1971, 2037),
        one_of("varchar(9) CHARSET latin1", &["€Zürich", ""]),
        one_of("enum('low', 'it''s, high', '1')", &["low", "it's, high", "1"]),
        one_of("set('p', 'q', 'r')", &["p,r", "q", ""]),
        one_of("json", &JSON),
        column("geometry", |rng| format!("ST_GeomFromText('LINESTRING(0 0,{} -2.5)')", rng.i16(..))),
        column("point", |rng| format!("ST_GeomFromText('POINT(1.5 {})')", rng.i16(..))),
    ]);
    if engine == MariaDb {
        columns.extend([one_of("uuid", &UUIDS), one_of("inet4", &["192.0.2.1"]), one_of("inet6", &["2001:db8::1"])]);
    }
    columns
}

fn sqlite_columns(rng: &mut Rng) -> Vec<Column> {
    vec![
        signed("integer", 64),
        signed("tinyint", 64),
        unsigned("boolean", 1),
        double("real"),
        decimal(rng, 9),
        signed("decimal(19,0)", 64),
        text("text"),
        text("varchar(3)"),
        text(""),
        bytes(Sqlite, "blob"),
        column("date", |rng| quoted(day(rng, 1, 9999))),
        timestamp("datetime".into(), 6, 1, 9999),
    ]
}

fn random_table(engine: Engine, seed: u64) -> (Database, Vec<Column>) {
    let rng = &mut Rng::with_seed(seed);
    let (setup, mut columns) = match engine {
        Postgres => (
            "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE TYPE tone AS ENUM ('low', 'very high');
             CREATE TYPE pair AS (a int, b text); CREATE DOMAIN pct AS numeric(5,2);",
            postgres_columns(rng),
        ),
        MariaDb | MySql => ("SET sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES';", mysql_columns(engine, rng)),
        Sqlite => ("", sqlite_columns(rng)),
    };
    rng.shuffle(&mut columns);
    let list: String =
        columns.iter().enumerate().map(|(index, column)| format!(", c{index} {}", column.sql_type)).collect();
    let mut sql =
        format!("{setup} CREATE TABLE source (id int PRIMARY KEY{list}); CREATE TABLE t (id int PRIMARY KEY{list});");
    for id in 1..=ROWS {
        let values = Vec::from_iter(columns.iter().map(|column| value_or_null(column, rng)));
        sql += &format!("INSERT INTO source VALUES ({id}, {});\n", values.join(", "));
    }
    (Database::new(engine, &sql), columns)
}

/// A spelling of a column that tells any two values apart and holds no tab or newline.
fn exactly(engine: Engine, name: &str, sql_type: &str) -> String {
    match engine {
        Postgres => format!("to_json({name}::text)"),
        MariaDb | MySql if sql_type == "float" => format!("CAST({name} AS DOUBLE)"),
        MariaDb | MySql if matches!(sql_type, "geometry" | "point") => format!("hex({name})"),
        MariaDb | MySql => format!("hex(CAST({name} AS BINARY))"),
        Sqlite => format!("quote({name})"),
    }
}

fn assert_random_tables_come_back(engine: Engine) {
    let mut faults = Vec::new();
    for seed in SEEDS {
        let (db, columns) = random_table(engine, seed);
        let spelled =
            columns.iter().enumerate().map(|(index, column)| exactly(engine, &format!("c{index}"), &column.sql_type));
        let list = Vec::from_iter(spelled).join(", ");
        let rows = |table: &str| db.rows(&format!("SELECT {list} FROM {table} ORDER BY id"));
        let expected = rows("source");
        for (turn, flags) in IMPORTS.into_iter().enumerate() {
            let dir = db.imported(&format!("--table source {flags}"));
            // Updates bind their values through other statements than inserts do.
            let update = if turn % 2 == 0 { UPSERT } else { "--update-key id" };
            for &mode in routes(engine).iter().chain([&update]) {
                let keys = if mode == update { "; INSERT INTO t (id) SELECT id FROM source" } else { "" };
                db.execute(&format!("DELETE FROM t{keys}"));
                db.export(&dir, mode).loads(ROWS);
                let found = rows("t");
                assert_eq!(found.len(), ROWS);
                for (index, Column { sql_type, .. }) in columns.iter().enumerate() {
                    let mut pairs = expected.iter().zip(&found).map(|(old, new)| (&old[index], &new[index]));
                    if let Some((old, new)) = pairs.find(|(old, new)| old != new) {
                        faults.push(format!("seed {seed}, {flags}, {mode}: {sql_type} {old} came back as {new}"));
                    }
                }
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn random_tables_come_back_equal_on_postgresql() {
    assert_random_tables_come_back(Postgres);
}

#[test]
fn random_tables_come_back_equal_on_mariadb() {
    assert_random_tables_come_back(MariaDb);
}

#[test]
fn random_tables_come_back_equal_on_mysql() {
    assert_random_tables_come_back(MySql);
}

#[test]
fn random_tables_come_back_equal_on_sqlite() {
    assert_random_tables_come_back(Sqlite);
}

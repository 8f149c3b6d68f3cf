//! A seeded property test: whatever the key, its collation, the zone and the strategy are, splits hold each row once.
//!
//! `SPLIT_SEEDS=FIRST..END` chooses the seeds. Each makes a table, and imports it by several of its keys.

use fastrand::Rng;

use crate::support::*;

const IMPORTS_PER_SEED: usize = 14;
const ZONES: [&str; 5] = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"];
const ALLOW_TEXT: &str = "-D org.apache.sqoop.splitter.allow_text_splitter=true";

struct Kind {
    sql_type: String,
    /// Literals that are often among the values.
    edges: &'static [&'static str],
    draw: fn(&mut Rng) -> String,
    /// The server has MIN and MAX for it, which agree with its comparison.
    has_bounds: bool,
}

fn kind(sql_type: &str, edges: &'static [&'static str], draw: fn(&mut Rng) -> String) -> Kind {
    Kind { sql_type: sql_type.into(), edges, draw, has_bounds: true }
}

fn unbounded(kind: Kind) -> Kind {
    Kind { has_bounds: false, ..kind }
}

fn quoted(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

fn word_of(random: &mut Rng, letters: &str) -> String {
    let letters = Vec::from_iter(letters.chars());
    quoted(String::from_iter((0..random.usize(0..5)).map(|_| letters[random.usize(..letters.len())])))
}

fn word(random: &mut Rng) -> String {
    word_of(random, "aAbBchCHzZéÉß019_' \t\\🙂")
}

fn latin_word(random: &mut Rng) -> String {
    word_of(random, "aAeEäÄößsz019_' \t\\")
}

fn tenths(random: &mut Rng) -> String {
    format!("{}.{}", random.i8(-3..4), random.u8(..10))
}

fn fraction(random: &mut Rng) -> String {
    quoted((random.f64() - 0.5) * 10_f64.powi(random.i32(-3..9)))
}

fn date(random: &mut Rng) -> String {
    quoted(format!("{}-02-1{}", random.u16(1960..2030), random.u8(..10)))
}

/// In UTC, within hours of when the clocks of one of the [`ZONES`] change.
fn near_clock_change(random: &mut Rng) -> String {
    let (day, hour) = [("10-27", 0), ("10-27", 0), ("03-31", 0), ("11-03", 5), ("04-06", 14)][random.usize(..5)];
    quoted(format!("2024-{day} {:02}:{:02}:00.{}", hour + random.u8(..2), random.u8(..60), random.u8(..3)))
}

fn in_repeated_hour(random: &mut Rng) -> String {
    quoted(format!("2024-10-27 0{}:{:02}:00", random.u8(..2), random.u8(..60)))
}

fn uuid(random: &mut Rng) -> String {
    let (a, b, c) = (random.u32(..), random.u16(..), random.u64(..1 << 48));
    quoted(format!("{a:08x}-{b:04x}-{}123-a456-{c:012x}", [1, 4, 7][random.usize(..3)]))
}

fn label(random: &mut Rng) -> String {
    quoted(["z", "m", "a", "q"][random.usize(..4)])
}

fn kinds(engine: Engine) -> Vec<Kind> {
    let mut kinds = vec![
        kind("smallint", &["-32768", "32767"], |random| random.i32(-12..120).to_string()),
        kind("bigint", &["-9223372036854775807 - 1", "9223372036854775807"], |random| random.i64(..).to_string()),
        kind("decimal(4,1)", &[], tenths),
        kind("decimal(38,20)", &["0.00000000000000000001", "99999999999999999.9"], fraction),
        kind("double precision", &["-1.7e308", "1.7e308", "1e-300"], fraction),
        kind("date", &["'1000-01-01'", "'9999-12-31'"], date),
        kind("time", &["'00:00:00'"], |random| quoted(format!("{}:30:0{}", random.u8(..24), random.u8(..9)))),
        kind("char(6)", &[], word),
    ];
    if engine == Postgres {
        kinds.extend([
            kind("real", &["'NaN'", "'Infinity'", "'-Infinity'", "'-0'"], tenths),
            kind("real", &[], fraction),
            kind("numeric", &["'NaN'", "'Infinity'", "1e50", "1e-50"], fraction),
            kind("timestamp", &["'infinity'", "'0044-03-15 BC'"], near_clock_change),
            kind("timestamptz", &["'-infinity'"], near_clock_change),
            kind("timestamptz", &[], in_repeated_hour),
            kind("interval", &["'1 month'", "'30 days'"], |random| quoted(format!("{} hours", random.i16(..)))),
            kind("money", &[], tenths),
            kind("text COLLATE \"und-x-icu\"", &[], word),
            kind("text COLLATE \"C\"", &[], word),
            kind("text COLLATE caseless", &[], word),
            kind("aside.citext", &[], word),
            kind("label", &[], label),
            kind("int[]", &["'{}'", "'{NULL}'"], |random| quoted(format!("{{{},1}}", random.i8(..)))),
            unbounded(kind("uuid", &[], uuid)),
            unbounded(kind("boolean", &[], |random| random.bool().to_string())),
            unbounded(kind("bytea", &["''"], |random| quoted(format!("\\x{:04x}", random.u16(..))))),
            unbounded(kind("bit(4)", &[], |random| format!("B'{:04b}'", random.u8(..16)))),
        ]);
        return kinds;
    }
    let bytes: fn(&mut Rng) -> String = |random| format!("X'{:04x}'", random.u16(..) & 0xe0a1);
    kinds.extend([
        kind("float", &[], tenths),
        kind("float", &["3e38", "1e-38"], fraction),
        kind("float(7,2)", &[], tenths),
        kind("double(9,3)", &[], tenths),
        kind("tinyint unsigned", &["0", "255"], |random| random.u8(..).to_string()),
        kind("int(5) zerofill", &["4294967295"], |random| random.u8(..).to_string()),
        kind("bigint unsigned", &["0", "18446744073709551615"], |random| random.u64(..).to_string()),
        kind("bit(1)", &[], |random| random.u8(..2).to_string()),
        kind("bit(8)", &["48", "57"], |random| random.u8(..).to_string()),
        kind("bit(64)", &["18446744073709551615"], |random| random.u64(..).to_string()),
        kind("year", &["0"], |random| random.u16(1901..2156).to_string()),
        kind("date", &["'0000-00-00'"], date),
        unbounded(kind("date", &["'2000-00-00'", "'1990-05-00'", "'0000-00-00'"], date)),
        kind("datetime(1)", &["'0000-00-00'"], near_clock_change),
        kind("timestamp(1) NULL", &["'0000-00-00'"], near_clock_change),
        kind("timestamp NULL", &[], in_repeated_hour),
        kind("time(1)", &["'-838:59:59'"], |random| quoted(format!("{}:00:00.5", random.i8(..)))),
        kind("binary(3)", &["''"], bytes),
        kind("varbinary(3)", &["''", "X'00'"], bytes),
        kind("varchar(9) COLLATE utf8mb4_bin", &[], word),
        kind("varchar(9) COLLATE utf8mb4_czech_ci", &[], word),
        kind("varchar(9) CHARACTER SET utf16", &[], word),
        kind("varchar(9) COLLATE latin1_german2_ci", &[], latin_word),
        kind("enum('z', 'm', 'a', 'q')", &[], label),
        kind("enum('a', 'z', 'q', 'm')", &[], label),
        kind("enum('30', '2', '1')", &[], |random| random.u8(1..4).to_string()),
        kind("set('z', 'm', 'a')", &[], |random| random.u8(..8).to_string()),
    ]);
    kinds.extend((engine == MariaDb).then(|| kind("uuid", &[], uuid)));
    kinds
}

/// Makes the table `t`, with a key `k0` and so on of each kind, and returns its number of rows.
fn fill(db: &Database, kinds: &[Kind], random: &mut Rng) -> usize {
    let rows = random.usize(4..400);
    let columns = kinds.iter().enumerate().map(|(n, kind)| format!(", k{n} {}", kind.sql_type));
    let mut sql = String::from(if db.engine == Postgres { "" } else { "SET sql_mode = 'NO_BACKSLASH_ESCAPES';" });
    sql += &format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY{});", String::from_iter(columns));
    let mut pool = |kind: &Kind| {
        let mut values = Vec::from_iter((0..random.usize(1..40)).map(|_| (kind.draw)(random)));
        let edges = kind.edges.iter().chain(&["NULL"]).filter(|_| random.bool());
        values.extend(edges.flat_map(|edge| vec![edge.to_string(); 3]));
        values
    };
    let pools = Vec::from_iter(kinds.iter().map(&mut pool));
    let row = |id| {
        let keys = pools.iter().map(|pool| pool[random.usize(..pool.len())].as_str());
        format!("({id}, {})", Vec::from_iter(keys).join(", "))
    };
    sql += &format!("INSERT INTO t VALUES {};", Vec::from_iter((1..=rows).map(row)).join(", "));
    for n in (0..kinds.len()).filter(|_| random.u8(..4) > 0) {
        sql += &format!("CREATE INDEX t_k{n} ON t (k{n});");
    }
    db.execute(&sql);
    rows
}

/// An import by the key `k`, as a column, in an expression or under a cast.
fn import(db: &Database, k: &str, kind: &Kind, random: &mut Rng) -> Command {
    let as_text = format!("CAST({k} AS {})", if db.engine == Postgres { "text" } else { "char" });
    let is_binary = kind.sql_type.contains("binary") || kind.sql_type.starts_with("bit");
    let table = |key: &str| db.import("--table t --columns id").with("--split-by", key);
    let query = |list: &str, key: &str| {
        let sql = format!("SELECT id, {list} FROM t WHERE $CONDITIONS");
        db.import("--transform 'SELECT id FROM source'").with("--query", &sql).with("--split-by", key)
    };
    let bounds = format!("SELECT MIN({k}), MAX({k}) FROM t");
    match random.u8(..9) {
        0 => table(&format!("COALESCE({k}, {k})")),
        1 if !is_binary => table(&as_text),
        // Its cuts are sorted as text, and compared as the column.
        2 | 3 if !is_binary => query(&format!("{as_text} AS {k}"), k),
        4 => query(k, &format!("t.{k}")),
        5 | 6 if kind.has_bounds => table(k).with("--boundary-query", &bounds),
        _ => table(k),
    }
}

fn assert_splits_hold_each_row_once(engine: Engine) {
    let setup =
        "CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside; CREATE TYPE label AS ENUM ('z', 'm', 'a', 'q');
                 CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level1', deterministic = false)";
    let db = Database::new(engine, if engine == Postgres { setup } else { "" });
    let seeds = std::env::var("SPLIT_SEEDS").unwrap_or("0..2".into());
    let (first, end) = seeds.split_once("..").expect("SPLIT_SEEDS is not FIRST..END");
    let (mut imports, mut split) = (0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let random = &mut Rng::with_seed(seed);
        let mut kinds = kinds(engine);
        random.shuffle(&mut kinds);
        kinds.truncate(IMPORTS_PER_SEED);
        let rows = fill(&db, &kinds, random);
        for (n, kind) in kinds.iter().enumerate() {
            println!("seed {seed}: k{n} is {}", kind.sql_type);
            let import = import(&db, &format!("k{n}"), kind, random).generic(ALLOW_TEXT).format(Text);
            let import = import.with("-m", &random.u8(2..=9).to_string());
            let zone = ZONES[random.usize(..ZONES.len())];
            let run = match random.u8(..3) {
                0 => import.like_sqoop().env("TZ", zone),
                1 => import.flags("--split-strategy even").with("--time-zone", zone),
                _ => import.with("--time-zone", zone),
            }
            .succeeds();
            assert_each_once(&run.table(), rows);
            imports += 1;
            split += usize::from(run.figure("splits") > 1);
        }
    }
    assert!(split * 4 > imports * 3, "only {split} of {imports} imports were split");
}

#[test]
fn splits_hold_each_row_once_on_postgres() {
    assert_splits_hold_each_row_once(Postgres);
}

#[test]
fn splits_hold_each_row_once_on_mariadb() {
    assert_splits_hold_each_row_once(MariaDb);
}

#[test]
fn splits_hold_each_row_once_on_mysql() {
    assert_splits_hold_each_row_once(MySql);
}

//! Every type of every writer into every database: what is stored is what the writer reads back.
//!
//! `writers.py` writes the files, and `compare.py` judges what the databases' own clients print.

use serde_json::{Map, Value, json};

use super::run_python;
use crate::sink::export::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Table {
    Declared,
    Created,
}

/// The only columns that may be refused. In a declared table they must be.
fn is_refused(column: &str, engine: Engine, table: Table) -> bool {
    match column {
        // They are finer than a microsecond. SQLite keeps a duration as text.
        "fine_wall" => true,
        "fine_span" => engine != Sqlite,
        // Parquet's VARIANT is not read.
        "variant" => true,
        // MySQL has no infinity, its `time` ends at 838 hours, and its `json` keeps fractions as doubles.
        "non_finite" | "long_span" => MYSQL_FAMILY.contains(&engine),
        "wide_inside" => engine == MySql && table == Table::Declared,
        _ => false,
    }
}

/// `kind` is mostly the name of a Python type.
fn sql_type(kind: &str, engine: Engine) -> &'static str {
    let [postgres, mariadb, mysql, sqlite] = match kind {
        "bool" => ["boolean"; 4],
        "int" => ["bigint"; 4],
        "single" => ["real", "float", "float", "real"],
        "float" => ["double precision"; 4],
        "Decimal" => ["numeric", "decimal(65,20)", "decimal(65,20)", "text"],
        "str" => ["text"; 4],
        "bytes" => ["bytea", "blob", "blob", "blob"],
        "UUID" => ["uuid", "uuid", "char(36)", "uuid"],
        "date" => ["date"; 4],
        "time" => ["time", "time(6)", "time(6)", "time"],
        "timedelta" => ["interval", "time(6)", "time(6)", "interval"],
        "Interval" => ["interval", "text", "text", "interval"],
        "datetime" => ["timestamp", "datetime(6)", "datetime(6)", "datetime"],
        "instant" => ["timestamptz", "datetime(6)", "datetime(6)", "datetime"],
        "json" => ["jsonb", "json", "json", "json"],
        other => panic!("no column is known for {other}"),
    };
    match engine {
        Postgres => postgres,
        MariaDb => mariadb,
        MySql => mysql,
        Sqlite => sqlite,
    }
}

/// What to select so that the client prints all of a value.
fn printed(name: &str, kind: &str, engine: Engine) -> String {
    match (kind, engine) {
        ("bytes", Postgres) => format!("encode({name}, 'hex')"),
        ("bytes", _) => format!("CASE WHEN {name} IS NOT NULL THEN hex({name}) END"),
        ("json", Postgres) => format!("to_json({name})"),
        ("single", MariaDb | MySql) => format!("CAST({name} AS DOUBLE)"),
        _ => name.to_owned(),
    }
}

/// Exports one file, and returns the table's values by column.
fn export(db: &Database, dir: &Directory, case: &Value, table: Table) -> Map<String, Value> {
    let (engine, path, zone) = (db.engine, case["path"].as_str().unwrap(), case["zone"].as_str().unwrap());
    let quote = |name: &str| if engine == Postgres { format!("\"{name}\"") } else { format!("`{name}`") };
    let all = case["columns"].as_object().unwrap().iter().map(|(name, kind)| (name.as_str(), kind.as_str().unwrap()));
    let all = Vec::from_iter(all);
    let mut export = db.export(dir, &format!("--export-dir {path} --time-zone {zone} -m 1"));
    db.execute("DROP TABLE IF EXISTS t");
    if table == Table::Declared {
        let columns = all.iter().map(|(name, kind)| format!("{} {}", quote(name), sql_type(kind, engine)));
        db.execute(&format!("CREATE TABLE t ({})", Vec::from_iter(columns).join(", ")));
    } else {
        export = export.flags("--create-table").flags(routes(engine).last().unwrap());
    }
    let (refused, kept): (Vec<_>, Vec<_>) = all.into_iter().partition(|(name, _)| is_refused(name, engine, table));
    for (name, _) in refused.iter().filter(|_| zone == "UTC" && table == Table::Declared) {
        export.clone().with("--columns", &format!("id,{name}")).stops(&[&format!("`{name}`")]);
    }
    export.with("--columns", &Vec::from_iter(kept.iter().map(|(name, _)| *name)).join(",")).loads(7);

    let style = if engine == Postgres { "SET IntervalStyle = iso_8601;" } else { "" };
    let list = Vec::from_iter(kept.iter().map(|(name, kind)| printed(&quote(name), kind, engine))).join(", ");
    let rows = db.rows(&format!("{style} SELECT {list} FROM t ORDER BY id"));
    let values =
        |index: usize| Value::from_iter(rows.iter().map(|row| (row[index] != NULL).then(|| row[index].clone())));
    kept.iter().enumerate().map(|(index, (name, _))| (name.to_string(), values(index))).collect()
}

#[test]
fn what_each_writer_reads_back_is_what_each_database_stores() {
    let dir = Directory::new();
    run_python(&dir, "writers.py", &[]);
    let cases = dir.json("cases.json");
    let on_engine = |engine: Engine| {
        let db = Database::new(engine, "SELECT 1");
        let mut stored = Vec::new();
        for case in cases.as_array().unwrap() {
            for table in [Table::Declared, Table::Created] {
                let label = format!("{} into {engine:?}, {table:?}", case["path"]);
                let columns = export(&db, &dir, case, table);
                stored.push(json!({"label": label, "path": case["path"], "zone": case["zone"], "columns": columns}));
            }
        }
        stored
    };
    let stored = std::thread::scope(|scope| {
        ENGINES.map(|engine| scope.spawn(move || on_engine(engine))).map(|thread| thread.join().unwrap()).concat()
    });
    assert_eq!(stored.len(), 6 * 2 * 2 * ENGINES.len());
    dir.write("stored.json", Value::from(stored).to_string());
    let differences = run_python(&dir, "compare.py", &[]);
    assert!(differences.is_empty(), "{differences}");
}

//! Random histories, after which the target must equal the table: of writers and killed runs, and of changes to the
//! table and the command. `SQARROW_TEST_SEED` picks another, and `SQARROW_TEST_ROUNDS` makes the second kind longer.

use std::collections::BTreeSet;

use super::*;

const ROUNDS: usize = 10;

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Writer {
    session: Session,
    /// The rows that its open transaction has locked. Others keep away from them, so that no statement blocks.
    locked: BTreeSet<usize>,
}

struct History {
    random: fastrand::Rng,
    writers: Vec<Writer>,
    last_id: usize,
    /// An append cannot follow updates and deletes.
    only_inserts: bool,
    now: &'static str,
}

impl History {
    fn new(db: &Login, only_inserts: bool) -> Self {
        let seed = variable("SQARROW_TEST_SEED", 6);
        let writer = |_| {
            let mut session = db.session();
            if db.engine != Postgres {
                // Otherwise a statement that finds no row locks a gap.
                session.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
            }
            Writer { session, locked: BTreeSet::new() }
        };
        let now = if db.engine == Postgres { "now()" } else { "now(6)" };
        Self {
            random: fastrand::Rng::with_seed(seed),
            writers: (0..3).map(writer).collect(),
            last_id: 0,
            only_inserts,
            now,
        }
    }

    fn step(&mut self) {
        let (index, v, now) = (self.random.usize(..self.writers.len()), self.random.u32(..), self.now);
        let old = self.random.usize(..=self.last_id);
        let is_free = !self.only_inserts && self.writers.iter().all(|writer| !writer.locked.contains(&old));
        let (id, change) = match self.random.u8(..6) {
            0 if is_free => (old, format!("DELETE FROM t WHERE id = {old}")),
            1..=3 if is_free => (old, format!("UPDATE t SET v = '{v}', changed = {now} WHERE id = {old}")),
            _ => {
                self.last_id += 1;
                (self.last_id, format!("INSERT INTO t VALUES ({}, '{v}', {now})", self.last_id))
            }
        };
        // The first writer commits at once. The others may stay open over several runs.
        let end = match (index, self.random.u8(..12)) {
            (0, _) | (_, 0..=1) => "; COMMIT",
            (_, 2) => "; ROLLBACK",
            _ => "",
        };
        let writer = &mut self.writers[index];
        let sql = format!("{}{change}{end}", if writer.locked.is_empty() { "BEGIN; " } else { "" });
        println!("writer {index}: {sql}");
        writer.session.execute(&sql);
        writer.locked.insert(id);
        if !end.is_empty() {
            writer.locked.clear();
        }
    }

    fn finish(&mut self) {
        for writer in self.writers.iter_mut().filter(|writer| !writer.locked.is_empty()) {
            writer.session.execute("COMMIT");
        }
    }
}

/// Writes to `db` and imports from `source`, which sees the changes once `catch_up` is called.
fn assert_target_ends_equal(db: &Login, source: &Login, flags: &str, format: Format, catch_up: impl Fn()) {
    let (dir, mut history) = (Directory::new(), History::new(db, flags == APPEND));
    let import = source.import(flags).flags("--split-strategy even -m 3").format(format).within(&dir);
    for _ in 0..ROUNDS {
        for _ in 0..12 {
            history.step();
            if history.random.u8(..12) == 0 {
                catch_up();
            }
        }
        match history.random.choice(["", "", "", "lock", "part-", "intent"]).unwrap() {
            "" => drop(import.clone().succeeds()),
            sign => kill_at(sign, &import, &dir),
        }
    }
    history.finish();
    catch_up();
    import.clone().succeeds();
    let run = import.takes(0);
    assert!(run.table().rows.len() > ROUNDS);
    assert_mirrors(db, &run);
    source.command("verify {connect} --table t --target-dir out").within(&dir).succeeds();
}

fn on_primary(engine: Engine, flags: &str, format: Format) {
    let db = Database::new(engine, &create_table(engine));
    assert_target_ends_equal(&db, &db, flags, format, || ());
}

#[test]
fn appends_end_equal_to_a_postgres_table() {
    on_primary(Postgres, APPEND, Avro);
}

#[test]
fn appends_end_equal_to_a_mysql_table() {
    on_primary(MySql, APPEND, Text);
}

#[test]
fn merges_end_equal_to_a_postgres_table() {
    on_primary(Postgres, &format!("{MERGE} --detect-deletes"), Parquet);
}

#[test]
fn merges_end_equal_to_a_mysql_table() {
    on_primary(MySql, &format!("{MERGE} --detect-deletes"), Avro);
}

#[test]
fn appends_and_merges_from_a_delayed_standby_end_equal_to_the_primarys_table() {
    for flags in [APPEND, &format!("{MERGE} --detect-deletes")] {
        let pair = Lagging::new(&create_table(Postgres));
        assert_target_ends_equal(&pair.primary, &pair.standby, flags, Parquet, || pair.catch_up());
    }
}

/// A table and a command that both change. No two rows ever have the same `v`.
struct Upheaval {
    random: fastrand::Rng,
    db: Database,
    mode: &'static str,
    /// The command's other flags.
    flags: &'static str,
    last_id: usize,
    /// It gives each row its `v`, and its time in minutes.
    ticks: usize,
    columns: Vec<String>,
}

impl Upheaval {
    const COMMANDS: [&str; 5] = [
        "",
        "--columns id,v",
        "--where 'id % 5 <> 0'",
        "--map-column-java id=String",
        "--transform 'SELECT * REPLACE (md5(v) AS v) FROM source'",
    ];

    fn time(&mut self) -> String {
        self.ticks += 1;
        let (hours, minutes) = (self.ticks / 60, self.ticks % 60);
        format!("'{}-01-01 {:02}:{minutes:02}:00'", 2001 + hours / 24, hours % 24)
    }

    fn insert(&mut self, changed: Option<&str>) -> String {
        let now = self.time();
        self.last_id += 1;
        let (id, v) = (self.last_id, self.ticks);
        format!("INSERT INTO t (id, v, changed) VALUES ({id}, 'v{v}', {})", changed.unwrap_or(&now))
    }

    /// A change that no run may refuse.
    fn ordinary(&mut self) -> String {
        let (now, id) = (self.time(), self.random.usize(..=self.last_id));
        match self.random.u8(..8) {
            0 | 1 => self.insert(Some("NULL")),
            2 => self.insert(Some("'2999-01-01 00:00:00'")),
            3 if self.mode != APPEND => {
                format!("UPDATE t SET changed = {now} WHERE id >= {id} AND (changed IS NULL OR changed > '2998-01-01')")
            }
            4 if self.mode == MERGE => format!("UPDATE t SET v = 'v{}', changed = {now} WHERE id = {id}", self.ticks),
            5 if self.mode == MERGE => format!("UPDATE t SET changed = NULL WHERE id = {id}"),
            _ => self.insert(None),
        }
    }

    /// A change after which a run may ask for a full refresh.
    fn disturbance(&mut self, kind: usize) -> String {
        let name = format!("c{}", self.ticks);
        match (kind, self.columns.last().cloned()) {
            (0, _) => {
                self.flags = self.random.choice(Self::COMMANDS).unwrap();
                "SELECT 1".to_owned()
            }
            (1, _) => self.insert(Some("'1999-01-01 00:00:00'")),
            (2 | 3, _) => {
                self.last_id = 0;
                let mut statements = vec![match (kind, self.db.engine) {
                    (2, Sqlite) => "DELETE FROM t".to_owned(),
                    (2, _) => "TRUNCATE TABLE t".to_owned(),
                    (_, engine) => {
                        self.columns.clear();
                        format!("DROP TABLE t; {}", create_table(engine))
                    }
                }];
                statements.extend((0..self.random.usize(..30)).map(|_| self.insert(None)));
                statements.join("; ")
            }
            (4, Some(old)) => {
                self.columns.pop();
                format!("ALTER TABLE t DROP COLUMN {old}")
            }
            (5, Some(old)) => {
                *self.columns.last_mut().unwrap() = name.clone();
                format!("ALTER TABLE t RENAME COLUMN {old} TO {name}")
            }
            _ => {
                self.columns.push(name.clone());
                format!("ALTER TABLE t ADD COLUMN {name} int{}", if kind == 6 { "" } else { " DEFAULT 7" })
            }
        }
    }
}

fn assert_each_success_equals_a_full_import(engine: Engine, mode: &'static str, format: Format) {
    let (random, dir) = (fastrand::Rng::with_seed(variable("SQARROW_TEST_SEED", 6)), Directory::new());
    let db = Database::new(engine, &create_table(engine));
    let mut world = Upheaval { random, db, mode, flags: "", last_id: 0, ticks: 0, columns: Vec::new() };
    let mut kinds = Vec::new();
    for round in 0..variable("SQARROW_TEST_ROUNDS", 17) {
        let mut statements = Vec::from_iter((0..4).map(|_| world.ordinary()));
        if kinds.is_empty() {
            kinds.extend(0..8);
            world.random.shuffle(&mut kinds);
        }
        let disturbance = if round % 2 == 1 { kinds.pop() } else { None };
        statements.extend(disturbance.map(|kind| world.disturbance(kind)));
        println!("{}", statements.join(";\n"));
        world.db.execute(&statements.join("; "));

        let deletes = if mode == MERGE { "--detect-deletes" } else { "" };
        let import = world.db.import(mode).flags(deletes).flags(world.flags).format(format).within(&dir);
        let before = dir.contents();
        let mut run = import.clone().run();
        if run.status != Some(0) {
            assert!(disturbance.is_some(), "an ordinary change was refused");
            run.assert_failed(&["--full-refresh"]);
            dir.assert_unchanged(&before);
            run = import.flags("--full-refresh").succeeds();
        }
        let (found, full) =
            (run.table(), world.db.import("--table t").flags(world.flags).format(format).succeeds().table());
        assert_eq!((&found.names, &found.types), (&full.names, &full.types));
        // An append keeps the rows that the source has lost.
        let is_in_source = |row: &&Vec<String>| mode == MERGE || full.column(1).contains(&row[1].as_str());
        assert_eq!(sorted(found.rows.iter().filter(is_in_source).map(|row| row.join("|"))), full.lines());
    }
}

#[test]
fn an_append_by_id_equals_a_full_import_whatever_changes() {
    assert_each_success_equals_a_full_import(Postgres, APPEND, Parquet);
}

#[test]
fn an_append_by_time_equals_a_full_import_whatever_changes() {
    assert_each_success_equals_a_full_import(Sqlite, BY_TIME, Avro);
    assert_each_success_equals_a_full_import(MySql, BY_TIME, Text);
}

#[test]
fn a_merge_equals_a_full_import_whatever_changes() {
    assert_each_success_equals_a_full_import(Postgres, MERGE, Avro);
    assert_each_success_equals_a_full_import(MariaDb, MERGE, Parquet);
}

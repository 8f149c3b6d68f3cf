//! Random writers and killed runs, after which the target must equal the table.
//! `SQARROW_TEST_SEED` picks another history.

use std::collections::BTreeSet;

use super::*;

const ROUNDS: usize = 10;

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
        let seed = std::env::var("SQARROW_TEST_SEED").map_or(6, |seed| seed.parse().unwrap());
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

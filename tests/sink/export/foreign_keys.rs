//! A foreign key to the same table.

use super::harness::*;

const ROWS: usize = 1500;
const LENIENT: &str = "--max-errors 9 --reject-dir rejects";

fn on_each_tree(test: impl Fn(&Database) + Sync) {
    let trees =
        [(Postgres, ""), (Postgres, "DEFERRABLE"), (Postgres, "INITIALLY DEFERRED"), (MariaDb, ""), (MySql, "")];
    side_by_side(trees, |(engine, option)| {
        let key = format!("FOREIGN KEY (parent) REFERENCES t (id) {option}");
        test(&Database::new(engine, &format!("CREATE TABLE t (id int PRIMARY KEY, parent int, {key})")));
    });
}

/// Each node's parent has half its id.
fn nodes(ids: impl IntoIterator<Item = usize>) -> String {
    ids.into_iter().map(|id| if id == 1 { "1,null\n".into() } else { format!("{id},{}\n", id / 2) }).collect()
}

#[track_caller]
fn assert_whole_tree_and_empty_it(db: &Login) {
    assert_eq!((db.count("t"), db.count("t WHERE parent = floor(id / 2)")), (ROWS, ROWS - 1));
    db.execute("TRUNCATE t");
}

#[test]
fn a_tree_loads_in_any_order_of_records() {
    let mut shuffled = Vec::from_iter(1..=ROWS);
    fastrand::Rng::with_seed(18).shuffle(&mut shuffled);
    let orders = [Vec::from_iter(1..=ROWS), Vec::from_iter((1..=ROWS).rev()), shuffled];
    on_each_tree(|db| {
        for order in &orders {
            let dir = input(nodes(order[..500].iter().copied()));
            dir.write("in/rest", nodes(order[500..].iter().copied()));
            for flags in ["-m 4", "--atomic --no-direct", LENIENT] {
                assert_eq!(db.export(&dir, flags).loads(ROWS).figure("rejected"), 0);
                assert_whole_tree_and_empty_it(db);
            }
        }
    });
}

#[test]
fn parents_first_load_also_where_rows_are_committed_as_they_go() {
    on_each_tree(|db| {
        db.export(&input(nodes(1..=ROWS)), "-m 4 --commit-every 100").flags(SPREAD).loads(ROWS);
        assert_whole_tree_and_empty_it(db);
    });
}

#[test]
fn a_tree_is_replaced_or_upserted_with_children_first() {
    let dir = input(nodes((1..=ROWS).rev()));
    on_each_tree(|db| {
        for flags in ["--replace", UPSERT] {
            db.execute("INSERT INTO t VALUES (2, NULL), (1, 2), (7, 1)");
            db.export(&dir, flags).loads(ROWS);
            assert_whole_tree_and_empty_it(db);
        }
    });
}

#[test]
fn rows_that_refer_to_each_other_load() {
    on_each_tree(|db| {
        db.export(&input("1,2\n2,1\n3,3\n"), "").loads(3);
        assert_eq!(db.stored(), ["1|2", "2|1", "3|3"]);
    });
}

#[test]
fn only_a_true_orphan_is_a_bad_record() {
    on_each_tree(|db| {
        let dir = input(nodes((701..=ROWS).rev()) + "9000,9999\n" + &nodes((1..=700).rev()));
        for flags in ["", "--atomic"] {
            db.export(&dir, flags).stops_at_data(&["part:801"]);
            assert_eq!(db.count("t"), 0);
        }
        db.export(&dir, LENIENT).loads(ROWS);
        assert_eq!(rejected_lines(&dir), [801]);
        assert_whole_tree_and_empty_it(db);
    });
}

#[test]
fn the_child_of_a_record_that_is_set_aside_is_set_aside_too() {
    on_each_tree(|db| {
        let dir = input("4,3\n3,99\n2,1\n1,null\n");
        db.export(&dir, LENIENT).loads(2);
        assert_eq!((db.ids(), rejected_lines(&dir)), (vec![1, 2], vec![1, 2]));
    });
}

#[test]
fn a_key_to_another_table_is_still_checked() {
    let setup = "CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
        CREATE TABLE t (id int PRIMARY KEY, parent int, owner int,
                        FOREIGN KEY (parent) REFERENCES t (id), FOREIGN KEY (owner) REFERENCES owners (id))";
    on_each_route(&SERVERS, setup, |db, route| {
        db.export(&input("2,1,1\n3,1,99\n1,null,1\n"), route).stops_at_data(&["part:2"]);
        assert_eq!(db.stored(), NO_ROWS);
    });
}

#[test]
fn a_shuffled_chain_loads_as_it_commits_and_a_few_orphans_take_little_memory() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t (id))";
    let mut ids = Vec::from_iter(2..=300);
    fastrand::Rng::with_seed(18).shuffle(&mut ids);
    let chain: String = ids.iter().map(|id| format!("{id},{}\n", id - 1)).collect();
    side_by_side([MariaDb, Sqlite], |engine| {
        Database::new(engine, table).export(&input(chain.clone() + "1,null\n"), "--commit-every 50000").loads(300);
    });
    let rows = (1..=60_000).map(|id| if id % 3000 == 0 { format!("{id},-1\n") } else { format!("{id},null\n") });
    let flags = "--max-errors 20 --reject-dir rejects --memory-limit 16m";
    Database::new(Sqlite, table).export(&input(rows.collect::<String>()), flags).loads(59_980);
}

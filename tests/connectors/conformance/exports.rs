//! Every record is stored exactly, or is named.

use super::imports::awkward_table;
use super::products::{Column, Narrow};
use super::site::{Created, Site, files, joined};
use super::values::{Growing, Sample};
use crate::support::*;

const PEOPLE: &str = "id {key}, name {varchar}(20), qty {int} CHECK (qty >= 0)";
const UPSERT: &str = "--update-key id --update-mode allowinsert";
const SET_ASIDE: &str = "--max-errors 20 --reject-dir rejects";

/// Records for [`PEOPLE`], each on the line of its id, with some lines replaced.
fn records(count: usize, replaced: &[(usize, &str)]) -> Directory {
    let line = |id| replaced.iter().find(|line| line.0 == id).map_or(format!("{id},name{id},1"), |line| line.1.into());
    files(&(joined((1..=count).map(line), "\n") + "\n"))
}

fn ids(table: &Created) -> Vec<usize> {
    sorted(table.read().column(0).iter().map(|id| id.parse().unwrap()))
}

/// Runs an export that must succeed, and gives these figures of its report.
#[track_caller]
fn figures<const N: usize>(export: Command, names: [&str; N]) -> [u64; N] {
    let report = export.flags("--report report.json").succeeds().directory.json("report.json");
    names.map(|name| report[name].as_u64().unwrap())
}

/// The lines that `rejects` gives reasons for.
fn rejected_lines(directory: &Directory) -> Vec<usize> {
    let line = |reason| serde_json::from_str::<serde_json::Value>(reason).unwrap()["line"].as_u64().unwrap() as usize;
    sorted(directory.read("rejects/_reasons.jsonl").lines().map(line))
}

fn round_trip(site: &Site, columns: &[Column]) {
    let sample = Sample(columns);
    let source = sample.filled(site);
    // The second way is an update of rows that are there already, and an insert of the others.
    for (format, flags) in [(Parquet, ""), (Csv, UPSERT)] {
        let imported = source.import_as(format, "-m 1").succeeds().directory;
        let copy = sample.empty(site);
        if flags == UPSERT {
            site.execute(&format!("INSERT INTO {copy} (id) SELECT id FROM {source} WHERE id IN (0, 2, 4)"));
        }
        copy.export(&imported, flags).env("TZ", "Europe/Berlin").succeeds();
        sample.assert_arrived(&copy.read());
    }
}

pub fn numbers_survive_a_round_trip(site: &Site) {
    round_trip(site, &site.product.numbers);
}

pub fn times_survive_a_round_trip(site: &Site) {
    round_trip(site, &site.product.times);
}

pub fn text_and_binary_survive_a_round_trip(site: &Site) {
    round_trip(site, &site.product.texts);
}

pub fn other_types_survive_a_round_trip(site: &Site) {
    round_trip(site, &site.product.others);
}

pub fn long_values_survive_a_round_trip(site: &Site) {
    for growing in site.product.long.iter().map(Growing) {
        let imported = growing.filled(site).import("-m 1").succeeds().directory;
        let copy = growing.empty(site);
        copy.export(&imported, "").succeeds();
        growing.assert_arrived(&copy.read());
    }
}

pub fn several_writers_insert_each_row_once(site: &Site) {
    // With no key, so that a row that is sent twice shows.
    let table = site.create("id {int}, name {varchar}(20), qty {int}");
    assert_eq!(figures(table.export(&records(5001, &[]), "-m 3 --validate"), ["rows"]), [5001]);
    assert_eq!(table.lines(), sorted((1..=5001).map(|id| format!("{id}|name{id}|1"))));
}

pub fn a_wide_table_is_exported(site: &Site) {
    let table =
        site.create(&format!("id {{key}}, {}", joined((1..300).map(|index| format!("c{index} {{int}}")), ", ")));
    // More values than one statement may have on any product.
    let rows = Vec::from_iter((1..=230).map(|id| joined((id..id + 300).map(|value| value.to_string()), "|")));
    let export = table.export(&files(&rows.join("\n")), "--input-fields-terminated-by |");
    export.generic("-D sqoop.export.records.per.statement=1000").succeeds();
    assert!(table.lines() == sorted(rows), "the rows differ");
}

pub fn updates_change_only_their_rows(site: &Site) {
    let table = site.create(PEOPLE);
    table.insert(["1, 'ann', 10", "2, 'bob', 20", "3, 'cy', 30", "4, 'di', 40"]);
    // A row that stays as it is has still been matched.
    let export = table.export(&files("1,anna,11\n9,nobody,0\n2,null,null\n3,cy,30\n"), "--update-key id");
    assert_eq!(figures(export, ["rows", "unmatched"]), [4, 1]);
    assert_eq!(table.lines(), ["1|anna|11", "2|<NULL>|<NULL>", "3|cy|30", "4|di|40"]);

    table.export(&files("31,cy,3\n41,other,4\n"), "--columns qty,name,id --update-key id,name").succeeds();
    assert_eq!(table.lines(), ["1|anna|11", "2|<NULL>|<NULL>", "3|cy|31", "4|di|40"]);
}

pub fn upserts_insert_only_missing_keys(site: &Site) {
    // Without a key, nothing would refuse a second copy of a row.
    for columns in [PEOPLE, "id {int}, name {varchar}(20), qty {int}"] {
        let table = site.create(columns);
        table.insert(["1, 'ann', 10", "2, 'bob', 20", "3, 'cy', 30"]);
        let changes = files("1,anna,11\n2,bob,20\n4,first,1\n5,ed,null\n4,last,2\n");
        for _ in 0..2 {
            assert_eq!(figures(table.export(&changes, UPSERT), ["rows"]), [5]);
            assert_eq!(table.lines(), ["1|anna|11", "2|bob|20", "3|cy|30", "4|last|2", "5|ed|<NULL>"]);
        }
    }
}

pub fn names_that_need_quotes_are_upserted(site: &Site) {
    let table = awkward_table(site);
    table.export(&files("6,0,0,0,0\n7,1,1,1,1\n"), "--update-key select --update-mode allowinsert").succeeds();
    assert_eq!(table.lines(), ["1|2|3|4|5", "6|0|0|0|0", "7|1|1|1|1"]);
}

pub fn a_refused_row_is_named(site: &Site) {
    for (bad, flags) in [("7,again,1", ""), ("157,negative,-1", ""), ("157,negative,-1", UPSERT)] {
        let (table, input) = (site.create(PEOPLE), records(300, &[(157, bad)]));
        let export = table.export(&input, "-m 1 --report report.json").flags(flags);
        let run = export
            .generic("-D sqoop.export.records.per.statement=20 -D sqoop.export.statements.per.transaction=5")
            .run();
        run.assert_failed(&["part:157"]);
        assert_eq!(run.status, Some(65));
        let committed = input.json("report.json")["rows"].as_u64().unwrap() as usize;
        assert!(committed < 157);
        assert_eq!(ids(&table), Vec::from_iter(1..=committed), "the table has other rows than the report says");
    }
}

pub fn refused_rows_are_set_aside(site: &Site) {
    let bad =
        [(1, "1,negative,-1"), (150, "7,again,1"), (151, "151,negative,-1"), (200, "200,x,many"), (300, "9,last,1")];
    let (table, input) = (site.create(PEOPLE), records(300, &bad));
    assert_eq!(figures(table.export(&input, "-m 1").flags(SET_ASIDE), ["rows", "rejected"]), [295, 5]);
    let good = (1..=300).filter(|id| bad.iter().all(|line| line.0 != *id));
    assert_eq!(table.lines(), sorted(good.map(|id| format!("{id}|name{id}|1"))));
    assert_eq!(input.lines("rejects"), sorted(bad.map(|line| line.1)));
    assert_eq!(rejected_lines(&input), bad.map(|line| line.0));

    let too_many = site.create(PEOPLE).export(&records(300, &bad), "-m 1 --max-errors 4 --reject-dir rejects").run();
    too_many.assert_failed(&["--max-errors"]);
}

fn assert_all_or_nothing(table: &Created, flags: &str) {
    table.insert(["0, 'before', 0"]);
    let export = |input: &Directory, mode: &str| {
        let small_statements = "-D sqoop.export.records.per.statement=20";
        table.export(input, flags).flags(mode).generic(small_statements)
    };
    // Beyond what one transaction would hold otherwise.
    for (bad, mode) in [("0,again,1", ""), ("1190,negative,-1", UPSERT)] {
        export(&records(1200, &[(1190, bad)]), mode).fails(&["part:1190"]);
        assert_eq!(table.lines(), ["0|before|0"]);
    }
    export(&records(1200, &[]), "").succeeds();
    assert_eq!(ids(table), Vec::from_iter(0..=1200));

    export(&files("0,after,1\n1201,new,2\n"), UPSERT).succeeds();
    let ends = table.import("-m 1 --where 'id < 2 OR id > 1200'").succeeds().table();
    assert_eq!(ends.lines(), ["0|after|1", "1201|new|2", "1|name1|1"]);
}

pub fn an_atomic_export_is_all_or_nothing(site: &Site) {
    assert_all_or_nothing(&site.create(PEOPLE), "--atomic");
}

pub fn a_staged_export_is_all_or_nothing(site: &Site) {
    let (table, staging) = (site.create(PEOPLE), site.create("id {int}, name {varchar}(20), qty {int}"));
    let flags = format!("--staging-table {} -m 2", staging.name);
    assert_all_or_nothing(&table, &flags);
    assert_eq!(staging.lines(), [""; 0]);

    staging.insert(["5000, 'stale', 0"]);
    let export = table.export(&files("1202,newer,3\n"), &flags);
    export.clone().fails(&["--clear-staging-table"]);
    export.flags("--clear-staging-table").succeeds();
    assert_eq!(ids(&table), Vec::from_iter(0..=1202));
}

pub fn nothing_is_rounded_or_cut(site: &Site) {
    for Narrow(sql_type, fits, misfits) in &site.product.narrow {
        let table = site.create(&format!("id {{key}}, v {sql_type}"));
        let fields = [fits].into_iter().chain(*misfits);
        let input = files(&joined(fields.zip(1..).map(|(field, id)| format!("{id},{field}\n")), ""));
        table.export(&input, "--atomic").fails(&["part:2"]);
        table.export(&input, SET_ASIDE).succeeds();
        assert_eq!(table.lines(), [format!("1|{fits}")], "in a {sql_type}");
        assert_eq!(rejected_lines(&input), Vec::from_iter(2..2 + misfits.len()));
    }
}

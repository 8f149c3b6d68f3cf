//! Rows, splits, queries, names, the small tools, and what is built on an import.

use super::site::{Created, Site, joined, new_table_name};
use crate::support::*;

/// Without it, a source that has no snapshots is split only by its primary key.
fn keep_key(site: &Site) -> &'static str {
    if site.has_snapshots() { "" } else { "--allow-loss moved_rows" }
}

/// The rows `1|ann|10`, `2|bob|<NULL>`, `3|<NULL>|30` and `4|zoë|40`.
fn four_people(site: &Site) -> Created<'_> {
    let table = site.create("id {key}, name {varchar}(20), qty {int}");
    table.insert(["1, 'ann', 10", "2, 'bob', NULL", "3, NULL, 30", &format!("4, {}, 40", site.product.text("zoë"))]);
    table
}

/// Six megabytes, which is several replies, blocks or pages of any connector.
fn many_pages(site: &Site) -> Created<'_> {
    site.generate("id {key}, pad {varchar}(200)", &format!("n, '{}'", "x".repeat(200)), MANY)
}

/// Some products fold the case of names.
fn folded(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.to_lowercase()).collect()
}

pub fn results_of_no_row_and_of_one_row(site: &Site) {
    let table = site.create("id {key}, name {varchar}(20)");
    let empty = table.import("--split-by id").succeeds().table();
    assert_eq!(folded(&empty.names), ["id", "name"]);
    assert_eq!(empty.lines(), [""; 0]);

    table.insert(["1, 'ann'"]);
    for format in FORMATS {
        let one = table.import_as(format, "").succeeds().table();
        assert_eq!(one.lines(), ["1|ann"]);
        assert!(format != Parquet || one.types == empty.types, "the types depend on the rows");
    }
    assert_eq!(table.import("--split-by id -m 8").succeeds().table().lines(), ["1|ann"]);
    assert_eq!(site.query(&format!("SELECT name FROM {table} WHERE id = 2"), "").succeeds().table().lines(), [""; 0]);
}

pub fn a_result_of_many_pages_has_each_row_once(site: &Site) {
    let table = many_pages(site);
    for flags in ["-m 1", if site.product.has_keys { "-m 3" } else { "-m 3 --split-by id" }] {
        let read = table.import(flags).succeeds().table();
        assert_each_once(&read, MANY);
        assert!(read.column(1).iter().all(|pad| pad.len() == 200));
    }
}

pub fn a_query_that_fails_midway_fails_the_run(site: &Site) {
    let table = many_pages(site);
    let failing = site.product.failing.replace("{}", &(MANY - 10).to_string());
    let query = format!("SELECT id, pad, {failing} AS v FROM {table} WHERE $CONDITIONS");
    for flags in ["-m 1", "-m 2 --split-by id"] {
        site.query(&query, flags).fails(&[site.product.failure]);
    }
}

pub fn splits_have_each_row_once(site: &Site) {
    const ROWS: usize = 500;
    let product = &site.product;
    // The tenth digit has no branch, and so gives NULL.
    let by_digit = |values: [String; 9]| {
        let branches = values.iter().enumerate().map(|(digit, value)| format!("WHEN {digit} THEN {value}"));
        format!("CASE units {} END", joined(branches, " "))
    };
    let words = ["0x", "a1", "A1", "B2", "c3", "é4", "o'5", "Z6", "_7"].map(|word| product.text(word));
    let days =
        [1600, 1969, 1970, 1999, 2000, 2024, 2025, 2300, 9999].map(|year| product.date(&format!("{year}-03-01")));
    let table = site.generate(
        "id {key}, amount {bigint}, word {varchar}(8), born date, absent {int}",
        &format!("n, CASE WHEN units > 0 THEN n * 7 - 900 END, {}, {}, NULL", by_digit(words), by_digit(days)),
        ROWS - 2,
    );
    // The span between these does not fit their type.
    table.insert(["499, -9223372036854775808, NULL, NULL, NULL", "500, 9223372036854775807, NULL, NULL, NULL"]);

    assert_each_once(&table.import("-m 3 --split-by amount").succeeds().table(), ROWS);
    for strategy in ["auto", "even"] {
        for key in ["amount", "word", "born", "absent"] {
            let flags = format!("-m 3 --split-by {key} --split-strategy {strategy} {}", keep_key(site));
            let read = table.import(&flags).succeeds().table();
            assert_each_once(&read, ROWS);
            let sizes = &read.rows_per_file;
            assert!(key == "absent" || sizes.iter().filter(|&&rows| rows > 0).count() > 1, "not split: {sizes:?}");
            if (strategy, key) == ("auto", "amount") {
                assert!(sizes.iter().all(|&rows| rows < ROWS * 6 / 10), "two far keys skewed the splits: {sizes:?}");
            }
        }
    }
}

pub fn queries_filters_and_columns(site: &Site) {
    let table = four_people(site);
    let chosen = table.import("--columns qty,id --where 'id > 1' --split-by id -m 2").succeeds().table();
    assert_eq!(folded(&chosen.names), ["qty", "id"]);
    assert_eq!(chosen.lines(), ["30|3", "40|4", "<NULL>|2"]);

    let filter = format!("name = {} OR qty IS NULL", site.product.text("zoë"));
    let filtered = table.import("--split-by id -m 2").with("--where", &filter).succeeds().table();
    assert_eq!(filtered.lines(), ["2|bob|<NULL>", "4|zoë|40"]);

    let join = format!(
        "SELECT a.id, b.name AS follower, a.qty * 2 AS twice FROM {table} a JOIN {table} b ON b.id = a.id + 1 \
         WHERE $CONDITIONS"
    );
    for (flags, is_split) in [("-m 1", false), ("-m 2 --split-by a.id", true)] {
        let result = site.query(&join, flags).flags(keep_key(site)).succeeds().table();
        assert_eq!(folded(&result.names), ["id", "follower", "twice"]);
        assert_eq!(result.lines(), ["1|bob|20", "2|<NULL>|<NULL>", "3|zoë|60"]);
        assert_eq!(result.rows_per_file.len() > 1, is_split);
    }

    let ordered = site.query(&format!("SELECT id FROM {table} ORDER BY id DESC"), "").succeeds().table();
    assert_eq!(ordered.lines_in_order(), ["4", "3", "2", "1"]);
}

/// The last has the characters that close a name, but for the double quote, which Oracle allows in none.
const AWKWARD_NAMES: [&str; 5] = ["select", "lastSeen", "unit cost", "größe", "a]b`c'd"];

pub fn awkward_table(site: &Site) -> Created<'_> {
    let name = new_table_name() + " Order";
    let types = ["{key}", "{int}", "{int}", "{int}", "{int}"];
    let columns = AWKWARD_NAMES.iter().zip(types).map(|(name, kind)| format!("{} {kind}", site.product.quote(name)));
    let table = site.create_named(name.clone(), site.product.quote(&name), &joined(columns, ", "));
    table.insert(["1, 2, 3, 4, 5", "6, 7, 8, 9, 10"]);
    table
}

pub fn names_that_need_quotes(site: &Site) {
    let table = awkward_table(site);
    let all = table.import("--split-by select -m 2").succeeds().table();
    assert_eq!(folded(&all.names), folded(&AWKWARD_NAMES.map(String::from)));
    assert_eq!(all.lines(), ["1|2|3|4|5", "6|7|8|9|10"]);
    let some = table.import("--columns 'größe,unit cost' --incremental append --check-column lastSeen --last-value 2");
    assert_eq!(some.succeeds().table().lines(), ["9|8"]);
}

pub fn eval_and_list_tables(site: &Site) {
    let is_listed = |name: &str| {
        let listing = site.command("list-tables").succeeds().stdout;
        listing.lines().any(|line| line.eq_ignore_ascii_case(name))
    };
    let table = four_people(site);
    assert!(is_listed(&table.name));

    let printed = site.eval(&format!("SELECT id, name FROM {table} WHERE id > 2 ORDER BY id")).succeeds().stdout;
    let cells =
        |line: &str| joined(line.split('|').map(str::trim).filter(|cell| !cell.is_empty()).map(String::from), "|");
    let rows = Vec::from_iter(printed.lines().filter(|line| line.starts_with('|')).map(cells));
    assert_eq!(folded(&rows), ["id|name", "3|(null)", "4|zoë"]);

    site.execute(&format!("DROP TABLE {table}"));
    assert!(!is_listed(&table.name));
}

pub fn wrong_names_are_explained(site: &Site) {
    let missing = new_table_name();
    let run = site.command("import --target-dir out").with("--table", &missing).fails(&[&missing]);
    assert_eq!(run.status, Some(64));
    let table = site.create("id {key}");
    for flags in ["--columns id,nowhere", "--split-by nowhere", "--where 'nowhere = 1'"] {
        assert_eq!(table.import(flags).fails(&["nowhere"]).status, Some(64));
    }
    assert_eq!(site.eval(&format!("SELECT nowhere FROM {table}")).fails(&["nowhere"]).status, Some(64));
}

pub fn a_wrong_password_is_explained_and_not_shown(site: &Site) {
    // These characters mean something in a URL or an ODBC connection string.
    let run = site.command("list-tables --verbose").with("--password", "Wr0ng;x={Pa55}@/word").run();
    let output = format!("{}{}", run.stdout, run.stderr);
    assert!(!output.contains("Wr0ng") && !output.contains("Pa55"), "the password was shown");
    // A database that needs no password may ignore one.
    if site.password.is_some() {
        run.assert_failed(&[]);
        let words = ["password", "denied", "login", "credentials"];
        assert!(words.iter().any(|word| output.to_lowercase().contains(word)), "the cause is not given");
        assert_eq!(run.status, Some(64));
    }
}

pub fn increments_take_each_row_once(site: &Site) {
    let row = |id: usize, second: &str| format!("{id}, {}", site.product.time(&format!("2025-01-10 12:00:{second}")));
    let table = site.create("id {key}, changed {timestamp}");
    let increments = [
        "--incremental append --check-column id --lookback 100",
        "--incremental lastmodified --check-column changed --merge-key id --lookback 1h",
    ]
    .map(|flags| table.import(flags).within(&Directory::new()));

    table.insert([row(1, "00.000001"), row(2, "01"), row(4, "02.5")]);
    for increment in &increments {
        assert_eq!(sorted(increment.clone().succeeds().table().column(0)), ["1", "2", "4"]);
    }
    // 3 is as if committed late, and 5 shares the last time that was seen.
    table.insert([row(3, "02"), row(5, "02.5"), row(6, "02.500001")]);
    for increment in increments.iter().chain(&increments) {
        assert_each_once(&increment.clone().succeeds().table(), 6);
    }
}

pub fn validation_and_verify(site: &Site) {
    let table = four_people(site);
    let run = table.import("--validate --split-by id -m 2 --where 'id < 9' --report report.json").succeeds();
    let counts = &run.directory.json("report.json")["validation"];
    assert!(counts["source_rows"] == 4 && counts["target_rows"] == 4 && counts["passed"] == true, "{counts}");

    let verify = table.command("verify --target-dir out --key id").within(&run.directory);
    verify.clone().succeeds();
    table.insert([format!("5, {}, 50", site.product.text("two\nlines"))]);
    let run = verify.run();
    assert_eq!(run.status, Some(65));
    assert_mentions(&(run.stdout + &run.stderr), &["missing: id = 5"]);

    // Plain text makes two records of the new row.
    let plain = "--fields-terminated-by , --allow-loss delimiter_in_value";
    table.command("import --target-dir out -m 1 --validate").flags(plain).fails(&["5", "6"]);
}

pub fn transforms_see_all_splits(site: &Site) {
    let table = four_people(site);
    let import = table.import("--split-by id -m 2");
    let filter = "SELECT id, upper(name) AS name FROM source WHERE id >= 2 AND name IS NOT NULL";
    assert_eq!(import.clone().with("--transform", filter).succeeds().table().lines(), ["2|BOB", "4|ZOË"]);
    let totals = "SELECT count(*) AS n, sum(qty) AS total FROM source";
    assert_eq!(import.with("--transform", totals).succeeds().table().lines(), ["4|80"]);
}

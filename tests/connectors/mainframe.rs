//! `import-mainframe`, against an FTP server that answers as that of z/OS does.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sink::warehouse::harness::*;

const FILE_ERROR: &str = "451 Transfer aborted due to file error.";

/// An account with data sets of its own. `tests/servers/ftp/catalog.py` says how they are described.
struct Mainframe(TempDir);

impl Mainframe {
    fn new(catalog: Value) -> Self {
        let name = format!("U{:07X}", fastrand::u32(..1 << 28));
        let accounts = Path::new(&setting("TEST_FTP_FILES")).join("accounts");
        let home = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(accounts).unwrap();
        fs::write(home.path().join("catalog.json"), catalog.to_string()).unwrap();
        Self(home)
    }

    /// With the sequential data set `PAY.DATA`.
    fn with(data_set: Value) -> Self {
        Self::new(json!({"PAY.DATA": data_set}))
    }

    fn command(&self, address: &str, password: &str) -> Command {
        let user = self.0.path().file_name().unwrap().to_str().unwrap();
        sqarrow("import-mainframe").with("--connect", address).with("--username", user).with("--password", password)
    }

    /// Without a target.
    fn fetch(&self, arguments: &str) -> Command {
        self.command(&address(), &setting("TEST_FTP_PASSWORD")).flags(arguments)
    }

    fn import(&self, arguments: &str) -> Command {
        self.fetch(arguments).flags("--target-dir out")
    }

    fn import_data(&self) -> Command {
        self.import("--dataset PAY.DATA --datasettype s")
    }

    fn import_data_from(&self, address: &str) -> Command {
        self.command(address, &setting("TEST_FTP_PASSWORD"))
            .flags("--dataset PAY.DATA --datasettype s --target-dir out")
    }

    /// How many of its sessions' commands started so.
    fn received(&self, start: &str) -> usize {
        let log = fs::read_to_string(self.0.path().join("commands.log")).unwrap_or_default();
        log.lines().filter(|line| line.starts_with(start)).count()
    }
}

fn address() -> String {
    format!("127.0.0.1:{}", setting("TEST_FTP_PORT"))
}

fn secure_address(host: &str, authority: &str) -> String {
    format!("ftps://{host}:{}?sslrootcert={}/{authority}.crt", setting("TEST_FTP_TLS_PORT"), setting("TEST_FTP_FILES"))
}

fn numbers(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}

/// The one column, in the order of the files.
#[track_caller]
fn records(command: Command) -> Vec<String> {
    let table = command.format(Parquet).succeeds().table();
    assert_eq!(table.names, ["DEFAULT_COLUMN"]);
    table.lines_in_order()
}

/// Each in hex.
#[track_caller]
fn binary_records(command: Command) -> Vec<String> {
    let table = command.flags("--as-binary-records").format(Parquet).succeeds().table();
    assert_eq!((&table.names[..], &table.types[..]), (&["DEFAULT_COLUMN".to_owned()][..], &["binary".to_owned()][..]));
    table.lines_in_order().iter().map(|record| record.strip_prefix("0x").unwrap().to_owned()).collect()
}

#[test]
fn a_sequential_data_set_becomes_lines_of_text_and_each_run_says_what_is_untested() {
    let host = Mainframe::with(json!({"records": ["first", "", "  café [1] ^ £5", "last"]}));
    for name in ["sqarrow", "sqoop"] {
        let run = host.import_data().named(name).flags("--verbose").succeeds();
        assert_eq!(run.files(), ["part-m-00000"]);
        assert_eq!(run.text(), "first\n\n  café [1] ^ £5\nlast\n");
        assert_eq!(run.stderr.lines().filter(|line| line.contains("z/OS")).count(), 1);
        assert!(!run.stderr.contains(&setting("TEST_FTP_PASSWORD")), "the password was shown");
    }
}

#[test]
fn no_character_of_a_code_page_is_replaced() {
    for (page, record) in [("IBM-273", "Maß ¤5"), ("IBM-1140", "café €5"), ("IBM-875", "Αθήνα")] {
        let host = Mainframe::with(json!({"codepage": page, "records": [record]}));
        assert_eq!(records(host.import_data_from(&format!("ftp://{}?codepage={page}", address()))), [record]);
    }
}

#[test]
fn the_target_is_named_after_the_data_set() {
    let host = Mainframe::with(json!({"records": ["one"]}));
    let fetch = host.fetch("--dataset PAY.DATA --datasettype s");
    assert_eq!(fetch.clone().succeeds().directory.lines("PAY.DATA"), ["one"]);
    assert_eq!(fetch.flags("--warehouse-dir all").succeeds().directory.lines("all/PAY.DATA"), ["one"]);
}

#[test]
fn a_url_and_a_name_in_small_letters_are_taken() {
    let host = Mainframe::with(json!({"records": ["one"]}));
    assert_eq!(host.import_data_from(&format!("ftp://{}", address())).succeeds().lines(), ["one"]);
    assert_eq!(binary_records(host.import("--dataset pay.data --datasettype s"))[0].len(), 160);
}

#[test]
fn a_line_break_within_a_record_does_not_end_it() {
    let expected = ["a\nb", "c\rd", "e\r", "kept  "];
    assert_eq!(records(Mainframe::with(json!({"recfm": "VB", "records": expected})).import_data()), expected);
}

#[test]
fn members_are_fetched_side_by_side() {
    let member = |index: usize| json!({"records": numbers(3000)[index * 1000..][..1000], "statistics": index != 1});
    let members = json!({"JAN": member(0), "$FEB#": member(1), "@MAR": member(2)});
    let host = Mainframe::new(json!({
        "PAY.HISTORY": {"dsorg": "PO", "members": members, "together": 3},
        "PAY.HISTORY.NOTES": {"records": ["no member"]},
    }));
    let table = host.import("--dataset PAY.HISTORY -m 3").format(Avro).succeeds().table();
    assert_each_once(&table, 3000);
    assert_eq!(table.rows_per_file, [1000; 3]);
}

#[test]
fn many_members_share_few_connections() {
    let members = numbers(40).into_iter().map(|number| (format!("M{number}"), json!({"records": [number]})));
    let members = Value::from_iter(members.chain([("EMPTY".to_owned(), json!({})), ("NAME".to_owned(), json!({}))]));
    let host = Mainframe::new(json!({"PAY.HISTORY": {"dsorg": "PO-E", "members": members}}));
    let run = host.import("--dataset PAY.HISTORY --datasettype p -m 2 --report report.json").format(Text).succeeds();
    assert_each_once(&run.table(), 40);
    assert_eq!(run.directory.json("report.json")["rows"], 40);
    assert_eq!(host.received("RETR"), 42);
    assert!(host.received("PASS") <= 3, "it logged in {} times", host.received("PASS"));
}

#[test]
fn data_sets_without_records_or_members_give_no_rows() {
    let host = Mainframe::new(json!({"PAY.DATA": {}, "PAY.HISTORY": {"dsorg": "PO"}}));
    for command in [host.import_data(), host.import("--dataset PAY.HISTORY")] {
        assert_eq!(command.succeeds().text(), "");
    }
}

#[test]
fn a_group_gives_its_latest_generation() {
    for [older, latest] in [["G0009V00", "G0010V00"], ["G9999V00", "G0001V00"]] {
        let host = Mainframe::new(json!({
            "PAY.DAILY": {"dsorg": "GDG", "generations": [older, latest]},
            format!("PAY.DAILY.{older}"): {"lrecl": 3, "records": ["old"]},
            format!("PAY.DAILY.{latest}"): {"lrecl": 2, "records": ["AB", "CD"]},
            "PAY.DAILY.NOTES": {"records": ["no generation"]},
        }));
        let import = host.import("--dataset PAY.DAILY --datasettype g");
        assert_eq!(records(import.clone()), ["AB", "CD"]);
        assert_eq!(binary_records(import), ["c1c2", "c3c4"]);
    }
}

#[test]
fn fixed_binary_records_are_cut_by_their_length() {
    let data_set = json!({"lrecl": 3, "tracks": 13875, "records": [[0, 13, 10], [255, 21, 64], "A"]});
    let host = Mainframe::new(json!({
        "PAY.DATA": data_set,
        "PAY.DATA.OLD": {"lrecl": 9},
        "PAY.HISTORY": {"dsorg": "PO", "recfm": "FBA", "lrecl": 2, "members": {"JAN": {"records": ["AB", "C"]}}},
    }));
    assert_eq!(binary_records(host.import_data()), ["000d0a", "ff1540", "c14040"]);
    assert_eq!(host.import_data().flags("--as-binary-records").succeeds().text(), "00 0d 0a\nff 15 40\nc1 40 40\n");
    assert_eq!(binary_records(host.import("--dataset PAY.HISTORY")), ["c1c2", "c340"]);
    host.import_data().flags("--as-binary-records --record-length 9").fails(&["3 bytes", "--record-length"]);
}

#[test]
fn variable_binary_records_lose_their_descriptor_words() {
    let mut stored = vec![vec![0, 6, 0, 0], vec![], vec![7; 32_756]];
    stored.extend((0..600).map(|length| vec![length as u8; length]));
    let host = Mainframe::with(json!({"recfm": "VB", "lrecl": 32_760, "records": stored}));
    let hex = |record: &Vec<u8>| String::from_iter(record.iter().map(|byte| format!("{byte:02x}")));
    assert!(binary_records(host.import_data()) == Vec::from_iter(stored.iter().map(hex)), "the records differ");
}

#[test]
fn data_sets_on_tape_or_migrated_are_fetched_though_their_lines_have_no_format() {
    for volume in ["Tape", "Migrated"] {
        let host = Mainframe::with(json!({"volume": volume, "lrecl": 2, "records": ["AB", "CD"]}));
        assert_eq!(records(host.import_data().flags("--tape true")), ["AB", "CD"]);
        assert_eq!(binary_records(host.import_data().flags("--record-length 2")), ["c1c2", "c3c4"]);
    }
}

#[test]
fn binary_records_of_no_known_length_are_not_guessed_at() {
    let host = Mainframe::with(json!({"recfm": "U", "lrecl": 6144, "records": ["AB", "C"]}));
    let import = host.import_data().flags("--as-binary-records");
    import.clone().fails(&["--record-length"]);
    import.clone().flags("--record-length 0").fails(&["--record-length"]);
    import.flags("--record-length 2").fails(&["PAY.DATA", "record"]);
}

#[test]
fn a_transform_cuts_records_into_fields() {
    let host = Mainframe::with(json!({"records": ["00001ANN       0012.50", "00002JOSÉ      0100.00"]}));
    let transform =
        "SELECT CAST(substr(DEFAULT_COLUMN, 1, 5) AS INT) AS id, trim(substr(DEFAULT_COLUMN, 6, 10)) AS name,
        CAST(substr(DEFAULT_COLUMN, 16) AS DECIMAL(6,2)) AS pay FROM source";
    let table = host.import_data().with("--transform", transform).format(Parquet).succeeds().table();
    assert_eq!(table.types, ["int32", "string", "decimal(6,2)"]);
    assert_eq!(table.lines(), ["1|ANN|12.50", "2|JOSÉ|100.00"]);
}

#[test]
fn a_transform_sees_all_members_at_once() {
    let members = json!({"JAN": {"records": ["1", "2"]}, "FEB": {"records": ["4"]}});
    let host = Mainframe::new(json!({"PAY.HISTORY": {"dsorg": "PO", "members": members}}));
    let import = host.import("--dataset PAY.HISTORY -m 2");
    assert_eq!(
        import.with("--transform", "SELECT sum(CAST(DEFAULT_COLUMN AS INT)) FROM source").succeeds().lines(),
        ["7"]
    );
}

#[test]
fn records_go_to_hdfs_hive_and_hbase() {
    let host = Mainframe::with(json!({"records": ["a,1", "é,2"]}));
    let (fetch, hive) = (host.fetch("--dataset PAY.DATA --datasettype s"), Hive::new());
    hive.hdfs.targeting("out", fetch.clone()).succeeds();
    assert_eq!(hive.hdfs.download().lines("out"), ["a,1", "é,2"]);

    hive.reached_by(fetch.clone())
        .flags("--hive-import --hive-table pay")
        .with("--hive-database", hive.name())
        .succeeds();
    assert_eq!(hive.columns("pay"), ["default_column string"]);
    assert_eq!(hive.lines("pay"), ["a,1", "é,2"]);

    let hbase = HBase::new().create(&["f"], &[]);
    let transform = "SELECT substr(DEFAULT_COLUMN, 3) AS id, substr(DEFAULT_COLUMN, 1, 1) AS v FROM source";
    let import = hbase.named_in(fetch).with("--transform", transform).flags("--hbase-row-key id");
    import.with("--hbase-thrift", &setting("TEST_HBASE_THRIFT")).succeeds();
    assert_eq!(hbase.cells(), ["1 f:v=a", "2 f:v=é"]);
}

#[test]
fn a_transfer_that_the_server_does_not_confirm_publishes_nothing() {
    // Each ends between two records, so only the reply tells.
    for reply in [json!(FILE_ERROR), json!("426 Connection closed; transfer aborted."), Value::Null] {
        let broken = json!({"records": ["AB", "CD", "EF"], "fault": {"after": 4, "reply": reply}});
        let members = json!({"GOOD": {"records": ["OK"]}, "HURT": broken});
        let host = Mainframe::new(json!({"PAY.HISTORY": {"dsorg": "PO", "lrecl": 2, "members": members}}));
        for flags in ["", "--as-binary-records"] {
            let code = reply.as_str().map_or("", |reply| &reply[..3]);
            host.import("--dataset PAY.HISTORY -m 2 --retries 0").flags(flags).fails(&["HURT", code]);
        }
    }
}

#[test]
fn a_confirmed_transfer_that_ends_inside_a_record_fails() {
    // Within a line, a fixed record, a descriptor word and a variable record.
    let binary = "--as-binary-records";
    for (recfm, flags, after) in [("FB", "", 6), ("FB", binary, 4), ("VB", binary, 9), ("VB", binary, 12)] {
        let fault = json!({"after": after, "reply": "250 Transfer completed successfully."});
        let lrecl = if recfm == "FB" { 3 } else { 7 };
        let host = Mainframe::with(json!({"recfm": recfm, "lrecl": lrecl, "records": ["ABC", "DEF"], "fault": fault}));
        host.import_data().flags(flags).flags("--retries 0").fails(&["PAY.DATA", "record"]);
    }
}

#[test]
fn a_lost_connection_is_tried_again_and_no_record_comes_twice() {
    let host = Mainframe::with(json!({"records": numbers(5000), "fault": {"after": 20_000, "times": 1}}));
    assert_each_once(&host.import_data().format(Text).succeeds().table(), 5000);
    assert_eq!(host.received("RETR"), 2);
}

/// A few wrong passwords revoke an account.
#[test]
fn a_wrong_password_is_tried_once_and_not_shown() {
    let host = Mainframe::new(json!({"PAY.HISTORY": {"dsorg": "PO", "members": {"JAN": {}, "FEB": {}}}}));
    let run = host.command(&address(), "not-this-one").flags("--dataset PAY.HISTORY -m 4").fails(&["530"]);
    assert_eq!((run.status, host.received("PASS")), (Some(64), 1));
    assert!(!run.stderr.contains("not-this-one"), "the password was shown");
}

/// The server changes to any name as a prefix, so none of these may pass for an empty data set.
#[test]
fn a_missing_data_set_or_one_of_another_type_fails() {
    let host = Mainframe::new(json!({
        "PAY.DATA": {"records": ["one"]},
        "PAY.HISTORY": {"dsorg": "PO", "members": {"JAN": {}}},
        "PAY.DAILY": {"dsorg": "GDG"},
        "PAY.KEYED": {"dsorg": "VSAM"},
    }));
    for (kind, names) in [
        ("p", &["PAY.MISSING", "PAY.DATA", "PAY"][..]),
        ("s", &["PAY.MISSING", "PAY.HISTORY", "PAY.DAILY", "PAY.KEYED"]),
        ("g", &["PAY.MISSING", "PAY.DATA", "PAY.DAILY"]),
    ] {
        for name in names {
            let run = host.import(&format!("--dataset {name} --datasettype {kind}")).fails(&[name]);
            assert_eq!(run.status, Some(64));
        }
    }
}

#[test]
fn mistaken_flags_are_refused() {
    let host = Mainframe::with(json!({"records": ["one"]}));
    host.import("").fails(&["--dataset"]);
    host.import("--dataset PAY.DATA --datasettype x").fails(&["--datasettype"]);
    host.import_data().flags("--table t").fails(&["--table"]);
    host.import("--datasettype s").with("--dataset", "PAY.DATA'\r\nNOOP two").fails(&[]);
    assert_eq!(host.received("NOOP two"), 0, "a line break in a name made a second command");
    let nobody = UnusedPort::new();
    assert_eq!(host.import_data_from(&format!("127.0.0.1:{}", nobody.number())).fails(&["127.0.0.1"]).status, Some(75));
}

#[test]
fn ftps_protects_both_connections() {
    let members = json!({"JAN": {"records": numbers(20_000)}, "FEB": {}, "MAR": {"records": ["20001"]}});
    let host = Mainframe::new(json!({"PAY.HISTORY": {"dsorg": "PO", "members": members}}));
    let import = host.command(&secure_address("localhost", "ca"), &setting("TEST_FTP_PASSWORD"));
    let run = import.flags("--dataset PAY.HISTORY --target-dir out -m 2").format(Text).succeeds();
    assert_each_once(&run.table(), 20_001);
}

#[test]
fn no_password_goes_to_a_server_that_is_not_verified() {
    let host = Mainframe::with(json!({"records": ["one"]}));
    let unknown = format!("ftps://localhost:{}", setting("TEST_FTP_TLS_PORT"));
    for address in [&secure_address("localhost", "other-ca"), &secure_address("127.0.0.1", "ca"), &unknown] {
        host.import_data_from(address).fails(&["certificate"]);
    }
    host.import_data_from(&format!("ftps://{}", address())).fails(&["TLS"]);
    assert_eq!(host.received("USER"), 0);

    host.import_data_from(&format!("ftp://localhost:{}", setting("TEST_FTP_TLS_PORT"))).fails(&["TLS"]);
    for address in [secure_address("127.0.0.1", "ca") + "&sslmode=verify-ca", unknown + "?sslmode=require"] {
        assert_eq!(host.import_data_from(&address).succeeds().lines(), ["one"]);
    }
}

//! Input past a stated limit is refused with the limit, and a small file that claims much gets no memory for it.

use super::harness::*;

const TABLE: &str = "CREATE TABLE t (id int)";

/// An export must refuse the file by its name.
#[track_caller]
fn assert_refused(name: &str, content: Vec<u8>, facts: &[&str]) {
    let (db, dir) = (Database::new(Sqlite, TABLE), Directory::new());
    let flags = if name.ends_with(".csv") { "--input-csv" } else { "" };
    let run = db.export(dir.write(&format!("in/{name}"), content), flags).run();
    assert_ends(&run, DATA, &[&[name], facts].concat());
    assert!(!run.stderr.contains("internal error"), "a decoder gave way");
    assert!(run.peak_memory < 400 << 20, "it took {} MiB", run.peak_memory >> 20);
    assert_eq!(db.count("t"), 0);
}

/// Shows that a file which is made here is refused for its claim alone.
#[track_caller]
fn assert_loads_seven(name: &str, content: Vec<u8>) {
    let (db, dir) = (Database::new(Sqlite, TABLE), Directory::new());
    db.export(dir.write(&format!("in/{name}"), content), "").loads(1);
    assert_eq!(db.ids(), [7]);
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// As Avro and Thrift write a number that is not negative.
fn zigzag(number: u64) -> Vec<u8> {
    varint(number << 1)
}

/// One literal of up to 60 bytes, after the length that it is said to have.
fn snappy(claimed: u64, plain: &[u8]) -> Vec<u8> {
    [&varint(claimed)[..], &[(plain.len() as u8 - 1) << 2], plain].concat()
}

const AVRO_ID: &str = r#"{"name": "id", "type": "int"}"#;

/// One block. It claims `bytes` if they are given.
fn avro(fields: &str, codec: &str, rows: u64, bytes: Option<u64>, data: &[u8]) -> Vec<u8> {
    let text = |text: &str| [zigzag(text.len() as u64), text.into()].concat();
    let (schema, marker) = (format!(r#"{{"type": "record", "name": "r", "fields": [{fields}]}}"#), vec![0xab; 16]);
    let header = [b"Obj\x01".into(), zigzag(2), text("avro.schema"), text(&schema), text("avro.codec"), text(codec)];
    let block = [zigzag(rows), zigzag(bytes.unwrap_or(data.len() as u64)), data.into(), marker.clone()];
    [header.concat(), zigzag(0), marker, block.concat()].concat()
}

/// Thrift's compact protocol, as far as Parquet's metadata needs it.
#[derive(Clone)]
enum Thrift {
    Int(u64),
    Long(u64),
    Name(String),
    /// With the length that it is said to have.
    List(u64, Vec<Thrift>),
    Struct(Vec<(u8, Thrift)>),
}

use Thrift::{Int, List, Long, Name, Struct};

impl Thrift {
    fn kind(&self) -> u8 {
        match self {
            Int(_) => 5,
            Long(_) => 6,
            Name(_) => 8,
            List(..) => 9,
            Struct(_) => 12,
        }
    }

    fn bytes(&self) -> Vec<u8> {
        match self {
            Int(number) | Long(number) => zigzag(*number),
            Name(text) => [varint(text.len() as u64), text.clone().into()].concat(),
            List(length, items) => {
                let head = [vec![0xf0 | items.first().map_or(12, Self::kind)], varint(*length)].concat();
                head.into_iter().chain(items.iter().flat_map(Self::bytes)).collect()
            }
            Struct(fields) => {
                let (mut bytes, mut last) = (Vec::new(), 0);
                for (id, value) in fields {
                    bytes.push((id - std::mem::replace(&mut last, *id)) << 4 | value.kind());
                    bytes.extend(value.bytes());
                }
                [bytes, vec![0]].concat()
            }
        }
    }
}

fn list(items: Vec<Thrift>) -> Thrift {
    List(items.len() as u64, items)
}

fn group(children: u64) -> Thrift {
    Struct(vec![(3, Int(0)), (4, Name("g".into())), (5, Int(children))])
}

fn int_column(name: &str) -> Thrift {
    Struct(vec![(1, Int(1)), (3, Int(0)), (4, Name(name.into()))])
}

fn parquet(pages: &[u8], schema: Thrift, row_groups: Thrift) -> Vec<u8> {
    let footer =
        Struct(vec![(1, Int(1)), (2, schema), (3, Long(u64::from(!pages.is_empty()))), (4, row_groups)]).bytes();
    [b"PAR1", pages, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

/// The one value 7 in a Snappy page, with the sizes that its header and its data give.
fn parquet_page(plain: u64, compressed: Option<u64>, inside: u64) -> Vec<u8> {
    let data = snappy(inside, &7_i32.to_le_bytes());
    let values = Struct(vec![(1, Int(1)), (2, Int(0)), (3, Int(3)), (4, Int(3))]);
    let header =
        Struct(vec![(1, Int(0)), (2, Int(plain)), (3, Int(compressed.unwrap_or(data.len() as u64))), (5, values)]);
    let page = [header.bytes(), data].concat();
    let size = Long(page.len() as u64 + compressed.unwrap_or(0));
    let (encodings, path) = (list(vec![Int(0)]), list(vec![Name("id".into())]));
    let sizes = [(5, Long(1)), (6, size.clone()), (7, size.clone()), (9, Long(4))];
    let column = Struct([[(1, Int(1)), (2, encodings), (3, path), (4, Int(1))], sizes].concat());
    let rows = Struct(vec![(1, list(vec![Struct(vec![(2, Long(4)), (3, column)])])), (2, size), (3, Long(1))]);
    parquet(&page, list(vec![group(1), int_column("id")]), list(vec![rows]))
}

const HUGE: u64 = 2_000_000_000;

#[test]
fn a_parquet_page_or_footer_that_claims_too_much_is_refused() {
    assert_loads_seven("honest.parquet", parquet_page(4, None, 4));
    assert_refused("plain.parquet", parquet_page(HUGE, None, HUGE), &["claims"]);
    assert_refused("compressed.parquet", parquet_page(4, Some(HUGE), 4), &[]);
    assert_refused("inside.parquet", parquet_page(4, None, HUGE), &[]);
    assert_refused("footer.parquet", [&b"PAR1...."[..], &(HUGE as u32).to_le_bytes(), b"PAR1"].concat(), &["footer"]);
    let schema = || vec![group(1), int_column("id")];
    assert_refused("elements.parquet", parquet(&[], List(HUGE, schema()), list(vec![])), &[]);
    assert_refused("groups.parquet", parquet(&[], list(schema()), List(HUGE, vec![])), &[]);
    assert_refused("children.parquet", parquet(&[], list(vec![group(HUGE), int_column("id")]), list(vec![])), &[]);
}

#[test]
fn an_avro_block_or_value_that_claims_too_much_is_refused() {
    assert_loads_seven("honest.avro", avro(AVRO_ID, "null", 1, None, &zigzag(7)));
    assert_refused("bytes.avro", avro(AVRO_ID, "null", 1, Some(1 << 40), &zigzag(7)), &[]);
    assert_refused("rows.avro", avro(AVRO_ID, "null", 1 << 40, None, &zigzag(7)), &[]);
    assert_refused("fewer-rows.avro", avro(AVRO_ID, "null", HUGE, None, &zigzag(7)), &[]);
    assert_refused("snappy.avro", avro(AVRO_ID, "snappy", 1, None, &[snappy(HUGE, &[14]), vec![0; 4]].concat()), &[]);
    assert_refused("string.avro", avro(r#"{"name": "id", "type": "string"}"#, "null", 1, None, &zigzag(HUGE)), &[]);
    assert_refused("header.avro", [b"Obj\x01".into(), zigzag(1), zigzag(1 << 40), vec![b'x'; 40]].concat(), &[]);
}

#[test]
fn an_avro_block_with_bytes_beyond_its_rows_is_refused() {
    assert_refused("more.avro", avro(AVRO_ID, "null", 1, None, &[zigzag(7), zigzag(8)].concat()), &[]);
    assert_refused("none.avro", avro(AVRO_ID, "null", 0, None, &zigzag(7)), &[]);
}

#[test]
fn a_block_of_hadoops_snappy_that_claims_too_much_is_refused() {
    let file = |plain: u64, compressed: Option<u64>, inside: u64| {
        let data = snappy(inside, b"7\n");
        let lengths = [plain, compressed.unwrap_or(data.len() as u64)].map(|length| (length as u32).to_be_bytes());
        [lengths.concat(), data].concat()
    };
    assert_loads_seven("honest.snappy", file(2, None, 2));
    assert_refused("plain.snappy", file(HUGE, None, HUGE), &[]);
    assert_refused("compressed.snappy", file(2, Some(HUGE), 2), &[]);
    assert_refused("inside.snappy", file(2, None, HUGE), &[]);
}

#[test]
fn nesting_past_the_limit_is_refused() {
    for depth in [70, 50_000] {
        let schema = [vec![group(1); depth], vec![int_column("id")]].concat();
        assert_refused("deep.parquet", parquet(&[], list(schema), list(vec![])), &["64"]);
    }
    for depth in [130, 50_000] {
        let kind = format!(r#"{}"int"{}"#, r#"{"type": "array", "items": "#.repeat(depth), "}".repeat(depth));
        assert_refused(
            "deep.avro",
            avro(&format!(r#"{{"name": "id", "type": {kind}}}"#), "null", 1, None, &[0]),
            &["128"],
        );
    }
    let itself = r#"{"name": "id", "type": ["null", "r"]}"#;
    assert_refused("recursive.avro", avro(itself, "null", 1, None, &[vec![2; 100_000], vec![0]].concat()), &[]);
}

#[test]
fn more_columns_than_the_limit_are_refused() {
    let (count, facts) = (20_001, ["20000", "columns"]);
    let names = Vec::from_iter((0..count).map(|index| format!("c{index}")));
    let schema = [vec![group(count as u64)], names.iter().map(|name| int_column(name)).collect()].concat();
    assert_refused("wide.parquet", parquet(&[], list(schema), list(vec![])), &facts);
    let fields = Vec::from_iter(names.iter().map(|name| AVRO_ID.replace("id", name))).join(",");
    assert_refused("wide.avro", avro(&fields, "null", 1, None, &vec![0; count]), &facts);
    assert_refused("wide.csv", format!("{}\n{}\n", names.join(","), vec!["1"; count].join(",")).into(), &facts);
}

#[test]
fn a_record_of_text_past_the_limit_is_refused() {
    assert_refused("long.txt", vec![b'1'; 65 << 20], &["64 MiB"]);
}

#[test]
fn too_many_splits_or_connections_and_too_much_sql_are_refused() {
    let (db, dir) = (Database::new(Sqlite, "CREATE TABLE t (id integer PRIMARY KEY)"), Directory::new());
    db.execute("INSERT INTO t VALUES (1), (1000000000)");
    dir.write("long.sql", format!("SELECT * FROM source{}", " ".repeat(1 << 20)));
    for (flags, limit) in [
        ("--split-strategy even --split-limit 1", "100000"),
        ("-m 1001", "1000"),
        ("--transform-file long.sql", "1 MiB"),
    ] {
        assert_ends(&db.import("--table t").flags(flags).within(&dir).fails(&[limit]), USAGE, &[]);
    }
}

#[test]
fn options_files_may_nest_but_not_without_end() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let include = |name: &str| format!("--options-file\n{name}\n");
    for depth in 1..=16 {
        dir.write(&format!("deep{depth}"), include(&format!("deep{}", depth + 1)));
    }
    dir.write("deep17", "--table\npeople\n").write("loop", include("loop")).write("empty", "");
    dir.write("many", include("empty").repeat(1000)).write("large", include("half").repeat(3));
    dir.write("half", "# A comment.\n".repeat(160_000));
    let import = |file: &str| db.import("").with("--options-file", file).within(&dir);
    for (file, fact) in [("deep1", "16"), ("loop", "itself"), ("many", "1000"), ("large", "4 MiB")] {
        assert_ends(&import(file).fails(&[fact]), USAGE, &[]);
    }
    assert_eq!(import("deep2").succeeds().figure("rows"), 3);
}

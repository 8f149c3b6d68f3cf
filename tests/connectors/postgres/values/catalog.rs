//! Every type in the server's catalog, against the server's own output.

use super::*;

/// Types, and a value for each of them.
const SAMPLES: &[(&str, &str)] = &[
    ("bool", "true"),
    ("int2 int4 int8 oid xid xid8 cid", "32767"),
    ("float4 float8 numeric money", "-4321.25"),
    ("text varchar bpchar name citext refcursor", r#"a "b", {c}\ é"#),
    ("char", "x"),
    ("bytea", r"\x00ff"),
    ("bit varbit", "101"),
    ("date", "2024-02-29"),
    ("time timetz", "01:02:03.456789"),
    ("timestamp timestamptz", "2024-11-03 01:30:00.456789"),
    ("abstime", "2024-02-29 01:02:03"),
    ("tinterval", r#"["2024-01-01 00:00:00" "2024-01-02 00:00:00"]"#),
    ("interval reltime", "1 year 2 mons -3 days 04:05:06"),
    ("uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    ("json jsonb", r#"{"n":  12345678901234567890.10}"#),
    ("jsonpath", "$.a[*] ? (@ > 2)"),
    ("xml", "<a b='1'>é</a>"),
    ("inet cidr", "192.0.2.0/24"),
    ("macaddr macaddr8", "08-00-2B-01-02-03"),
    ("point tid", "(1,2)"),
    ("line", "{1,2,3}"),
    ("lseg box path polygon", "((0,0),(1.5,1))"),
    ("circle", "<(0,0),2.5>"),
    ("int4range int8range numrange", "[1,5]"),
    ("daterange tsrange tstzrange", "[2024-01-01,)"),
    ("int4multirange int8multirange nummultirange", "{[1,3),[7,9)}"),
    ("datemultirange tsmultirange tstzmultirange", "{[2024-01-01,2024-02-01),[2024-03-01,)}"),
    ("tsvector", "fat:2 cat:3A"),
    ("tsquery", "fat & !cat"),
    ("pg_lsn", "16/B374D848"),
    ("pg_snapshot txid_snapshot", "10:20:10,14,15"),
    ("int2vector oidvector", "1 2 3"),
    ("aclitem", "=r/tester"),
    ("smgr", "magnetic disk"),
    ("regclass", "pg_class"),
    ("regcollation", r#""C""#),
    ("regconfig regdictionary", "simple"),
    ("regnamespace", "public"),
    ("regoper", "||/"),
    ("regoperator", "+(integer,integer)"),
    ("regproc", "now"),
    ("regprocedure", "abs(integer)"),
    ("regrole", "tester"),
    ("regtype", "integer"),
    ("mood", "so so"),
    ("pair", r#"(1.50,"a, b")"#),
    ("hstore", "a=>1, b=>NULL"),
    ("ltree lquery ltxtquery", "top"),
    ("cube", "(1,2),(3,4.5)"),
    ("vector halfvec", "[1,-2.5]"),
    ("sparsevec", "{1:1.5,3:2}/5"),
    ("geometry geography", "SRID=4326;POINT(13.4 52.5)"),
    ("box2d", "BOX(1 2,3 4)"),
    ("box3d", "BOX3D(1 2 3,4 5 6)"),
    ("spheroid", r#"SPHEROID("WGS 84",6378137,298.257223563)"#),
];
/// The server takes no text for these. Only its own indexes and statistics make them.
const WITHOUT_INPUT: &str = "unknown gtsvector pg_node_tree pg_ndistinct pg_dependencies pg_mcv_list \
    pg_brin_bloom_summary pg_brin_minmax_multi_summary ghstore ltree_gist box2df gidx";

struct Sampled {
    name: String,
    sql_type: String,
    has_array: bool,
}

/// Makes the table `t`, with a column for each type, and after those one for an array of each.
fn table_of_all_types(db: &Database) -> Vec<Sampled> {
    // The build of 9.6 that the tests use has no XML.
    let types = "SELECT t.typname, format_type(t.oid, -1), t.typarray <> 0, t.typdelim FROM pg_type t \
        WHERE (t.typtype IN ('b', 'r', 'm', 'e') AND t.typinput <> 'array_in'::regproc OR t.typname = 'pair') \
        AND (t.typname <> 'xml' OR current_setting('server_version') NOT LIKE '9.%') ORDER BY 1";
    let (mut sampled, mut values, mut arrays) = (Vec::new(), Vec::new(), Vec::new());
    for row in db.rows(types).into_iter().filter(|row| !WITHOUT_INPUT.split(' ').any(|name| name == row[0])) {
        let [name, sql_type, has_array, delimiter] = &row[..] else { panic!("{row:?}") };
        let sample = SAMPLES.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        let (_, sample) = sample.unwrap_or_else(|| panic!("there is no sample of the type {name}"));
        values.push(format!("{}::{sql_type} AS v_{name}", literal(sample)));
        let array = format!("{{\"{}\"{delimiter}NULL}}", sample.replace('\\', r"\\").replace('"', r#"\""#));
        arrays.extend((has_array == "t").then(|| format!("{}::{sql_type}[] AS a_{name}", literal(&array))));
        sampled.push(Sampled { name: name.clone(), sql_type: sql_type.clone(), has_array: has_array == "t" });
    }
    db.execute(&format!(
        "CREATE TABLE t AS SELECT {}; CREATE VIEW v AS TABLE t; CREATE TABLE copy (LIKE t)",
        [values, arrays].concat().join(", ")
    ));
    sampled
}

fn every_type_arrives_and_returns(server: &str, extensions: &[&str]) {
    let extensions: String = extensions.iter().map(|name| format!("CREATE EXTENSION {name};")).collect();
    let own = "CREATE TYPE mood AS ENUM ('so so'); CREATE TYPE pair AS (n numeric(5,2), s text)";
    let db = database_on(server, &(extensions + own));
    let types = table_of_all_types(&db);
    let shown = db.rows("TABLE t").remove(0);
    let run = db.import("--table t --target-dir in").format(Parquet).succeeds();
    let table = run.directory.table("in", Parquet);
    let row = &table.rows[0];

    let (mut arrays, mut typed) = (types.len().., Vec::new());
    for (at, Sampled { name, sql_type, has_array }) in types.iter().enumerate() {
        if table.types[at] == "string" {
            assert_eq!(row[at], shown[at], "{name}");
        } else {
            // The server reads what pyarrow shows.
            let text = literal(&row[at].replace("0x", r"\x"));
            typed.push(format!("CASE WHEN v_{name} = {text}::{sql_type} THEN '' ELSE '{name} ' END"));
        }
        if let Some(array) = has_array.then(|| arrays.next().unwrap()) {
            let expected = if name == "box" { shown[array].clone() } else { format!("[{},{NULL}]", row[at]) };
            assert_eq!(row[array], expected, "{name}[]");
        }
    }
    assert_eq!(db.value(&format!("SELECT {} FROM t", typed.join(" || "))), "");

    let computed = Vec::from_iter(table.names.iter().map(|name| format!("COALESCE({name}, {name}) AS {name}")));
    for import in
        [db.import("--table v"), db.import("").with("--query", &format!("SELECT {} FROM t", computed.join(", ")))]
    {
        let other = import.format(Parquet).succeeds().table();
        assert_eq!((&other.types, &other.rows), (&table.types, &table.rows));
    }

    let as_csv = db.imported("--table t --as-csv");
    for files in [&run.directory, &as_csv] {
        db.export(files, "--table copy").loads(1);
    }
    assert_eq!(db.rows("TABLE copy"), [shown.clone(), shown]);
}

#[test]
fn on_the_oldest() {
    every_type_arrives_and_returns(OLDEST, &[]);
}

#[test]
fn with_postgis() {
    every_type_arrives_and_returns(USUAL, &["postgis", "hstore", "citext", "ltree", "cube"]);
}

#[test]
fn on_the_newest_with_pgvector() {
    every_type_arrives_and_returns(NEWEST, &["vector"]);
}

#[test]
fn an_array_with_its_own_delimiter_has_each_element_or_fails() {
    let db = Database::new(
        Postgres,
        "CREATE EXTENSION postgis; CREATE TABLE t (id int PRIMARY KEY, e geometry[]);
         INSERT INTO t VALUES (1, '{POINT(1 2):POINT(3 4)}'), (2, '{}'), (3, NULL), (4, '{{POINT(1 2)}:{POINT(3 4)}}'),
             (5, '[0:0]={POINT(1 2)}')",
    );
    let both = db.value("SELECT concat(e[1], ',', e[2]) FROM t WHERE id = 1");
    let run = db.import("--table t --where id<4").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), [format!("1|[{both}]"), "2|[]".into(), format!("3|{NULL}")]);
    db.import("--table t --where id=4").format(Parquet).fails(&["`e`", "id = 4", "dimension"]);
    db.import("--table t --where id=5").format(Parquet).fails(&["`e`", "id = 5", "start at 1"]);
}

#[test]
fn a_bad_byte_in_sql_ascii_is_named_with_its_column_and_row() {
    let db = Database::with_options(
        Postgres,
        "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0",
        r"CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'é'), (77, E'caf\xe9')",
    );
    let import = db.import("--table t").format(Parquet);
    import.clone().fails(&["`note`", "id = 77", r"caf\xe9", "--map-type note=binary"]);
    assert_eq!(
        import.clone().flags("--map-type note=binary").succeeds().table().lines(),
        ["1|0xc3a9", "77|0x636166e9"]
    );
    assert_eq!(import.flags("--on-unrepresentable null").succeeds().table().lines(), ["1|é", "77|<NULL>"]);
}

#[test]
fn large_objects_are_named_in_the_summary_and_can_be_read() {
    let db = Database::new(
        Postgres,
        r"CREATE TABLE t (id int PRIMARY KEY, scan oid); INSERT INTO t VALUES (1, lo_from_bytea(4711, '\x00ff')), (2, NULL)",
    );
    let run = db.import("--table t").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), ["1|4711", "2|<NULL>"]);
    assert_mentions(&run.stderr, &["`scan`", "large objects", "--map-type scan=binary"]);
    let run = db.import("--table t --map-type scan=binary").format(Parquet).succeeds();
    assert_eq!(run.table().lines(), ["1|0x00ff", "2|<NULL>"]);
    assert_eq!(run.report["large_objects"], serde_json::json!([]));

    db.execute("UPDATE t SET scan = lo_from_bytea(0, '12345') WHERE id = 1");
    let run = db.import("--table t --map-type scan=binary").format(Parquet).succeeds();
    db.execute("DELETE FROM t");
    db.command("export {connect} --table t --export-dir out").within(&run.directory).fails(&["scan", "oid"]);
}

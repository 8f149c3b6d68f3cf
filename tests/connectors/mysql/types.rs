//! Every type, as a column, in a view and inside expressions, against what the server's own client shows.

use super::*;

/// A type, and two values.
const COMMON: &[(&str, &str, &str)] = &[
    ("tinyint", "-128", "127"),
    ("tinyint unsigned", "0", "255"),
    ("smallint", "-32768", "32767"),
    ("smallint unsigned", "0", "65535"),
    ("mediumint", "-8388608", "8388607"),
    ("mediumint unsigned", "0", "16777215"),
    ("int", "-2147483648", "2147483647"),
    ("int unsigned", "0", "4294967295"),
    ("bigint", "-9223372036854775808", "9223372036854775807"),
    ("bigint unsigned", "0", "18446744073709551615"),
    ("decimal(9,2)", "-0.05", "9999999.99"),
    ("decimal(65,30)", "-1e-30", "12345678901234567890123456789012345.5"),
    ("float", "-1.5", "0.15625"),
    ("double", "0.30000000000000004", "-2.5e100"),
    ("bit(1)", "0", "1"),
    ("bit(8)", "5", "53"),
    ("bit(16)", "12", "0x3132"),
    ("bit(64)", "5", "18446744073709551615"),
    ("year", "1901", "2155"),
    ("date", "'1000-01-01'", "'9999-12-31'"),
    ("time(6)", "'-838:59:59'", "'01:02:03.000001'"),
    ("datetime(6)", "'1000-01-01 00:00:00'", "'9999-12-31 23:59:59.999999'"),
    ("timestamp(6) NULL", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.5'"),
    ("char(5)", "'ab '", "''"),
    ("varchar(9)", "'é🙂 '", "'?'"),
    ("tinytext", "'a'", "'é'"),
    ("text", "'a'", "'é'"),
    ("mediumtext", "'a'", "'é'"),
    ("longtext", "'a'", "'é'"),
    ("varchar(9) CHARSET latin1", "'€ü'", "'?'"),
    ("varchar(9) CHARSET ascii", "'a?'", "''"),
    ("varchar(9) CHARSET sjis", "'日本?'", "'表'"),
    ("varchar(9) CHARSET cp932", "X'8790'", "'?'"),
    ("text CHARSET gbk", "'中文'", "'?'"),
    ("varchar(9) CHARSET utf16", "'🙂'", "'?'"),
    ("enum('a','Ж') CHARSET cp1251", "'a'", "'Ж'"),
    ("set('p','q')", "'p,q'", "''"),
    ("json", r#"'{"a": [1.5, "é"]}'"#, "'18446744073709551615'"),
    ("binary(3)", "X'00ff'", "'abc'"),
    ("varbinary(3)", "X'00ff'", "''"),
    ("tinyblob", "X'00ff'", "''"),
    ("blob", "X'00ff'", "''"),
    ("mediumblob", "X'00ff'", "''"),
    ("longblob", "X'00ff'", "''"),
    ("geometry", "POINT(1e15, 1e-16)", "POINT(123456789012345.6, 1e-15)"),
    ("point", "POINT(0.1, -2)", "POINT(1.2345678901234567e-7, 1234567890123456.8)"),
    ("linestring", "ST_GeomFromText('LINESTRING(0 0,1 1)')", "NULL"),
    ("polygon", "ST_GeomFromText('POLYGON((0 0,9 0,9 9,0 0),(5 1,8 1,8 4,5 1))')", "NULL"),
    ("multipoint", "ST_GeomFromText('MULTIPOINT(1 2,3 4)')", "NULL"),
    ("multilinestring", "ST_GeomFromText('MULTILINESTRING((0 0,1 1),(2 2,3 3))')", "NULL"),
    ("multipolygon", "ST_GeomFromText('MULTIPOLYGON(((0 0,1 1,2 0,0 0)))')", "NULL"),
    ("geometrycollection", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))')", "NULL"),
];

fn types_of(server: Server) -> Vec<(&'static str, &'static str, &'static str)> {
    let own: &[_] = match server {
        Newest => &[("vector(2)", "STRING_TO_VECTOR('[1,2]')", "NULL")],
        Maria => &[
            ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "NULL"),
            ("inet4", "'192.0.2.1'", "NULL"),
            ("inet6", "'2001:db8::1'", "NULL"),
        ],
        _ => &[],
    };
    [COMMON, own].concat()
}

fn is_geometry(sql_type: &str) -> bool {
    ["geometry", "point", "linestring", "polygon"].iter().any(|name| sql_type.contains(name))
}

/// SQL that the client prints as text.
fn shown(sql_type: &str, sql: &str) -> String {
    match () {
        () if sql_type.starts_with("bit") => format!("CAST({sql} + 0 AS UNSIGNED)"),
        () if ["binary", "blob", "vector"].iter().any(|name| sql_type.contains(name)) => {
            format!("CONCAT('0x', LOWER(HEX({sql})))")
        }
        () if is_geometry(sql_type) => format!("ST_AsText({sql})"),
        () => sql.to_owned(),
    }
}

/// Takes away what only the spelling of two programs may differ in.
fn normal(sql_type: &str, value: &str) -> String {
    match value {
        "true" | "false" => u8::from(value == "true").to_string(),
        _ if let Some(float) = value.parse::<f64>().ok().filter(|_| ["float", "double"].contains(&sql_type)) => {
            float.to_string()
        }
        _ if sql_type.contains("time") && value.contains('.') => {
            value.trim_end_matches(['Z', '0']).trim_end_matches('.').to_owned()
        }
        _ if sql_type.contains("time") => value.trim_end_matches('Z').to_owned(),
        _ => value.to_owned(),
    }
}

fn with_every_type(server: Server) -> Database {
    let types = types_of(server);
    let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..types.len()).map(item)).join(", ");
    server.with(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, {}); INSERT INTO t VALUES (1, {}), (2, {}); INSERT INTO t (id) VALUES (3)",
        list(&|at| format!("c{at} {}", types[at].0)),
        list(&|at| types[at].1.to_owned()),
        list(&|at| types[at].2.to_owned()),
    ))
}

#[test]
fn every_type_arrives_as_the_server_shows_it_from_a_column_a_view_and_an_expression() {
    let mut faults = Vec::new();
    for server in VERSIONS {
        let (db, types) = (with_every_type(server), types_of(server));
        let forms = ["{}", "COALESCE({}, {})", "IF(id > 0, {}, NULL)", "(SELECT {} FROM t u WHERE u.id = t.id)"];
        for form in forms {
            let value = |at: usize| form.replace("{}", &format!("c{at}"));
            let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..types.len()).map(item)).join(", ");
            let select = format!("SELECT id, {} FROM t", list(&|at| format!("{} AS c{at}", value(at))));
            db.execute(&format!("CREATE OR REPLACE VIEW v AS {select}"));
            let expected =
                db.rows(&format!("SELECT {} FROM t ORDER BY id", list(&|at| shown(types[at].0, &value(at)))));
            let tables = if form == "{}" { &["t", "v"][..] } else { &["v"] };
            let imports = tables.iter().map(|table| db.import(&format!("--table {table} -m 1")).format(Parquet));
            for (way, import) in imports.chain([query(&db, &select)]).enumerate() {
                let rows = sorted(import.succeeds().table().rows);
                assert_eq!(rows.len(), expected.len());
                for (row, expected) in rows.iter().zip(&expected) {
                    for (at, (sql_type, ..)) in types.iter().enumerate() {
                        if normal(sql_type, &row[at + 1]) != normal(sql_type, &expected[at]) {
                            faults.push(format!(
                                "{server:?} {way} {form} {sql_type}: {} for {}",
                                row[at + 1],
                                expected[at]
                            ));
                        }
                    }
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_type_is_stored_again_as_it_was() {
    for server in VERSIONS {
        let (db, types) = (with_every_type(server), types_of(server));
        // Two of its codes stand for one character.
        let compared = types.iter().enumerate().filter(|(_, (sql_type, ..))| !sql_type.ends_with("cp932"));
        let list = Vec::from_iter(compared.map(|(at, _)| format!("HEX(CAST(c{at} AS BINARY))"))).join(", ");
        let files = db.imported("--table t --as-parquetfile -m 1");
        db.execute("CREATE TABLE copy LIKE t");
        for route in ["--no-direct", "--direct"] {
            db.execute("DELETE FROM copy");
            db.export(&files, "--table copy").flags(route).loads(3);
            let [original, copy] =
                ["t", "copy"].map(|table| db.lines(&format!("SELECT {list} FROM {table} ORDER BY id")));
            assert_eq!(copy, original);
        }
    }
}

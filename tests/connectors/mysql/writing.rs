//! What the server would round, cut or replace on the way in.

use super::*;

/// A type, a value that it keeps, and one that it would not.
const MODIFIERS: &[(&str, &str, &str)] = &[
    ("tinyint", "127", "128"),
    ("int unsigned", "0", "-1"),
    ("int", "1", "1.5"),
    ("bigint unsigned", "18446744073709551615", "-1"),
    ("bit(3)", "7", "8"),
    ("bit(64)", "18446744073709551615", "-1"),
    ("decimal(5,2)", "1.25", "1.255"),
    ("decimal(50,2)", "1.25", "1.255"),
    ("float", "1.5", "16777217"),
    ("float(5,2)", "1.25", "1.255"),
    ("double", "0.1", "0.1234567890123456789"),
    ("double(5,2)", "1.25", "1.255"),
    ("year", "1970", "70"),
    ("date", "2024-02-29", "2024-02-29 01:00:00"),
    ("time(1)", "01:02:03.5", "01:02:03.55"),
    ("time", "838:59:59", "839:00:00"),
    ("datetime(1)", "2024-02-29 01:02:03.5", "2024-02-29 01:02:03.55"),
    ("timestamp(1) NULL", "2024-02-29 01:02:03.5", "2024-02-29 01:02:03.55"),
    ("timestamp NULL", "1970-01-01 00:00:01", "1970-01-01 00:00:00"),
    ("char(2)", "ab", "abc"),
    ("varchar(2)", "a ", "ab "),
    ("varchar(2) CHARSET latin1", "€", "ā"),
    ("varchar(2) CHARSET utf8", "é", "🙂"),
    ("varchar(2) CHARSET cp932", "表", "\u{6661}"),
    ("enum('Low','it''s')", "it's", "low"),
    ("enum('é','b')", "é", "e"),
    ("enum('a','b')", "b", "b "),
    ("set('a','B')", "a,B", "a,b"),
    ("binary(4)", r"\x61626364", r"\x6162"),
    ("varbinary(2)", r"\x6162", r"\x616220"),
];
const JSON: &[(&str, &str, &str)] = &[
    ("json", r#"{"p": 1234567890.125}"#, r#"{"p": 1234567890.123456789012}"#),
    ("json", "18446744073709551615", "18446744073709551617"),
    ("json", r#"["1e-400"]"#, "[1e-400]"),
    ("json", r#"{"a": {"a": 1}, "b": "a:"}"#, r#"{"a": 1, "\u0061": 2}"#),
];

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('"', "\"\""))
}

#[test]
fn a_value_that_is_too_fine_for_its_column_is_refused_and_one_that_fits_is_stored_as_it_is() {
    for server in VERSIONS {
        let cases = if server == Maria { MODIFIERS.to_vec() } else { [MODIFIERS, JSON].concat() };
        let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..cases.len()).map(item)).join(",");
        let db = server.with(&format!("CREATE TABLE t (id int, {})", list(&|at| format!("c{at} {}", cases[at].0))));
        let mut text = format!("id,{}\n-1,{}\n", list(&|at| format!("c{at}")), list(&|at| quoted(cases[at].1)));
        for (bad, (.., value)) in cases.iter().enumerate() {
            text += &format!("{bad},{}\n", list(&|at| if at == bad { quoted(value) } else { String::new() }));
        }
        let shown = |at: usize| match cases[at].0 {
            bits if bits.starts_with("bit") => format!("CAST(c{at} AS UNSIGNED)"),
            bytes if bytes.contains("binary") => format!(r"CONCAT('\\x', HEX(c{at}))"),
            _ => format!("c{at}"),
        };
        for route in ["--no-direct", "--direct"] {
            db.execute("DELETE FROM t");
            let dir = input(&text);
            db.export(&dir, "--input-csv --max-errors 99 --reject-dir rejects -m 1")
                .flags(route)
                .run()
                .assert_succeeded();
            let slipped = db.lines("SELECT id FROM t WHERE id >= 0");
            assert_eq!(Vec::from_iter(slipped.iter().map(|id| cases[id.parse::<usize>().unwrap()])), []);
            let stored = db.rows(&format!("SELECT {} FROM t", list(&shown)));
            assert_eq!(stored, [Vec::from_iter(cases.iter().map(|case| case.1))], "{:?}", reasons(&dir)[0]);
            for (at, reason) in reasons(&dir).iter().enumerate() {
                assert_eq!(reason["column"], format!("c{at}"), "{reason}");
            }
        }
    }
}

#[test]
fn what_a_column_alters_is_explained_and_can_be_allowed() {
    let db = Newest.with("CREATE TABLE t (j json, b binary(4))");
    let files = input("j,b\n[1234567890.123456789012],\\x6162\n");
    db.export(&files, "--input-csv").stops(&["`j`", "would round", "longtext"]);
    db.export(&files, "--input-csv --columns b").stops(&["`b`", "zero bytes", "varbinary"]);
    assert_eq!(warned(&db.export(&files, "--input-csv --allow-loss rounded").loads(1), "rounded"), 2);
    assert_eq!(db.lines("SELECT j, HEX(b) FROM t"), ["[1234567890.1234567]|61620000"]);
}

#[test]
fn exactly_those_json_floats_are_refused_that_the_server_would_store_as_others() {
    let mut rng = fastrand::Rng::with_seed(16);
    let mut number = |at| match at % 3 {
        0 => format!("{:?}", rng.f64() * 1000.0),
        1 => format!("{:e}", (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-300..300))),
        _ => format!("{:.4}", rng.f64() * 1e6),
    };
    let numbers = Vec::from_iter((0..600).map(&mut number));
    for server in [Oldest, Newest] {
        let rows = numbers.iter().enumerate().map(|(id, number)| format!("({id}, '{number}')"));
        let db = server.with(&format!(
            "CREATE TABLE t (id int, j json); CREATE TABLE own LIKE t; INSERT INTO own VALUES {}",
            Vec::from_iter(rows).join(", ")
        ));
        let is_kept = |row: &Vec<String>| row[1].parse::<f64>() == numbers[row[0].parse::<usize>().unwrap()].parse();
        let kept = Vec::from_iter(db.rows("SELECT * FROM own ORDER BY id").into_iter().filter(is_kept));
        let text: String = numbers.iter().enumerate().map(|(id, number)| format!("{id},{number}\n")).collect();
        db.export(&input(text), "--max-errors 600 --reject-dir rejects").loads(kept.len());
        assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), kept);
    }
}

#[test]
fn one_emoji_is_not_taken_for_another() {
    for server in VERSIONS {
        let db = server.with(
            "CREATE TABLE t (e enum('🙂', 'x') COLLATE utf8mb4_general_ci, s set('a', 'b🙂') COLLATE utf8mb4_general_ci)",
        );
        db.export(&input("e,s\n😀,a\n"), "--input-csv").stops(&["`e`", "😀"]);
        db.export(&input("e,s\nx,b😀\n"), "--input-csv").stops(&["`s`", "😀"]);
        db.export(&input("e,s\n🙂,\"a,b🙂\"\n"), "--input-csv").loads(1);
        assert_eq!(db.lines("SELECT e, s FROM t"), ["🙂|a,b🙂"]);
    }
}

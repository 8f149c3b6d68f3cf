//! `to_json`, and access by path.

use crate::support::*;

fn documents() -> Database {
    Database::new(
        Postgres,
        r#"CREATE TABLE source (id int, doc json, note text, tags text[], price numeric(22,12));
           INSERT INTO source VALUES
               (1, '{"a": {"b": [10, 1234567890.123456789012, "x\"y\u00e9"]}, "n": null, "0": true}', 'a"b', '{x,NULL}', 1234567890.123456789012),
               (2, ' [{"a": 1, "a": 2}, [], "0"]', NULL, '{}', NULL),
               (3, '"a"', 'id', NULL, 0),
               (4, NULL, '', '{"é"}', -1)"#,
    )
}

#[test]
fn paths_and_to_json_give_postgresqls_answers() {
    let db = documents();
    for expression in [
        "doc -> 'a'",
        "doc -> 'a' -> 'b' ->> 1",
        "doc -> 'a' -> 'b' ->> -1",
        "doc -> 'n'",
        "doc ->> 'n'",
        "doc ->> '0'",
        "doc -> 0 ->> 'a'",
        "doc -> (id - 1)",
        "doc -> -9",
        "doc #> '{a,b,0}'",
        "doc #>> '{0}'",
        "doc #>> '{}'",
        "CASE WHEN doc -> 0 ->> 'a' = '2' AND 'true' IS DISTINCT FROM doc ->> '0' THEN 'yes' END",
        "CAST(doc #>> '{a,b,1}' AS DECIMAL(22, 12))",
        "to_json(doc)",
        "to_json(note)",
        "to_json(tags)",
        "to_json(tags) ->> 0",
        "to_json(price)",
        "to_json(doc -> 'a')",
    ] {
        let query = format!("SELECT id, {expression} AS found FROM source");
        assert_eq!(super::transformed(&db, "--table source", &query).lines(), sorted(db.lines(&query)), "{query}");
    }
}

#[test]
fn a_struct_becomes_an_object_with_its_documents_inside_and_can_be_stepped_into() {
    let query = "SELECT to_json(named_struct('id', id, 'doc', doc, 'tags', tags)) AS whole, \
                 named_struct('note', note) ->> 'note' AS part FROM source WHERE id = 3";
    let table = super::transformed(&documents(), "--table source", query);
    assert_eq!(table.lines(), [r#"{"id":3,"doc":"a","tags":null}|id"#]);
}

#[test]
fn a_number_that_is_carried_as_text_is_a_number_in_json() {
    let db = Database::new(Postgres, "CREATE TABLE source (n numeric); INSERT INTO source VALUES (1.50), ('NaN')");
    let query = "SELECT to_json(n) AS alone, to_json(named_struct('n', n)) AS within FROM source";
    let expected = [r#""NaN"|{"n":"NaN"}"#, r#"1.50|{"n":1.50}"#];
    assert_eq!(super::transformed(&db, "--table source", query).lines(), expected);
}

#[test]
fn text_that_is_not_json_fails_the_run_and_is_named() {
    let import = |query: &str| documents().import("--table source").with("--transform", query).run();
    import("SELECT note ->> 'a' AS a FROM source WHERE id = 1").assert_failed(&["note", "a\"b", "not JSON"]);
    import("SELECT doc -> 1.5 AS a FROM source").assert_failed(&["a key or a position"]);
}

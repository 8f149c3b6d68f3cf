//! A lookup's CSV is found its header and separator as an export's is.

use super::*;

fn joined(content: impl AsRef<[u8]>, query: &str) -> Vec<String> {
    println!("{:?} {query}", String::from_utf8_lossy(content.as_ref()));
    let (db, dir) = (people(Sqlite), Directory::new());
    let import = db.import("--table people --lookup l=l.csv").with("--transform", query).format(Parquet);
    import.within(dir.write("l.csv", content)).succeeds().table().lines()
}

#[test]
fn a_lookup_may_be_saved_by_a_spreadsheet() {
    let table = "name;team\r\nann;red, 1,5\r\n;\r\nbob;007\r\n";
    for content in [
        table.into(),
        format!("sep=;\n{table}").into(),
        format!("Our teams;\n;\n{table}").into(),
        format!("# Exported: 2024-01-02\n{}", table.replace(';', "|")).into(),
        utf_16(&format!("\u{feff}{}", table.replace(';', "\t")), u16::to_le_bytes),
    ] {
        assert_eq!(joined(content, "SELECT id, team FROM source JOIN l USING (name)"), ["1|red, 1,5", "2|007"]);
    }
}

#[test]
fn a_lookups_header_may_be_in_capitals() {
    for query in [
        "SELECT id, team FROM source JOIN l USING (name)",
        "SELECT id, x.team FROM l x JOIN source USING (name) WHERE x.name = 'ann'",
        "SELECT id, team FROM source NATURAL JOIN l",
        "SELECT s.id, l.team FROM source s JOIN l ON l.name = s.name",
        "SELECT s.ID, l.TEAM FROM source s JOIN l ON l.NAME = s.NAME",
    ] {
        assert_eq!(joined("NAME,TEAM\nann,red\n", query), ["1|red"]);
    }
}

#[test]
fn a_lookups_point_that_may_stand_between_thousands_is_not_taken_for_a_decimal_one() {
    let (db, dir) = (Database::new(Postgres, SALES), input("id\n1\n"));
    duckdb(&format!("COPY (SELECT '1' AS id) TO '{}'", dir.path("ids.parquet").display()));
    for source in ["--input-csv", "--export-dir ids.parquet"] {
        let export = |weight: &str| {
            let query = format!("SELECT id, {weight} AS weight FROM source JOIN l USING (id)");
            db.export(&dir, source).flags("--lookup l=l.csv").with("--transform", &query)
        };
        dir.write("l.csv", "id;kg\n1;1.500\n");
        export("kg").stops(&["`weight`", "1.500", "CAST"]);
        export("CAST(replace(replace(kg, '.', ''), ',', '.') AS DECIMAL(18, 4))").loads(1);
        assert_eq!(take(&db, "weight"), ["1500.000"]);
        dir.write("l.csv", "id,kg\n1,1.500\n");
        export("kg").loads(1);
        assert_eq!(take(&db, "weight"), ["1.500"]);
    }
}

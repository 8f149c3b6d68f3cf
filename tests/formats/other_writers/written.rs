//! sqarrow's own files must not mislead other readers.

use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, RecordBatch, StringViewArray, UInt32Array};
use arrow::datatypes::Int8Type;
use sqarrow_formats::parquet::{Options, Writer};
use sqarrow_formats::{Codec, Encoder, Losses};

use super::*;

#[test]
fn readers_that_skip_by_bounds_find_nan_and_spark_reads_the_year_one() {
    let setup = "CREATE TABLE t (x float8, y real, day date, seen timestamptz);
        INSERT INTO t SELECT x, x, '0001-01-01', '0001-01-01 00:00:00+00' FROM unnest('{1,2,NaN}'::float8[]) x";
    let db = Database::new(Postgres, setup);
    for types in ["--types native", "--types hive --allow-loss julian_in_hive"] {
        let dir = db.imported(&format!("--table t -m 1 --as-parquetfile {types}"));
        for column in ["x", "y"] {
            let files = dir.path("in/*.parquet");
            assert_eq!(duckdb(&format!("SELECT count(*) FROM '{}' WHERE {column} > 5", files.display())), ["1"]);
        }
        // The first two are Spark 3's defaults.
        let strict =
            ["datetimeRebaseMode 'EXCEPTION'", "int96RebaseMode 'EXCEPTION'", &format!("path '{}'", dir.url("in"))];
        let view = unique_name();
        let create = format!("CREATE TEMPORARY VIEW {view} USING parquet OPTIONS ({})", strict.join(", "));
        Metastore::Hive4.ask(json!(["execute", "default", false, [create]]));
        let query = format!("SELECT day, seen FROM {view} WHERE x > 5 AND y > 5");
        let rows = Table::from_reply(Metastore::Hive4.ask(json!(["query", "default", false, query])));
        assert_eq!(rows.lines(), ["0001-01-01|0001-01-01 00:00:00"]);
    }
}

#[test]
fn views_dictionaries_and_unsigned_numbers_are_written_whole() {
    let words = [Some("a string too long to lie in its view"), None, Some("12")];
    let columns: [(_, ArrayRef, _); 3] = [
        ("view", Arc::new(StringViewArray::from_iter(words)), true),
        ("coded", Arc::new(DictionaryArray::<Int8Type>::from_iter(words)), true),
        ("unsigned", Arc::new(UInt32Array::from(vec![u32::MAX, 1, 2])), true),
    ];
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let options = Options { codec: Codec::None, for_hive: false, row_group_bytes: 1 << 20, parallel: false };
    let mut writer = Box::new(Writer::new(batch.schema(), options).unwrap());
    let start = writer.write(&batch, &mut Losses::default()).unwrap();
    let dir = input([start, writer.finish().unwrap()].concat().concat());
    let query = format!("FROM read_parquet('{}') WHERE unsigned > 1", dir.path("in/part").display());
    assert_eq!(duckdb(&query), [format!("{0}|{0}|4294967295", words[0].unwrap()), "12|12|2".to_owned()]);
}

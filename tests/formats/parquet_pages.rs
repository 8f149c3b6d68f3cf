//! sqarrow's writer of Parquet's pages against the library's.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use sqarrow_formats::parquet::{Options, Writer};
use sqarrow_formats::{Codec, Encoder, Losses};

fn random_batch(random: &mut fastrand::Rng) -> RecordBatch {
    let rows = random.choice([1, 7, 1000, 20_000]).unwrap();
    let (spread, null_share) = (1 << random.u32(..31), random.choice([0.0, 0.01, 0.5, 1.0]).unwrap());
    let keys = Vec::from_iter((0..rows).map(|_| (random.f64() >= null_share).then(|| random.i32(-spread..spread))));
    let narrow = Int32Array::from(keys.clone());
    let wide: Int64Array = narrow.unary(|key| i64::from(key) << 32);
    let texts: StringArray =
        keys.iter().map(|key| key.map(|key| format!("é{key}").repeat(key.rem_euclid(4) as usize))).collect();
    let decimals = |digits: u8, shift: u32| -> ArrayRef {
        let units: Decimal128Array = narrow.unary(|key| i128::from(key / 4) << shift);
        Arc::new(units.with_precision_and_scale(digits, 2).unwrap())
    };
    let columns = [
        cast(&narrow, &DataType::Date32).unwrap(),
        cast(&narrow, &DataType::Int16).unwrap(),
        cast(&narrow, &DataType::Float64).unwrap(),
        cast(&wide, &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap(),
        cast(&texts, &DataType::Binary).unwrap(),
        decimals(9, 0),
        decimals(18, 30),
        decimals(38, 95),
        Arc::new(texts),
        Arc::new(wide),
        Arc::new(narrow.clone()),
    ];
    let named = columns.into_iter().enumerate().map(|(index, array)| (format!("c{index}"), array, true));
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

/// A file's rows, and each column's least and greatest value and count of NULL.
fn contents(file: Vec<u8>) -> (RecordBatch, Vec<(ArrayRef, ArrayRef, UInt64Array)>) {
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file)).unwrap();
    let (schema, groups) = (reader.schema().clone(), reader.metadata().row_groups());
    let statistics = Vec::from_iter(schema.fields().iter().map(|field| {
        let column = StatisticsConverter::try_new(field.name(), &schema, reader.parquet_schema()).unwrap();
        let nulls = column.row_group_null_counts(groups).unwrap();
        (column.row_group_mins(groups).unwrap(), column.row_group_maxes(groups).unwrap(), nulls)
    }));
    let batches = Vec::from_iter(reader.build().unwrap().map(Result::unwrap));
    (concat_batches(&schema, &batches).unwrap(), statistics)
}

#[test]
fn both_writers_give_the_same_values_and_statistics() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let batch = random_batch(&mut random);
        let codec = random.choice([Codec::None, Codec::Snappy, Codec::Zstd]).unwrap();
        let options = Options { codec, for_hive: false, row_group_bytes: 64 << 20, parallel: random.bool() };
        let mut own = Box::new(Writer::new(batch.schema(), options).unwrap());
        let (cut, mut parts) = (random.usize(..batch.num_rows()), Vec::new());
        for slice in [batch.slice(0, cut), batch.slice(cut, batch.num_rows() - cut)] {
            parts.extend(own.write(&slice, &mut Losses::default()).unwrap());
        }
        parts.extend(own.finish().unwrap());
        let mut library = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        library.write(&batch).unwrap();

        let (ours, theirs) = (contents(parts.concat()), contents(library.into_inner().unwrap()));
        assert!(ours.0.columns() == theirs.0.columns() && ours.0.columns() == batch.columns(), "seed {seed}");
        assert_eq!(ours.1, theirs.1, "seed {seed}");
    }
}

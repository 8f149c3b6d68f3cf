//! The loops that touch every value, each in rows a second on one core.

mod sample;

use std::hint::black_box;
use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::Compression;
use ::parquet::file::properties::{EnabledStatistics, WriterProperties};
use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::DataType;
use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::jdbc;
use sqarrow_formats::text::formatter::Formatter;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::{Layout, RecordReader};
use sqarrow_formats::{Codec, Encoder, Losses, avro, parquet, text};

use sample::Sample;

/// `work` returns how many rows it handled, so that a loop which does nothing cannot pass for a fast one.
fn measure(criterion: &mut Criterion, (group, name): (&str, &str), rows: usize, mut work: impl FnMut() -> usize) {
    criterion
        .benchmark_group(group)
        .throughput(Throughput::Elements(rows as u64))
        .bench_function(name, |bencher| bencher.iter(|| assert_eq!(work(), rows)));
}

fn encode(mut encoder: Box<dyn Encoder>, batch: &RecordBatch) -> Vec<Bytes> {
    let mut parts = encoder.write(batch, &mut Losses::default()).unwrap();
    parts.extend(encoder.finish().unwrap());
    parts
}

fn measure_writer(
    criterion: &mut Criterion,
    id: (&str, &str),
    batch: &RecordBatch,
    new: impl Fn() -> Box<dyn Encoder>,
) {
    measure(criterion, id, batch.num_rows(), || {
        assert!(encode(new(), black_box(batch)).iter().map(Bytes::len).sum::<usize>() > batch.num_rows());
        batch.num_rows()
    });
}

fn hot_loops(criterion: &mut Criterion) {
    let (postgres, mariadb) = (Sample::from_postgres(), Sample::from_mariadb());
    for (name, sample) in [("postgres", &postgres), ("mysql", &mariadb)] {
        measure(criterion, ("wire", name), sample.chunk.rows(), || black_box(sample.decode()).num_rows());
    }
    let batch = postgres.decode();
    parquet_writing(criterion, &batch);
    text_writing_and_cutting(criterion, &batch);
    value_parsing(criterion, &batch);
    avro_writing_and_reading(criterion, &batch);
}

fn parquet_writing(criterion: &mut Criterion, batch: &RecordBatch) {
    for (name, codec) in [("write", Codec::None), ("write_snappy", Codec::Snappy)] {
        measure_writer(criterion, ("parquet", name), batch, || {
            let options = parquet::Options { codec, for_hive: false, row_group_bytes: 32 << 20, parallel: false };
            Box::new(parquet::Writer::new(batch.schema(), options).unwrap())
        });
    }
    // The library's own writer, with the same limits and statistics, shows what sqarrow's page writer gains.
    for (name, compression) in
        [("library_write", Compression::UNCOMPRESSED), ("library_write_snappy", Compression::SNAPPY)]
    {
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_dictionary_page_size_limit(256 << 10)
            .set_data_page_size_limit(256 << 10)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192)
            .build();
        measure(criterion, ("parquet", name), batch.num_rows(), || {
            let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.clone())).unwrap();
            writer.write(black_box(batch)).unwrap();
            writer.close().unwrap().file_metadata().num_rows() as usize
        });
    }
}

fn text_writing_and_cutting(criterion: &mut Criterion, batch: &RecordBatch) {
    let schema = batch.schema();
    for (group, layout) in [("text", Layout::default()), ("csv", Layout::csv())] {
        let writer = || -> Box<dyn Encoder> {
            let is_string = schema.fields().iter().map(|field| field.data_type() == &DataType::Utf8).collect();
            Box::new(text::Writer::new(&schema, is_string, layout.clone(), TimeZone::UTC, Codec::None).unwrap())
        };
        measure_writer(criterion, (group, "write"), batch, writer);

        let file = encode(writer(), batch).concat();
        measure(criterion, (group, "cut"), batch.num_rows() + usize::from(layout.csv), || {
            let mut reader = RecordReader::new(&file[..], &layout, false);
            std::iter::from_fn(|| reader.next_records().unwrap()).map(|run| run.records.len()).sum()
        });
    }
}

fn value_parsing(criterion: &mut Criterion, batch: &RecordBatch) {
    let parsing = Parsing::default();
    for (name, column) in [("integer", "part_key"), ("decimal", "price"), ("date", "shipped")] {
        let column = batch.column_by_name(column).unwrap();
        let texts: StringArray = Formatter::plain().strings(column).unwrap();
        measure(criterion, ("parse", name), batch.num_rows(), || {
            let mut faults = Vec::new();
            black_box(parsing.column(&texts, column.data_type(), &mut faults).unwrap()).len() - faults.len()
        });
    }
}

fn avro_writing_and_reading(criterion: &mut Criterion, batch: &RecordBatch) {
    let schema = batch.schema();
    let notes = |name: &String| avro::ColumnNotes { source_name: name.clone(), jdbc_type: jdbc::OTHER };
    let columns = schema.fields().iter().map(|field| notes(field.name())).collect();
    let record = avro::Record { name: "lineitem".into(), table: "lineitem".into(), columns, bounded: Vec::new() };
    let writer = || -> Box<dyn Encoder> { Box::new(avro::Writer::new(&schema, &record, Codec::None).unwrap()) };
    measure_writer(criterion, ("avro", "write"), batch, writer);

    let file = Arc::new(Bytes::from(encode(writer(), batch).concat()));
    measure(criterion, ("avro", "read"), batch.num_rows(), || {
        avro::File::open(file.clone()).unwrap().read().unwrap().map(|batch| batch.unwrap().num_rows()).sum()
    });
}

criterion_group!(benches, hot_loops);
criterion_main!(benches);

//! Other programs' Parquet, Avro and compressed files.

//! Writing JSON lines.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::DataType;
use bytes::Bytes;

use super::value::is_number;
use crate::format::WriteOptions;
use crate::text::Compressor;
use crate::{Encoder, Losses, Result, json};

pub struct Writer {
    /// For each column, its quoted name and a colon.
    keys: Vec<String>,
    /// For each column, whether its strings are numbers, which need no quotes.
    is_number: Vec<bool>,
    compressor: Compressor,
}

impl Writer {
    pub fn new(options: &WriteOptions<'_>) -> Result<Self> {
        let fields = options.schema.fields().iter();
        let columns = fields.clone().zip(&options.sources);
        Ok(Self {
            keys: fields.map(|field| format!("{}:", serde_json::Value::from(field.name().as_str()))).collect(),
            is_number: columns
                .map(|(field, source)| source.is_number_as_text && field.data_type() == &DataType::Utf8)
                .collect(),
            compressor: Compressor::new(options.codec)?,
        })
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<Vec<Bytes>> {
        let columns = batch.columns().iter().map(|array| json::to_json(array)).collect::<Result<Vec<_>>>()?;
        let mut out = String::new();
        for row in 0..batch.num_rows() {
            out.push('{');
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                out.push_str(&self.keys[index]);
                let text = if column.is_valid(row) { column.value(row) } else { "null" };
                let bare = self.is_number[index].then(|| text.trim_matches('"')).filter(|bare| is_number(bare));
                out.push_str(bare.unwrap_or(text));
            }
            out.push_str("}\n");
        }
        Ok(vec![self.compressor.push(out.into_bytes())?.into()])
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.compressor.finish()?.into()])
    }
}

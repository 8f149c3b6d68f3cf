//! Writing JSON lines.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use bytes::Bytes;
use serde::de::IgnoredAny;

use super::value::is_number;
use crate::format::WriteOptions;
use crate::text::Compressor;
use crate::{Encoder, LossKind, Losses, Result, json};

pub struct Writer {
    /// For each column, its quoted name and a colon.
    keys: Vec<String>,
    /// For each column, whether its strings are numbers, which need no quotes.
    is_number: Vec<bool>,
    /// For each column, whether it is JSON that is written as such. A manifest can tell that from a string; nothing else can.
    is_json: Vec<bool>,
    compressor: Compressor,
}

impl Writer {
    pub fn new(options: &WriteOptions<'_>) -> Result<Self> {
        let fields = options.schema.fields().iter();
        let columns = fields.clone().zip(&options.sources);
        Ok(Self {
            keys: fields.map(|field| format!("{}:", serde_json::Value::from(field.name().as_str()))).collect(),
            is_json: options.sources.iter().map(|source| source.is_json && options.file_name.is_some()).collect(),
            is_number: columns
                .map(|(field, source)| source.is_number_as_text && field.data_type() == &DataType::Utf8)
                .collect(),
            compressor: Compressor::new(options.codec)?,
        })
    }
}

impl Encoder for Writer {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<Vec<Bytes>> {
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
                let own =
                    batch.column(index).as_string_opt::<i32>().filter(|_| self.is_json[index] && column.is_valid(row));
                if let Some(json) =
                    own.map(|own| own.value(row)).filter(|json| serde_json::from_str::<IgnoredAny>(json).is_ok())
                {
                    if json.trim() == "null" {
                        let detail = "JSON's null cannot be told from NULL in JSON lines that have no manifest";
                        losses.note_with(LossKind::Unrepresentable, index, row, || Some(detail.to_owned()));
                    }
                    // A line break in JSON is only ever white space.
                    out.extend(json.chars().map(|c| if c == '\n' || c == '\r' { ' ' } else { c }));
                    continue;
                }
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

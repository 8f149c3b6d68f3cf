//! What the fuzz target runs. Any input may be refused, and none may cause a panic.

use std::io::Read;

use arrow::array::StringArray;
use arrow::datatypes::{DataType, TimeUnit};

use super::parse::Parsing;
use super::{Enclose, Layout, RecordReader};

type Cut = Vec<(u64, Vec<Vec<u8>>)>;

/// The first byte chooses the layout, and the second where a read ends. That must make no difference.
pub fn text(input: &[u8]) {
    let Some((&[style, boundary], text)) = input.split_first_chunk() else { return };
    let mut layout = [Layout::default, Layout::default, Layout::csv, Layout::hive][usize::from(style & 3)]();
    if style & 3 == 1 {
        layout.enclose = Some(if style & 4 > 0 { Enclose::Always('"') } else { Enclose::WhenNeeded('"') });
        layout.escape = (style & 8 > 0).then_some('\\');
        layout.field_terminator = if style & 16 > 0 { '¦' } else { ',' };
    }
    let (head, tail) = text.split_at(usize::from(boundary).min(text.len()));
    let whole = cut(text, &layout, style);
    assert_eq!(whole, cut(head.chain(tail), &layout, style));

    let fields = whole.iter().flatten().flat_map(|(_, fields)| fields);
    let texts: StringArray = fields.take(8).map(|field| str::from_utf8(field).ok()).collect();
    let parsing = Parsing { non_finite: style & 4 > 0, trims: layout.csv, base64: layout.hive, ..Parsing::default() };
    const MICROS: TimeUnit = TimeUnit::Microsecond;
    use DataType::*;
    let numbers = [Boolean, Int8, Int64, Float32, Float64, Decimal128(38, 10), Decimal128(5, 2), Binary];
    let times =
        [Date32, Time64(MICROS), Duration(MICROS), Timestamp(MICROS, None), Timestamp(MICROS, Some("UTC".into()))];
    for to in numbers.iter().chain(&times) {
        assert_eq!(parsing.column(&texts, to, &mut Vec::new()).map(|array| array.len()).ok(), Some(texts.iter().len()));
    }
}

fn cut(input: impl Read, layout: &Layout, style: u8) -> Option<Cut> {
    let (mut reader, mut records) = (RecordReader::new(input, layout, style & 32 > 0), Vec::new());
    reader.skip_lines((style >> 6).into()).ok()?;
    while let Some(run) = reader.next_records().ok()? {
        for record in &run.records {
            let fields = (0..record.field_count()).filter_map(|index| run.field(record, index));
            records.push((record.line, fields.map(|(bytes, _)| bytes.to_vec()).collect()));
        }
    }
    Some(records)
}

#[cfg(test)]
mod tests {
    #[test]
    fn random_text_is_cut_alike_however_it_arrives() {
        let (mut random, letters) = (fastrand::Rng::with_seed(1), b"019-:. e,\"\\\r\n\x01");
        for _ in 0..2000 {
            let mut input = vec![random.u8(..), random.u8(..30)];
            input.extend((0..random.usize(..30)).filter_map(|_| random.choice(letters)));
            super::text(&input);
        }
    }
}

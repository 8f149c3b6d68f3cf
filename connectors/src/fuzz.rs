//! What the fuzz targets run. Any input may be refused, and none may cause a panic or an invalid array.

use bytes::Bytes;

use crate::db::{Chunk, Column, Dialect, Endpoint, Origin, Relation, Scan, Selection};
use crate::mysql::dialect::MYSQL;
use crate::postgres::dialect::POSTGRES;
use crate::{mysql, postgres};
use crate::{redact, without_password};

/// The first bytes choose a column's type, and the rest is its value. The same bytes are also tried as whole rows.
pub fn wire(input: &[u8]) {
    let Some((&[kind, flags, precision, scale], value)) = input.split_first_chunk() else { return };
    let length = |extra: usize| ((value.len() + extra) as u32).to_be_bytes();
    let data_row = [b"D", &length(10)[..], &[0, 1], &length(0), value].concat();
    let packet = [&[0, 0, 0, 0, 0, 0], value].concat();
    for (dialect, column, row) in [
        (POSTGRES, Some(postgres::fuzzed_column(kind, flags, precision, scale)), data_row),
        (MYSQL, mysql::fuzzed_column(kind, flags, precision, scale), packet),
    ] {
        let Some(column) = column else { continue };
        decode(dialect, vec![column.clone()], &row, 1);
        decode(dialect, vec![column; 2], value, 1 + usize::from(flags >> 6));
    }
}

fn decode(dialect: Dialect, columns: Vec<Column>, data: &[u8], rows: usize) {
    let projection = (0..columns.len()).collect();
    let relation = Relation::new(dialect, Origin::Query(String::new()), &Selection::Query(String::new()), columns, &[]);
    let chunk = Chunk { data: Bytes::copy_from_slice(data), rows };
    for array in
        Scan::new(&relation, projection, Vec::new()).decode(&chunk).iter().flat_map(|rows| rows.batch.columns())
    {
        assert_eq!(array.to_data().validate_full().map_err(|error| error.to_string()), Ok(()));
    }
}

pub fn url(text: &str) {
    redact(text);
    if let (Ok(whole), Ok(stored)) = (Endpoint::parse(text), Endpoint::parse(&without_password(text))) {
        assert_eq!(stored.password, None, "{text}");
        assert_eq!(whole.dialect, stored.dialect);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn random_rows_decode_to_valid_arrays_or_are_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let length = random.usize(4..40);
            let byte = |at| if at >= 4 && random.bool() { random.u8(..3) } else { random.u8(..) };
            super::wire(&(0..length).map(byte).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_stored_url_has_no_password() {
        for url in ["mysql://u:p@db/x", "postgresql://db/x?PASS%77ORD=p"] {
            super::url(url);
        }
    }
}

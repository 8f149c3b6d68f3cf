//! The types that CSV's columns are given.

use arrow::array::StringArray;
use sqarrow_formats::text::csv::types::TypeInference;
use sqarrow_formats::text::parse::Parsing;
use sqarrow_formats::text::show;
use sqarrow_formats::type_names;

/// The first column's type, and its values as they are then read.
fn typed(separator: char, columns: &[&[&str]]) -> String {
    let mut inference = TypeInference::new(Default::default(), Vec::new());
    inference.observe_separator(separator);
    for (index, values) in columns.iter().enumerate() {
        inference.observe(&index.to_string(), values.iter().copied());
    }
    let Some(found) = inference.finish().remove("0") else { return "text".to_owned() };
    let (texts, mut faults) = (found.normalise(StringArray::from(columns[0].to_vec())), Vec::new());
    let array = Parsing::default().column(&texts, &found.data_type, &mut faults).unwrap();
    assert_eq!(faults, []);
    let values = Vec::from_iter((0..array.len()).map(|row| show(&array, row)));
    format!("{}: {}", type_names::name(&found.data_type), values.join(" | "))
}

#[test]
fn a_type_holds_every_value() {
    let cases: [(&[&str], &str); 10] = [
        (&["0", "-9223372036854775808"], "int64: 0 | -9223372036854775808"),
        (&["1", "9223372036854775808"], "decimal(38,0): 1 | 9223372036854775808"),
        (&["0.10", "-100"], "decimal(15,2): 0.10 | -100.00"),
        (&["1,234.50", "1.234"], "decimal(15,3): 1234.500 | 1.234"),
        (&["1e300", "0.1"], "double: 1e300 | 0.1"),
        (&["12E3", "1203"], "text"),
        (&["true", "FALSE"], "boolean: true | false"),
        (&["2024-02-29"], "date: 2024-02-29"),
        (&["2024-01-02T03:04", "2024-01-02 03:04:05.5"], "timestamp: 2024-01-02 03:04:00 | 2024-01-02 03:04:05.5"),
        (&["2024-01-02T03:04:05+02:00"], "instant: 2024-01-02 01:04:05+00:00"),
    ];
    for (values, expected) in cases {
        assert_eq!(typed(',', &[values]), expected);
    }
}

#[test]
fn what_would_change_or_is_mixed_stays_text() {
    let cases: [&[&str]; 18] = [
        &["1", "00501"],
        &["+4915112345678"],
        &["1", " 2"],
        &["1", "N/A"],
        &["-0.0"],
        &["192.168.100.200"],
        &["1,2"],
        &["1e5", "9007199254740993"],
        &["1e999"],
        &["123456789012345678901234567890", "0.123456789"],
        &["true", "1"],
        &["2023-02-29"],
        &["2024-01-02", "2024-01-02 03:04:05"],
        &["2024-01-02 03:04:05", "2024-01-02 03:04:05Z"],
        &["2024-01-02 03:04:05.1234567"],
        &["01/02/2024"],
        &["13/01/2024", "01/13/2024"],
        &["31.12.24"],
    ];
    for values in cases {
        assert_eq!(typed(',', &[values]), "text", "{values:?}");
    }
}

#[test]
fn local_notations_are_read_where_they_have_one_meaning() {
    assert_eq!(typed(';', &[&["1.234,5", "0,25"]]), "decimal(15,2): 1234.50 | 0.25");
    assert_eq!(typed(';', &[&["1,234"]]), "text");
    assert_eq!(typed(';', &[&["1,234"], &["0,5"]]), "decimal(15,3): 1.234");
    assert_eq!(typed(';', &[&["1.234"], &["0,5"]]), "text");
    assert_eq!(typed(';', &[&["01.02.2024", "31.12.2024"]]), "date: 2024-02-01 | 2024-12-31");
    assert_eq!(typed(';', &[&["01.02.2024"], &["31.12.2024"]]), "date: 2024-02-01");
    assert_eq!(typed(',', &[&["12/31/2024 1:05 PM"]]), "timestamp: 2024-12-31 13:05:00");
}

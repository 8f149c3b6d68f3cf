//! Values that do not arrive exactly.

/// A way in which a value or a row does not arrive exactly. It fails a run unless it is allowed, and is then counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossKind {
    /// The column's form cannot hold the value, which has become NULL.
    Unrepresentable,
    ZeroDate,
    DelimiterInValue,
    NullMarkerInValue,
    TimeCutToMillis,
    /// A local time that a change of the clocks skips or repeats.
    ClockChange,
    /// Line breaks or `\001` were dropped or replaced on request.
    HiveDelimitersChanged,
    /// A number was read as a float on request.
    RoundedToFloat,
    /// It has more digits than the type of a table's column.
    RoundedToColumn,
    /// A timestamp in Parquet is from before the Gregorian calendar.
    JulianInHive,
    /// A part of an HBase row key holds the character that joins the parts.
    SeparatorInKey,
    /// HBase cannot hold a row that has no cell.
    KeyOnlyRow,
    /// Rows have the same HBase row key, and overwrite each other.
    SharedRowKey,
    /// A quote in text that has no quoting, which readers of CSV take for the start of a quoted field.
    QuoteInValue,
    /// Row security hides rows from the account.
    RowSecurity,
    /// Splits that share no snapshot are cut by a key that can change, so a row may be missed or repeated.
    MovedRows,
    /// An export rounded a value to fit its column.
    Rounded,
    /// An exported record has more fields than the job names.
    IgnoredFields,
    /// An exported record has too few fields, and NULL stood for the rest.
    ShortRow,
    /// An export stored `\N` as text.
    HiveNullMarker,
    /// An export sent an empty value to Oracle, which stores it as NULL.
    EmptyAsNull,
    /// Records of one input of a merge share a key, and only the last is kept.
    RepeatedKey,
    /// MySQL warned while it computed the rows, as it does when it cuts a value to a type.
    ServerWarning,
    /// The server did not store an exported row, as when a trigger drops it.
    SkippedRow,
    /// The account may not move a sequence past the exported values.
    StaleSequence,
}

impl LossKind {
    /// Every kind, under its name in flags, reports and manifests.
    pub const NAMED: &[(&str, Self)] = &[
        ("unrepresentable", Self::Unrepresentable),
        ("zero_date", Self::ZeroDate),
        ("delimiter_in_value", Self::DelimiterInValue),
        ("null_marker_in_value", Self::NullMarkerInValue),
        ("quote_in_value", Self::QuoteInValue),
        ("time_cut_to_millis", Self::TimeCutToMillis),
        ("clock_change", Self::ClockChange),
        ("hive_delimiters_changed", Self::HiveDelimitersChanged),
        ("rounded_to_float", Self::RoundedToFloat),
        ("rounded_to_column", Self::RoundedToColumn),
        ("julian_in_hive", Self::JulianInHive),
        ("separator_in_key", Self::SeparatorInKey),
        ("key_only_row", Self::KeyOnlyRow),
        ("shared_row_key", Self::SharedRowKey),
        ("row_security", Self::RowSecurity),
        ("moved_rows", Self::MovedRows),
        ("rounded", Self::Rounded),
        ("ignored_fields", Self::IgnoredFields),
        ("short_row", Self::ShortRow),
        ("hive_null_marker", Self::HiveNullMarker),
        ("empty_as_null", Self::EmptyAsNull),
        ("repeated_key", Self::RepeatedKey),
        ("server_warning", Self::ServerWarning),
        ("skipped_row", Self::SkippedRow),
        ("stale_sequence", Self::StaleSequence),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }
}

/// The losses of one kind in one column of a batch.
#[derive(Debug, Clone)]
pub struct Loss {
    pub kind: LossKind,
    pub column: usize,
    pub count: u64,
    pub first_row: usize,
    /// What was wrong with the first value, where the kind does not say it all.
    pub detail: Option<String>,
}

#[derive(Debug, Default)]
pub struct Losses(pub Vec<Loss>);

impl Losses {
    pub fn note(&mut self, kind: LossKind, column: usize, row: usize) {
        self.note_with(kind, column, row, || None);
    }

    pub fn note_with(&mut self, kind: LossKind, column: usize, row: usize, detail: impl FnOnce() -> Option<String>) {
        match self.0.iter_mut().rev().find(|loss| loss.kind == kind && loss.column == column) {
            Some(loss) => loss.count += 1,
            None => self.0.push(Loss { kind, column, count: 1, first_row: row, detail: detail() }),
        }
    }
}

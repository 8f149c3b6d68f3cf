//! Values that do not arrive exactly.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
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

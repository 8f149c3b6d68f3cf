//! What the catalog shows of changes to a table that give old rows other values, and leave its columns' names alone.

#[derive(Debug, Clone, Default)]
pub struct TableState {
    /// For each partition: a name for its storage, which changes when it is truncated or rewritten, and SQL for its rows.
    pub partitions: Vec<(String, String)>,
    /// Text that changes when the table is altered, on a server that does not number its columns.
    pub revision: Option<String>,
    /// With a revision, for each column: its name, and SQL for the rows that are not as adding it would leave them.
    pub filled: Vec<(String, String)>,
}

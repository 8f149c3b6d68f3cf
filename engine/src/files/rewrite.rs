//! Stored files that are to be written again, and which of their rows leave.

use std::collections::HashSet;

use crate::files::read::Listed;
use crate::state::file_source::FileSource;
use crate::values::keys::KeyRange;

/// Stored files that are to be written again, less the rows that leave.
pub struct Rewrite {
    pub files: Vec<Old>,
    /// They become one file for each directory, together with the run's new ones.
    pub as_one: bool,
    /// They leave the target.
    pub are_of_target: bool,
    /// The paths of the target's files, written again or not, that count as the run's own source's from now on.
    pub claimed: HashSet<String>,
}

/// A stored file, and which of its rows leave.
pub struct Old {
    pub listed: Listed,
    /// Known once its keys have been read.
    pub rows: Option<u64>,
    pub keys: Option<KeyRange>,
    /// That of the file that takes its place.
    pub source: Option<FileSource>,
    /// Another command has brought its rows, so they leave only for newer versions.
    pub is_kept_from_deletes: bool,
    /// A bit for each row that leaves.
    dropped: Vec<u64>,
}

impl Old {
    pub fn new(listed: Listed) -> Self {
        let recorded = listed.recorded();
        Self {
            rows: recorded.map(|file| file.rows),
            keys: recorded.and_then(|file| file.keys.clone()),
            source: None,
            is_kept_from_deletes: false,
            listed,
            dropped: Vec::new(),
        }
    }

    pub fn drop_row(&mut self, row: u64) {
        let word = (row / 64) as usize;
        self.dropped.resize(self.dropped.len().max(word + 1), 0);
        self.dropped[word] |= 1 << (row % 64);
    }

    pub fn loses_rows(&self) -> bool {
        !self.dropped.is_empty()
    }

    pub fn dropped_rows(&self) -> u64 {
        self.dropped.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub fn keeps(&self, row: usize) -> bool {
        self.dropped.get(row / 64).is_none_or(|word| word >> (row % 64) & 1 == 0)
    }
}

//! What a merge of two directories is to do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Codec, LossKind, TextLayout, Zone};

/// The settings of a merge of two directories.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merge {
    pub key: Vec<String>,
    /// The names of the fields of text that has neither a manifest nor a header.
    pub columns: Vec<String>,
    /// For text that has no manifest.
    pub text: TextLayout,
    /// A local jar from [`Engine::codegen`], for text or SequenceFiles whose columns nothing else gives.
    pub jar: Option<PathBuf>,
    /// The class that the jar must have.
    pub class_name: Option<String>,
    /// The zone in which the files that the jar describes were written.
    pub time_zone: Zone,
    /// If unset, that of the new files, as far as it is known.
    pub codec: Option<Codec>,
    /// Replace a target that exists.
    pub replace: bool,
    /// With [`LossKind::RepeatedKey`], the last of one input's records that share a key is kept. Otherwise they fail the run.
    pub allowed_losses: Vec<LossKind>,
    /// Write one file for each directory, as Sqoop does.
    pub as_one_file: bool,
    /// In bytes.
    pub memory_limit: u64,
}

impl Merge {
    pub fn new(key: Vec<String>) -> Self {
        let text = TextLayout::default();
        Self {
            key,
            columns: Vec::new(),
            text,
            jar: None,
            class_name: None,
            time_zone: Zone::Utc,
            codec: None,
            replace: false,
            allowed_losses: Vec::new(),
            as_one_file: false,
            memory_limit: 1 << 30,
        }
    }
}

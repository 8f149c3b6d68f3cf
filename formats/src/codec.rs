use std::fmt;

use serde::{Deserialize, Serialize};

/// A way to compress. Each format has its own framing for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Codec {
    None,
    Snappy,
    Zstd,
    Gzip,
    Deflate,
    Bzip2,
    Xz,
    Lzop,
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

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
    /// Only read.
    Lz4,
}

impl Codec {
    /// Whether even nothing takes some bytes, once it is compressed. Hadoop's blocks have no header.
    #[doc(hidden)]
    pub fn has_header(self) -> bool {
        !matches!(self, Self::None | Self::Snappy | Self::Lz4)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

//! Telling what a later release has stored from what is damaged.

use serde::Deserialize;

use crate::{Error, Result};

/// It comes before the parsing of the rest, which a later version may shape in any way.
pub fn refuse_later(json: &[u8], known: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(json) {
        Ok(Versioned { version }) if !(1..=known).contains(&version) => {
            Err(Error::data(format!("its version is {version}, and this sqarrow knows {known}"), "upgrade sqarrow"))
        }
        _ => Ok(()),
    }
}

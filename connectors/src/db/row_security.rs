//! Policies that decide which rows an account sees.

use super::{Endpoint, Relation};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RowSecurity {
    /// None is known to apply to this account.
    #[default]
    Absent,
    /// Policies apply, and plainly allow every row.
    ShowsAll,
    MayHideRows,
}

impl RowSecurity {
    pub(crate) fn refusal(cause: String) -> Error {
        Error::new(cause).kind(ErrorKind::BadData).help(
            "use an account with BYPASSRLS, which reads all rows (a view reads as its owner); or take only the rows \
             that the policies allow, with [[allow-loss]] row_security",
        )
    }
}

impl Relation {
    pub(crate) fn refuse_hidden_rows(&self, endpoint: &Endpoint) -> Result<()> {
        if self.row_security != RowSecurity::MayHideRows || endpoint.allows_hidden_rows {
            return Ok(());
        }
        let label = self.label();
        Err(RowSecurity::refusal(format!("{label} has row security, or reads a table that has, which may hide rows")))
    }
}

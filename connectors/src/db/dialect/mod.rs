//! What differs between databases. Each one fills in the [`Parts`] in its own folder.

mod capabilities;
mod connector;
mod syntax;

use std::fmt;

pub use capabilities::{Access, Capabilities, Namespace};
pub(crate) use connector::Connector;
pub(crate) use syntax::{Grammar, Syntax};

use super::check::CheckSql;
use super::definition::Catalog;
use super::scan::ScanSql;
use super::split::SplitSql;
use super::textual::TextSource;
#[cfg(feature = "odbc")]
use super::textual::odbc_product::OdbcProduct;
use super::write::{LoadSql, TableSql};

/// A kind of database, and the way in which it is reached.
#[derive(Clone, Copy)]
pub struct Dialect {
    parts: &'static Parts,
    /// The character that an unknown product says it quotes names with.
    own_quote: Option<char>,
}

/// A dialect's implementation of each trait.
pub(crate) struct Parts {
    /// For messages.
    pub name: &'static str,
    pub capabilities: Capabilities,
    pub connector: &'static dyn Connector,
    pub syntax: &'static dyn Syntax,
    pub scan: &'static dyn ScanSql,
    pub split: &'static dyn SplitSql,
    pub check: &'static dyn CheckSql,
    pub catalog: &'static dyn Catalog,
    pub load: &'static dyn LoadSql,
    pub text: &'static dyn TextSource,
    #[cfg(feature = "odbc")]
    pub odbc: &'static dyn OdbcProduct,
    /// `None` if sqarrow creates no tables there.
    pub tables: Option<&'static dyn TableSql>,
}

/// Each trait's defaults: standard SQL, and no knowledge of the server.
pub(crate) struct Standard;

impl Parts {
    pub const fn standard(name: &'static str, connector: &'static dyn Connector) -> Self {
        Self {
            name,
            capabilities: Capabilities::CAUTIOUS,
            connector,
            syntax: &Standard,
            scan: &Standard,
            split: &Standard,
            check: &Standard,
            catalog: &Standard,
            load: &Standard,
            text: &Standard,
            #[cfg(feature = "odbc")]
            odbc: &Standard,
            tables: None,
        }
    }
}

impl Dialect {
    pub(crate) const fn new(parts: &'static Parts) -> Self {
        Self { parts, own_quote: None }
    }

    #[cfg(feature = "odbc")]
    pub(crate) fn with_quote(self, own_quote: Option<char>) -> Self {
        Self { own_quote, ..self }
    }

    pub(crate) fn parts(self) -> &'static Parts {
        self.parts
    }

    #[cfg(feature = "odbc")]
    pub(crate) fn odbc(self) -> &'static dyn OdbcProduct {
        self.parts().odbc
    }

    pub fn capabilities(self) -> &'static Capabilities {
        &self.parts().capabilities
    }

    /// Whether it is a server that sqarrow speaks to itself, and can keep tables of its own in.
    pub fn is_native_server(self) -> bool {
        self.capabilities().access == Access::Server
    }

    /// Whether the database is a file on this machine.
    pub fn is_file(self) -> bool {
        self.capabilities().access == Access::File
    }

    /// Whether it is reached through others' drivers.
    pub fn is_foreign(self) -> bool {
        matches!(self.capabilities().access, Access::Driver | Access::Odbc)
    }
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.parts, other.parts) && self.own_quote == other.own_quote
    }
}

impl Eq for Dialect {}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.parts().name)
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

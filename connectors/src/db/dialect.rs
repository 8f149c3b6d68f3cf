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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
    Oracle,
    SqlServer,
    Trino,
    Odbc(Product),
    /// It has no SQL.
    Mainframe,
}

/// What is behind an ODBC driver, if not Oracle or SQL Server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Postgres,
    MySql,
    /// With the character that quotes its names.
    Other(char),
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
    pub(crate) fn parts(self) -> &'static Parts {
        use super::{mainframe, mysql, postgres, sqlite, textual};
        match self {
            Self::Postgres => &postgres::dialect::PARTS,
            Self::MySql => &mysql::dialect::PARTS,
            Self::Sqlite => &sqlite::dialect::PARTS,
            Self::Oracle => &textual::oracle::dialect::PARTS,
            Self::SqlServer => &textual::sqlserver::dialect::PARTS,
            Self::Trino => &textual::trino::dialect::PARTS,
            Self::Odbc(Product::Postgres) => &postgres::dialect::ODBC_PARTS,
            Self::Odbc(Product::MySql) => &mysql::dialect::ODBC_PARTS,
            Self::Odbc(Product::Other(_)) => &textual::odbc_dialect::PARTS,
            Self::Mainframe => &mainframe::dialect::PARTS,
        }
    }

    #[cfg(feature = "odbc")]
    pub(crate) fn odbc(self) -> &'static dyn OdbcProduct {
        self.parts().odbc
    }

    /// The character that an unknown product says it quotes names with.
    fn own_quote(self) -> Option<char> {
        if let Self::Odbc(Product::Other(quote)) = self { Some(quote) } else { None }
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

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.parts().name)
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;

    #[test]
    fn quotes_and_backslashes_stay_inside() {
        assert_eq!(Postgres.quote(r#"a"b"#), r#""a""b""#);
        assert_eq!(MySql.quote("a`b"), "`a``b`");
        assert_eq!(Postgres.string(r"o'\"), r"E'o''\\'");
        assert_eq!(MySql.string(r"'\"), "_utf8mb4 X'275c'");
        assert_eq!(Sqlite.string(r"o'\"), r"'o''\'");
    }
}

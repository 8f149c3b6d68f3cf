//! How each product spells what the checks need. A file for each says where it departs from standard SQL.

mod columns;
mod mysql;
mod oracle;
mod postgres;
mod sqlite;
mod sqlserver;
mod standard;
mod trino;

pub use columns::{Column, Long, Narrow, Unholdable};

pub struct Product {
    pub name: &'static str,
    pub exports: bool,
    pub has_keys: bool,
    pub rows_per_insert: usize,
    /// Types: of 32 and 64 bits, of short Unicode text, and of a time to the microsecond.
    pub int: &'static str,
    pub bigint: &'static str,
    pub varchar: &'static str,
    pub timestamp: &'static str,
    /// Forms, in which `{}` stands for the name or the value.
    pub quoted_name: &'static str,
    pub text_literal: &'static str,
    pub date_literal: &'static str,
    pub timestamp_literal: &'static str,
    /// An expression that fails where `id` is `{}`, and at no smaller `id`.
    pub failing: &'static str,
    /// Part of the server's message then.
    pub failure: &'static str,
    pub numbers: Vec<Column>,
    pub times: Vec<Column>,
    pub texts: Vec<Column>,
    /// Types with no native form.
    pub others: Vec<Column>,
    pub long: Vec<Long>,
    pub unholdable: Vec<Unholdable>,
    pub narrow: Vec<Narrow>,
}

/// An ODBC URL is known by its driver's name. A DSN has none, and gets standard SQL.
pub fn for_url(url: &str) -> Product {
    let url = url.to_lowercase();
    let (scheme, rest) = url.trim_start_matches("jdbc:").split_once(':').expect("the URL has no scheme");
    let is_odbc = scheme == "odbc";
    let driver = rest.split(';').find_map(|attribute| attribute.trim().strip_prefix("driver="));
    let name = if is_odbc { driver.unwrap_or_default() } else { scheme };
    let is = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match () {
        () if is(&["postgres"]) => postgres::product(is_odbc),
        () if is(&["mysql", "mariadb"]) => mysql::product(),
        () if is(&["sqlite"]) => sqlite::product(),
        () if is(&["trino"]) => trino::product(),
        () if is(&["oracle"]) => oracle::product(),
        () if is(&["sqlserver", "sql server", "jtds"]) => sqlserver::product(),
        () => standard::product(),
    }
}

impl Product {
    /// Fills in `{key}`, `{int}`, `{bigint}`, `{varchar}` and `{timestamp}`.
    pub fn spell(&self, columns: &str) -> String {
        columns
            .replace("{key}", if self.has_keys { "{int} NOT NULL PRIMARY KEY" } else { "{int}" })
            .replace("{int}", self.int)
            .replace("{bigint}", self.bigint)
            .replace("{varchar}", self.varchar)
            .replace("{timestamp}", self.timestamp)
    }

    pub fn quote(&self, name: &str) -> String {
        let closing = &self.quoted_name[self.quoted_name.len() - 1..];
        self.quoted_name.replace("{}", &name.replace(closing, &closing.repeat(2)))
    }

    pub fn text(&self, value: &str) -> String {
        literal(self.text_literal, value)
    }

    pub fn date(&self, value: &str) -> String {
        literal(self.date_literal, value)
    }

    pub fn time(&self, value: &str) -> String {
        literal(self.timestamp_literal, value)
    }
}

pub fn literal(form: &str, value: &str) -> String {
    form.replace("{}", &value.replace('\'', "''"))
}

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enclose {
    Always(char),
    /// Only a field that holds a delimiter.
    WhenNeeded(char),
}

impl Enclose {
    pub fn character(self) -> char {
        let (Self::Always(character) | Self::WhenNeeded(character)) = self;
        character
    }
}

/// Where an escape character counts, and what may follow it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Escaping {
    /// Sqoop's: anywhere, and the next character stands for itself.
    #[default]
    Literal,
    /// Spark's: only inside quotes, before a quote, a line break or itself. Quotes are not doubled.
    InsideQuotes,
    /// MySQL's and PostgreSQL's: anywhere, with `\t` for a tab and the like. A field `\N` stays as it is.
    Letters,
}

/// How records, fields and a few values are written. It is stored in manifests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Layout {
    /// RFC 4180: a header, CRLF, doubled quotes, ISO notations, and quotes that tell a string from NULL.
    pub csv: bool,
    pub field_terminator: char,
    pub line_terminator: char,
    pub enclose: Option<Enclose>,
    pub escape: Option<char>,
    /// NULL in columns of text.
    pub null_string: String,
    /// NULL in all other columns.
    pub null_non_string: String,
    /// Takes the place of each `\n`, `\r` and `\001` in columns of text.
    pub hive_replacement: Option<String>,
    pub true_string: String,
    pub false_string: String,
    /// Tiny decimals as Java's `BigDecimal` prints them: `1E-10`.
    pub decimal_exponents: bool,
    /// As Hive's own text: NULL is not escaped, which tells it from a value, and binary values are in Base64.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hive: bool,
    /// Line breaks are the escape, then `n` or `r`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub escaped_line_breaks: bool,
    /// Quotes as in RFC 4180, in text that is not CSV otherwise: a value is enclosed if it holds a delimiter or a quote,
    /// or is written as NULL is, and its own quotes are doubled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rfc_4180_quotes: bool,
    /// Only for reading other programs' files.
    #[serde(skip)]
    #[doc(hidden)]
    pub escaping: Escaping,
    /// A space after the separator belongs to it. Only for reading, too.
    #[serde(skip)]
    #[doc(hidden)]
    pub spaced: bool,
}

/// Sqoop's defaults.
impl Default for Layout {
    fn default() -> Self {
        Self {
            csv: false,
            field_terminator: ',',
            line_terminator: '\n',
            enclose: None,
            escape: None,
            null_string: "null".to_owned(),
            null_non_string: "null".to_owned(),
            hive_replacement: None,
            true_string: "true".to_owned(),
            false_string: "false".to_owned(),
            decimal_exponents: false,
            hive: false,
            escaped_line_breaks: false,
            rfc_4180_quotes: false,
            escaping: Escaping::Literal,
            spaced: false,
        }
    }
}

impl Layout {
    pub fn csv() -> Self {
        Self {
            csv: true,
            enclose: Some(Enclose::WhenNeeded('"')),
            null_string: String::new(),
            null_non_string: String::new(),
            ..Self::default()
        }
    }

    /// sqarrow's default: Sqoop's text, with quotes around the values that it could not hold.
    pub fn lossless() -> Self {
        Self { enclose: Some(Enclose::WhenNeeded('"')), rfc_4180_quotes: true, ..Self::default() }
    }

    /// The same layout without [`Layout::rfc_4180_quotes`].
    #[doc(hidden)]
    pub fn without_quotes(&self) -> Self {
        Self { enclose: self.enclose.filter(|_| !self.rfc_4180_quotes), rfc_4180_quotes: false, ..self.clone() }
    }

    /// The same layout with a backslash as the escape inside quotes, as Spark writes CSV.
    #[doc(hidden)]
    pub fn with_backslash_in_quotes(&self) -> Self {
        Self { escape: Some('\\'), escaping: Escaping::InsideQuotes, ..self.clone() }
    }

    /// Whether every value reads back as one field, whatever it holds.
    #[doc(hidden)]
    pub fn protects_delimiters(&self) -> bool {
        self.doubles_quotes() || (self.escape.is_some() && (!self.hive || self.escaped_line_breaks))
    }

    pub(super) fn doubles_quotes(&self) -> bool {
        self.csv || self.rfc_4180_quotes
    }

    /// Whether it has commas and no quoting, so that nobody can tell it from CSV, where quotes have a meaning.
    #[doc(hidden)]
    pub fn passes_for_csv(&self) -> bool {
        self.field_terminator == ',' && self.enclose.is_none() && self.escape.is_none() && !self.hive
    }

    /// The text that Hive reads back exactly, whatever the values hold.
    pub fn hive() -> Self {
        let null = || "\\N".to_owned();
        let plain = Self { field_terminator: '\x01', null_string: null(), null_non_string: null(), ..Self::default() };
        Self { hive: true, escape: Some('\\'), escaped_line_breaks: true, ..plain }
    }

    /// Whether a value that is written as NULL is can be told from it.
    #[doc(hidden)]
    pub fn tells_null_apart(&self) -> bool {
        self.doubles_quotes() || (self.hive && self.escape.is_some())
    }

    #[doc(hidden)]
    pub fn null_marker(&self, is_string: bool) -> &str {
        if is_string { &self.null_string } else { &self.null_non_string }
    }
}

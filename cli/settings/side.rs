//! One side of a copy, and what its name says.

use std::path::Path;

use sqarrow_engine::{Codec, Database, Error, Format, Result, redact};

/// Endings of what is no format here. A directory of Parquet under such a name would be a surprise.
const FOREIGN_ENDINGS: [&str; 10] = ["orc", "xlsx", "xls", "ods", "xml", "zip", "sql", "db", "sqlite", "duckdb"];
/// Endings that stand for one file of text, and not for its layout.
const TEXT_ENDINGS: [&str; 2] = ["txt", "dat"];

#[derive(Clone, PartialEq, Eq)]
pub enum Side {
    Database(String),
    Hive(String),
    Path(String),
    /// Standard input or output.
    Standard,
}

/// What the ending of a target's name says.
#[derive(Default)]
pub struct Ending {
    pub format: Option<Format>,
    pub is_of_one_file: bool,
    pub has_tabs: bool,
}

impl Side {
    pub fn parse(word: &str) -> Result<Self> {
        let scheme = word.split_once(':').filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        Ok(match scheme.map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            _ if word.trim().is_empty() => {
                return Err(Error::new("FROM or TO is empty", "check for an unset variable in the command"));
            }
            _ if word == "-" => Self::Standard,
            _ if Database::is_url(word) => Self::Database(word.to_owned()),
            Some((scheme, name)) if scheme == "hive" && !name.starts_with('/') => Self::Hive(name.to_owned()),
            Some((scheme, rest)) if !rest.starts_with('/') || word.contains('@') && scheme != "file" => {
                return Err(Error::new(
                    format!("`{}` is no database, path or Hive table that sqarrow knows", redact(word)),
                    "use a URL such as postgresql://HOST/DATABASE, a path, hive:DATABASE.TABLE or -; put ./ before a file's name",
                ));
            }
            _ => Self::Path(word.to_owned()),
        })
    }

    pub fn is_database(&self) -> bool {
        matches!(self, Self::Database(_))
    }

    pub fn is_hive(&self) -> bool {
        matches!(self, Self::Hive(_))
    }

    /// The name of a table that is made of it: a file's without its endings, or a directory's.
    pub fn table_name(&self) -> Option<&str> {
        match self {
            Self::Hive(name) => name.rsplit('.').next(),
            Self::Path(path) if !path.contains(['*', '?', '[', '{', '=']) && !path.starts_with("/dev/") => {
                let name = Path::new(path).file_name()?.to_str()?;
                let format = Format::of_file_name(name);
                let codec = format.as_ref().and_then(|format| format.codec_of_file_name(name));
                let endings =
                    usize::from(format.is_some()) + usize::from(codec.is_some_and(|codec| codec != Codec::None));
                // A further dot may be all that tells two files apart, and would be taken for a schema's.
                name.split('.').next().filter(|_| name.matches('.').count() == endings)
            }
            _ => None,
        }
        .filter(|name| !name.is_empty())
    }

    /// `has_format` says that a flag names one.
    pub fn ending(&self, has_format: bool) -> Result<Ending> {
        let Self::Path(path) = self else { return Ok(Ending::default()) };
        if std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) || path.starts_with("/dev/std") {
            return Err(Error::new(format!("{path} is a pipe or a device"), "write to -, and redirect that"));
        }
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_among = |endings: &[&str]| name.split('.').skip(1).any(|part| endings.contains(&part));
        let has_tabs = is_among(&["tsv"]);
        let format = Format::of_file_name(&name);
        if format.is_none()
            && !has_format
            && !path.ends_with('/')
            && (is_among(&FOREIGN_ENDINGS) || is_among(&TEXT_ENDINGS))
        {
            return Err(Error::new(
                format!("the ending of {path} names no format that sqarrow writes"),
                "use .parquet, .csv, .jsonl, .avro or .arrow, or give --format; a SQLite database is sqlite:FILE",
            ));
        }
        let is_of_one_file = (format.is_some() || is_among(&TEXT_ENDINGS)) && !path.ends_with('/');
        Ok(Ending { format, is_of_one_file, has_tabs })
    }
}

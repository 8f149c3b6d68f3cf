//! Every flag, with what sqarrow does about it. Parsing, help and the flag reference all come from these tables.

pub mod codegen;
mod connection;
pub mod copy;
mod export;
mod import;
mod increments;
pub mod properties;
mod refused;
mod warehouse;

use crate::tool::Tool;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Honoured,
    /// It changes nothing here. `about` says why.
    Harmless,
    /// `about` says what to do instead.
    Refused,
}

#[derive(Debug, Clone, Copy)]
pub struct Flag {
    pub name: &'static str,
    pub short: Option<char>,
    /// What its value is called, if it takes one.
    pub value: Option<&'static str>,
    pub about: &'static str,
    pub status: Status,
}

pub struct Group {
    pub title: &'static str,
    pub tools: &'static [Tool],
    pub flags: &'static [Flag],
}

/// `value` is empty for a flag that takes none.
const fn flag(name: &'static str, value: &'static str, about: &'static str) -> Flag {
    Flag {
        name,
        short: None,
        value: if value.is_empty() { None } else { Some(value) },
        about,
        status: Status::Honoured,
    }
}

const fn harmless(name: &'static str, value: &'static str, why: &'static str) -> Flag {
    Flag { status: Status::Harmless, ..flag(name, value, why) }
}

const fn refused(name: &'static str, value: &'static str, instead: &'static str) -> Flag {
    Flag { status: Status::Refused, ..flag(name, value, instead) }
}

impl Group {
    /// One of its flags, for another group to have too. An unknown name does not compile.
    const fn lend(&self, name: &str) -> Flag {
        let mut index = 0;
        while !self.flags[index].name.eq_ignore_ascii_case(name) {
            index += 1;
        }
        self.flags[index]
    }

    pub fn has(&self, flag: &Flag) -> bool {
        self.flags.iter().any(|own| own.name == flag.name)
    }
}

impl Flag {
    const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub fn is_generic(&self) -> bool {
        connection::GENERIC.has(self)
    }

    /// As a user types it.
    pub fn spelling(&self) -> String {
        if self.name.len() == 1 || self.is_generic() { format!("-{}", self.name) } else { format!("--{}", self.name) }
    }

    pub fn synopsis(&self) -> String {
        let short = self.short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
        format!("{short}{} {}", self.spelling(), self.value.unwrap_or_default()).trim_end().to_owned()
    }
}

pub const GROUPS: &[&Group] = &[
    &connection::CONNECTION,
    &copy::LOGIN,
    &import::ROWS,
    &import::DATA_SET,
    &import::TARGET,
    &import::ALL_TABLES,
    &import::READING,
    &increments::INCREMENTS,
    &increments::MERGE,
    &increments::VERIFY,
    &increments::JOB,
    &increments::CURSOR,
    &codegen::CLASS,
    &import::TRANSFORM,
    &import::FILES,
    &import::TEXT,
    &copy::TARGET,
    &copy::TO_DATABASE,
    &copy::TO_FILES,
    &copy::TO_HIVE,
    &export::ROWS,
    &export::WRITING,
    &export::EPOCH,
    &export::TEXT,
    &export::OUTPUT_TEXT,
    &warehouse::CREATE_TABLE,
    &warehouse::HIVE_TABLE,
    &warehouse::HIVE_IMPORT,
    &warehouse::HIVE_EXPORT,
    &warehouse::HIVE_ACCESS,
    &warehouse::HCATALOG,
    &warehouse::HCATALOG_CREATION,
    &warehouse::HBASE,
    &warehouse::HBASE_IMPORT,
    &increments::VALIDATION,
    &connection::RUN,
    &connection::CLUSTER,
    &connection::RESUME,
    &connection::EVAL,
    &connection::INSPECT,
    &connection::HELP,
    &warehouse::KERBEROS,
    &connection::COMMON,
    &connection::GENERIC,
    &import::JAVA,
    &import::INPUT_TEXT,
    &codegen::INPUT_TEXT,
    &refused::OTHER_TARGETS,
];

pub use connection::AFTER_DASHES;

pub fn groups() -> impl Iterator<Item = &'static Group> {
    GROUPS.iter().copied().chain([&AFTER_DASHES])
}

pub fn of_tool(tool: Tool) -> impl Iterator<Item = &'static Flag> + Clone {
    GROUPS.iter().filter(move |group| group.tools.contains(&tool)).flat_map(|group| group.flags)
}

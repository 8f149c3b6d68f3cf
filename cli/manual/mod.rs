//! The man page and the shells' completions, made from the tables of flags.

mod bash;
mod fish;
mod man;
mod zsh;

use crate::flags::{self, Flag, Status};
use crate::tool::Tool;

type Generator = fn() -> String;

/// The values of `help --generate`.
pub const GENERATORS: [(&str, Generator); 4] =
    [("bash", bash::script), ("zsh", zsh::script), ("fish", fish::script), ("man", man::page)];

/// What may follow a flag.
enum Value {
    None,
    OneOf(Vec<&'static str>),
    Path,
    Other,
}

impl Value {
    /// The tables write literal values in lower case, and the names of values in capitals.
    fn of(flag: &Flag) -> Self {
        match flag.value {
            None => Self::None,
            Some("FILE" | "DIR" | "PATH") => Self::Path,
            Some(words) if !words.contains(char::is_uppercase) => Self::OneOf(words.split('|').collect()),
            Some(_) => Self::Other,
        }
    }
}

/// Each way to spell a flag that does something for this tool.
fn offered(tool: Tool) -> impl Iterator<Item = (String, &'static Flag)> {
    flags::of_tool(tool).filter(|flag| flag.status == Status::Honoured).flat_map(|flag| {
        let short = flag.short.map(|letter| format!("-{letter}"));
        short.into_iter().chain([flag.spelling()]).map(move |spelling| (spelling, flag))
    })
}

fn tool_names(separator: &str) -> String {
    Tool::ALL.map(Tool::name).join(separator)
}

/// The names that the binary goes by.
fn programs() -> String {
    format!("sqarrow sqoop sqoop-{}", tool_names(" sqoop-"))
}

use crate::flags::{self, Flag, Group, Status, properties};
use crate::tool::Tool;

/// The parts that are written by hand, with a mark for each that is not.
const TEMPLATE: &str = include_str!("sqarrow.1.in");

pub fn page() -> String {
    let is_honoured = |flag: &&Flag| flag.status == Status::Honoured;
    let section = |group: &Group| {
        let entries: String = group.flags.iter().filter(is_honoured).map(|f| entry(&f.synopsis(), f.about)).collect();
        let tools: Vec<_> = group.tools.iter().map(|tool| tool.name()).collect();
        let tools = if tools.len() == Tool::ALL.len() { "every tool".to_owned() } else { tools.join(", ") };
        (!entries.is_empty()).then(|| format!(".SS {}\nFor {}.\n{entries}", escaped(group.title), escaped(&tools)))
    };
    let property = |flag: &Flag| entry(&format!("{}={}", flag.name, flag.value.unwrap_or_default()), flag.about);
    TEMPLATE
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@TOOLS@\n", &Tool::ALL.map(|tool| entry(tool.name(), tool.about())).concat())
        .replace("@FLAGS@\n", &flags::groups().filter_map(section).collect::<String>())
        .replace("@PROPERTIES@\n", &properties::PROPERTIES.iter().filter(is_honoured).map(property).collect::<String>())
}

/// `\&` keeps a line that starts with a point from being a request.
fn entry(term: &str, text: &str) -> String {
    format!(".TP\n\\fB{}\\fR\n\\&{}\n", escaped(term), escaped(text))
}

/// So that what is copied from the page works in a shell.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq").replace('`', r"\(ga").replace('~', r"\(ti")
}

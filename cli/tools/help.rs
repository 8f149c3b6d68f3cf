//! Help, and the flag reference in the docs, both from the tables of flags.

use sqarrow_engine::Result;

use crate::defaults::Defaults;
use crate::flags::{Status, groups};
use crate::tool::Tool;

pub fn version(defaults: &Defaults) -> String {
    let features = [("odbc", cfg!(feature = "odbc")), ("sqlserver", cfg!(feature = "sqlserver"))];
    let features: String = features.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!(" +{name}")).collect();
    let ours = format!("sqarrow {}{features}", env!("CARGO_PKG_VERSION"));
    // Scripts look for Sqoop's first line.
    if defaults.is_sqoop {
        format!("Sqoop 1.4.7\nthe command line of Sqoop, as served by {ours}\n")
    } else {
        format!("{ours}\n")
    }
}

pub fn on(tool: Option<&str>) -> Result<String> {
    let Some(tool) = tool.map(Tool::named).transpose()? else {
        let tools: String = Tool::ALL.iter().map(|tool| format!("  {:19}{}\n", tool.name(), tool.about())).collect();
        return Ok(format!(
            "usage: sqarrow TOOL [FLAGS]\n\nAvailable commands:\n{tools}\n`sqarrow help TOOL` lists a tool's flags.\n"
        ));
    };
    let operand = match tool {
        Tool::Copy => " FROM TO",
        Tool::Inspect => " PATH",
        Tool::Cursor => " [PATH]",
        _ => "",
    };
    let mut text = format!("usage: sqarrow {}{operand} [FLAGS]\n\n{}.\n", tool.name(), tool.about());
    if tool == Tool::Copy {
        text += "\nEach side is a database's URL, a path, hive:DATABASE.TABLE, or - for standard input or output.\n";
    }
    for group in groups().filter(|group| group.tools.contains(&tool)) {
        let honoured = group.flags.iter().filter(|flag| flag.status == Status::Honoured);
        let lines: String = honoured.map(|flag| format!("  {:35} {}\n", flag.synopsis(), flag.about)).collect();
        if !lines.is_empty() {
            text += &format!("\n{}:\n{lines}", group.title);
        }
    }
    Ok(
        text + "\nSqoop's other flags are accepted where they change nothing, and otherwise refused: see docs/flags.md.\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flags::{self, Flag};
    use crate::tool::REFUSED_TOOLS;

    fn row(spelling: String, flag: &Flag) -> String {
        let status = match flag.status {
            Status::Honoured => "honoured",
            Status::Harmless => "accepted",
            Status::Refused => "refused",
        };
        let about = flag.about.replace('\\', "\\\\").replace('$', "\\$");
        format!("| `{}` | {status} | {about} |\n", spelling.replace('|', "\\|"))
    }

    fn reference() -> String {
        let mut page = "# Flags\n\n\
            Every flag of Sqoop 1.4.7 and of sqarrow. A flag is *honoured*; or *accepted*, because it changes nothing here;\n\
            or *refused* by name before anything is read. Defaults are in brackets. This page is made from the code:\n\
            `UPDATE_DOCS=1 cargo test --workspace flag_reference` rewrites it.\n"
            .to_owned();
        for group in groups() {
            let tools: Vec<_> = group.tools.iter().map(|tool| format!("`{}`", tool.name())).collect();
            let tools =
                if tools.len() == Tool::ALL.len() { String::new() } else { format!("For {}.\n\n", tools.join(", ")) };
            page += &format!("\n## {}\n\n{tools}| Flag | Status | Notes |\n| --- | --- | --- |\n", group.title);
            page.extend(group.flags.iter().map(|flag| row(flag.synopsis(), flag)));
        }
        page += "\n## Properties\n\nSet with `-D`. Any other goes to Hadoop's configuration.\n\n| Property | Status | Notes |\n| --- | --- | --- |\n";
        let setting =
            |flag: &Flag| flag.value.map_or(flag.name.to_owned(), |default| format!("{}={default}", flag.name));
        page.extend(flags::properties::PROPERTIES.iter().map(|property| row(setting(property), property)));
        page += "\n## Tools that are refused\n\n| Tool | Notes |\n| --- | --- |\n";
        page + &REFUSED_TOOLS.map(|(name, instead)| format!("| `{name}` | {instead} |\n")).concat()
    }

    #[test]
    fn the_flag_reference_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, reference()).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == reference(), "run this test again with UPDATE_DOCS=1");
    }
}

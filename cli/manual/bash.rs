use super::{Value, offered, programs, tool_names};
use crate::tool::Tool;

pub fn script() -> String {
    let (programs, tools, is_tool) = (programs(), tool_names(" "), tool_names(" | :"));
    let cases = Tool::ALL.map(cases).concat();
    format!(
        r#"# shellcheck shell=bash
# Made by `sqarrow help --generate bash`.

_sqarrow() {{
    local program=${{COMP_WORDS[0]##*/}} tool='' word offers=''
    if [[ $program == sqoop-* ]]; then tool=${{program#sqoop-}}; fi
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        case $tool:$word in
            job:--) tool='' ;;
            :{is_tool}) tool=$word ;;
        esac
    done
    case $tool:${{COMP_WORDS[COMP_CWORD - 1]}} in
        :* | help:help) offers='{tools}' ;;
{cases}    esac
    # With no match, bash offers the names of files.
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}

complete -o default -F _sqarrow {programs}
"#
    )
}

fn cases(tool: Tool) -> String {
    let (name, mut cases, mut with_free_value) = (tool.name(), String::new(), Vec::new());
    for (spelling, flag) in offered(tool) {
        match Value::of(flag) {
            Value::None => {}
            Value::OneOf(words) => cases += &format!("        {name}:{spelling}) offers='{}' ;;\n", words.join(" ")),
            Value::Path | Value::Other => with_free_value.push(format!("{name}:{spelling}")),
        }
    }
    let flags: Vec<_> = offered(tool).map(|(spelling, _)| spelling).collect();
    format!("{cases}        {}) ;;\n        {name}:*) offers='{}' ;;\n", with_free_value.join(" | "), flags.join(" "))
}

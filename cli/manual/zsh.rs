use super::{Value, offered, programs, tool_names};
use crate::repeats::is_repeatable;
use crate::tool::Tool;

pub fn script() -> String {
    let (programs, is_tool) = (programs(), tool_names("|"));
    let tools = Tool::ALL.map(|tool| quoted(&format!("{}:{}", tool.name(), tool.about()))).join("\n    ");
    let cases = Tool::ALL.map(case).concat();
    format!(
        r#"#compdef {programs}
# Made by `sqarrow help --generate zsh`.

local -a tools=(
    {tools}
)
local tool=''
local -i at start=1
if [[ ${{words[1]:t}} == sqoop-* ]]; then tool=${{${{words[1]:t}}#sqoop-}}; fi
for ((at = 2; at < CURRENT; at++)); do
    case ${{tool}}:${{words[at]}} in
        (job:--) tool='' ;;
        (:({is_tool})) tool=${{words[at]}} start=$at ;;
    esac
done
shift $((start - 1)) words
((CURRENT -= start - 1))

case $tool in
{cases}    (*) _describe tool tools ;;
esac
"#
    )
}

fn case(tool: Tool) -> String {
    let flags = offered(tool).map(|(spelling, flag)| {
        let about = flag.about.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
        let name = flag.value.unwrap_or_default().replace(':', r"\:");
        let value = match Value::of(flag) {
            Value::None => String::new(),
            Value::OneOf(words) => format!(":value:({})", words.join(" ")),
            Value::Path => format!(":{name}:_files"),
            Value::Other => format!(":{name}: "),
        };
        let repeatable = if is_repeatable(flag.name) { "*" } else { "" };
        format!("{repeatable}{spelling}[{about}]{value}")
    });
    let operand = match tool {
        Tool::Help => Some(":tool:{_describe tool tools}".to_owned()),
        Tool::Copy => Some("*:side:_files".to_owned()),
        Tool::Inspect | Tool::Cursor => Some(":path:_files".to_owned()),
        _ => None,
    };
    let specifications: String = flags.chain(operand).map(|text| format!(" \\\n        {}", quoted(&text))).collect();
    format!("    ({}) _arguments{specifications} ;;\n", tool.name())
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

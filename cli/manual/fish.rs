use super::{Value, offered, tool_names};
use crate::tool::Tool;

pub fn script() -> String {
    let (tools, completions) = (tool_names(" "), Tool::ALL.map(completions).concat());
    format!(
        r#"# Made by `sqarrow help --generate fish`.

function __sqarrow_tool_is
    for word in (commandline -opc)
        if contains -- $word {tools}
            contains -- $word $argv
            return
        end
    end
    contains none $argv
end

# fish offers no flags after `--`, so a saved job's words are completed as a command of their own.
function __sqarrow_saved_job
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words); or return
    contains -- job $words[1..$dashes]; or return
    set -e words[1..$dashes]
    complete --do-complete (string join ' ' -- sqarrow (string escape -- $words) (commandline -ct))
end

complete -c sqarrow -e
complete -c sqarrow -a '(__sqarrow_saved_job)'
complete -c sqarrow -n 'not __sqarrow_tool_is inspect; and not __sqarrow_tool_is cursor' -f
complete -c sqoop -w sqarrow
{completions}"#
    )
}

fn completions(tool: Tool) -> String {
    let name = tool.name();
    let mut lines = format!(
        "\ncomplete -c sqoop-{name} -w 'sqarrow {name}'\n\
         complete -c sqarrow -n '__sqarrow_tool_is none help' -a {name} -d {}\n",
        quoted(tool.about())
    );
    for (spelling, flag) in offered(tool) {
        let option = spelling.strip_prefix("--").map_or(format!("-o {}", &spelling[1..]), |long| format!("-l {long}"));
        let value = match Value::of(flag) {
            Value::None => String::new(),
            Value::OneOf(words) => format!(" -x -a '{}'", words.join(" ")),
            Value::Path => " -r -F".to_owned(),
            Value::Other => " -x".to_owned(),
        };
        lines +=
            &format!("complete -c sqarrow -n '__sqarrow_tool_is {name}' {option}{value} -d {}\n", quoted(flag.about));
    }
    lines
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

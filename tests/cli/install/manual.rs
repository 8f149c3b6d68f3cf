use std::process::Command;

use super::output_of;
use crate::support::*;

const ASK_BASH: &str = r#"
    source sqarrow.bash
    for line; do
        read -ra COMP_WORDS <<<"$line"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        [[ $(complete -p "${COMP_WORDS[0]}") =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"
        echo "${COMPREPLY[*]}"
    done"#;

const ASK_FISH: &str = r#"
    source sqarrow.fish
    for line in $argv
        echo (complete --do-complete $line | string replace -r '\t.*' '')
    end"#;

/// zsh completes only on a terminal. Each line is typed with a tab, and then put into a file.
const ASK_ZSH: &str = r#"
    mv sqarrow.zsh _sqarrow
    zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell 'fpath+=($PWD); autoload compinit; compinit -u -D; bindkey -e; note() { print -r -- $BUFFER >>lines; BUFFER= }; zle -N note; bindkey "^T" note; print READY$?'
    zpty -r shell screen '*READY0*'
    for line; do zpty -wn shell "$line"$'\t\C-t'; done
    zpty -w shell 'print DONE$((1 + 1))'
    zpty -r shell screen '*DONE2*'
    while read -r line; do print -r -- ${line##* }; done <lines"#;

fn with_generated(kind: &str) -> Directory {
    let run = sqarrow("help --generate").flags(kind).succeeds();
    run.directory.write(&format!("sqarrow.{kind}"), &run.stdout);
    run.directory
}

#[test]
fn each_shell_completes_tools_flags_and_their_values() {
    let cases = [
        ("sqarrow list-t", "list-tables"),
        ("sqarrow help expo", "export"),
        ("sqarrow import --table t --as-par", "--as-parquetfile"),
        ("sqarrow import --split-strategy e", "even"),
        ("sqarrow export --table import --update-k", "--update-key"),
        ("sqoop import -co", "-conf"),
        ("sqoop-export --staging", "--staging-table"),
        ("sqarrow job --create nightly -- import --check-c", "--check-column"),
    ];
    for (shell, script) in [("bash", ASK_BASH), ("fish", ASK_FISH), ("zsh", ASK_ZSH)] {
        let dir = with_generated(shell);
        // fish completes only the commands that exist.
        for name in ["sqarrow", "sqoop", "sqoop-export"] {
            std::os::unix::fs::symlink(BINARY, dir.path(name)).unwrap();
        }
        let mut command = Command::new("timeout");
        command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", dir.path("").display())).env("HOME", dir.path(""));
        dir.write("ask", script);
        let offers =
            output_of(command.current_dir(dir.path("")).args(["60", shell, "ask"]).args(cases.map(|case| case.0)));
        assert_eq!(Vec::from_iter(offers.lines()), cases.map(|case| case.1), "{shell}");
    }
}

#[test]
fn the_man_page_renders_without_a_warning_and_has_every_flag_that_help_lists() {
    let dir = with_generated("man");
    let groff = |options: &str| {
        let line = format!("groff -man -Tascii {options} sqarrow.man 2>&1");
        output_of(Command::new("sh").args(["-c", &line]).current_dir(dir.path("")))
    };
    assert_eq!(groff("-ww -z"), "");
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let page = words(&groff("-P-cbou -rLL=1000n"));
    for tool in ["import", "export", "job"] {
        let help = sqarrow("help").flags(tool).succeeds().stdout;
        let entries = Vec::from_iter(help.lines().filter(|line| line.starts_with("  -")));
        assert!(entries.len() > 10, "{help}");
        entries.iter().for_each(|entry| assert!(page.contains(&words(entry)), "it lacks {entry}"));
    }
}

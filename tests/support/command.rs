//! Starts the real binary, in an environment that holds nothing of the caller's.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::process::{self, Child, Stdio};

use super::{Directory, Format, Run, in_project, setting, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_sqarrow");

/// A command from its arguments, which are split at spaces outside quotes. Backslashes are plain characters.
pub fn sqarrow(arguments: &str) -> Command {
    Command {
        name: "sqarrow",
        arguments: split_words(arguments),
        environment: Vec::new(),
        directory: None,
        format: None,
        password: String::new(),
        is_import: false,
        launcher: Vec::new(),
    }
}

#[derive(Clone)]
#[must_use]
pub struct Command {
    name: &'static str,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    /// Unless one is chosen, each clone gets its own when it starts.
    directory: Option<Directory>,
    format: Option<Format>,
    pub(super) password: String,
    pub(super) is_import: bool,
    /// A program, with its arguments, that starts the binary.
    launcher: Vec<OsString>,
}

impl Command {
    /// Starts it through a link with this name.
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    pub fn like_sqoop(self) -> Self {
        self.named("sqoop")
    }

    pub fn flags(self, arguments: &str) -> Self {
        self.add(split_words(arguments))
    }

    /// Adds a flag whose value is taken as it is, such as SQL.
    pub fn with(self, flag: &str, value: &str) -> Self {
        self.add(vec![flag.into(), value.into()])
    }

    /// Adds Hadoop's generic options, which go straight after the tool's name.
    pub fn generic(mut self, arguments: &str) -> Self {
        self.arguments.splice(1..1, split_words(arguments));
        self
    }

    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self.flags(format.flags())
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs in this directory rather than in a new one.
    pub fn within(mut self, directory: &Directory) -> Self {
        self.directory = Some(directory.clone());
        self
    }

    /// Both output streams then arrive as stdout.
    pub fn on_terminal(mut self) -> Self {
        self.launcher = vec![setting("TEST_PYTHON").into(), in_project("tests/readers/terminal.py").into()];
        self
    }

    pub fn with_open_files(mut self, limit: u32) -> Self {
        self.launcher = vec!["/bin/sh".into(), "-c".into(), format!(r#"ulimit -n {limit} && exec "$0" "$@""#).into()];
        self
    }

    /// Runs it in a line of `sh`, where `sqarrow` stands for the command and `$0` for the binary.
    pub fn in_shell(mut self, line: &str) -> Self {
        self.launcher = vec!["/bin/sh".into(), "-c".into(), line.replace("sqarrow", r#""$0" "$@""#).into()];
        self.env("PATH", &setting("PATH"))
    }

    /// It must exit with 0 and leave no working file.
    #[track_caller]
    pub fn succeeds(self) -> Run {
        let run = self.run();
        run.assert_succeeded();
        run.directory.assert_tidy();
        run
    }

    /// It must fail, mention each fact in its error, and leave the directory as it was.
    #[track_caller]
    pub fn fails(mut self, facts: &[&str]) -> Run {
        let before = self.directory().contents();
        let run = self.run();
        run.assert_failed(facts);
        run.directory.assert_unchanged(&before);
        run
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.start().wait()
    }

    pub fn start(mut self) -> Running {
        let directory = self.directory();
        // Kept apart, so that the working directory holds only what the command itself puts there.
        let side = Directory::new();
        let link = side.path(self.name);
        std::os::unix::fs::symlink(BINARY, &link).unwrap();
        fs::create_dir(side.path("tmp")).unwrap();
        if self.is_import {
            if !self.has("--target-dir") && !self.has("--warehouse-dir") {
                self = self.with("--target-dir", "out");
            }
            self = self.with("--report", side.path("report.json").to_str().unwrap());
        }
        // The test runner shows this only for a test that fails, where it tells which turn of a loop it was.
        println!("$ {} {}", self.name, self.shown_arguments());

        let program = [&self.launcher[..], &[link.into()]].concat();
        let child = process::Command::new(&program[0])
            .args(&program[1..])
            .args(&self.arguments)
            .env_clear()
            .envs([("HOME", directory.path("")), ("TMPDIR", side.path("tmp"))])
            .envs([("TZ", "UTC"), ("TERM", "xterm")])
            .envs(self.environment.iter().cloned())
            .current_dir(directory.path(""))
            .stdin(Stdio::piped())
            .stdout(File::create(side.path("stdout")).unwrap())
            .stderr(File::create(side.path("stderr")).unwrap())
            .spawn()
            .unwrap();
        Running { child, side, command: self }
    }

    fn directory(&mut self) -> Directory {
        self.directory.get_or_insert_with(Directory::new).clone()
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    fn add(mut self, words: Vec<String>) -> Self {
        let end = self.arguments.iter().position(|argument| argument == "--").unwrap_or(self.arguments.len());
        self.arguments.splice(end..end, words);
        self
    }

    fn shown_arguments(&self) -> String {
        let quoted = |word: &String| if word.contains([' ', '\\']) { format!("'{word}'") } else { word.clone() };
        let line = Vec::from_iter(self.arguments.iter().map(quoted)).join(" ");
        if self.password.is_empty() { line } else { line.replace(&self.password, "...") }
    }
}

/// Killed if it is dropped unfinished.
pub struct Running {
    child: Child,
    side: Directory,
    command: Command,
}

impl Running {
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// SIGKILL, which leaves it no chance to clean up.
    pub fn kill(self) {
        drop(self);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    pub fn output(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.side.path(stream)).unwrap()).into_owned()
    }

    /// Whatever the outcome, there must be no panic, no password in the output and no temporary file.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        let mut peak_memory = 0;
        wait_until("the command ends", || {
            peak_memory = peak_memory.max(self.memory().unwrap_or(0));
            self.has_ended()
        });
        let (stdout, stderr) = (self.output("stdout"), self.output("stderr"));
        let report = fs::read_to_string(self.side.path("report.json")).unwrap_or_default();
        println!("{stderr}[peak memory: {} MiB]", peak_memory >> 20);
        assert!(!stderr.contains("panicked"), "it panicked");
        let password = &self.command.password;
        let shows_password = [&stdout, &stderr, &report].iter().any(|text| text.contains(password));
        assert!(password.is_empty() || !shows_password, "the password was shown");
        assert_eq!(fs::read_dir(self.side.path("tmp")).unwrap().count(), 0, "temporary files were left behind");
        Run {
            status: self.child.wait().unwrap().code(),
            stdout,
            stderr,
            report: serde_json::from_str(&report).unwrap_or_default(),
            peak_memory,
            directory: self.command.directory(),
            format: self.command.format,
        }
    }

    /// Leaves out the pages of the program itself, which is huge when it is not optimised.
    fn memory(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
        Some(kibibytes.parse::<u64>().ok()? * 1024)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn split_words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in line.chars() {
        match quote {
            Some(closing) if character == closing => quote = None,
            None if character.is_whitespace() => words.extend(word.take()),
            None if matches!(character, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    assert_eq!(quote, None, "a quote is left open in: {line}");
    words.extend(word);
    words
}

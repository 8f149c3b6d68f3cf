//! The connection parameter `options`: a command line for the server's process.

use crate::db::Endpoint;

#[derive(Default)]
pub struct Options {
    /// From `-c name=value` and `--name=value`. Names are in lower case.
    pub settings: Vec<(String, String)>,
    /// It has words that only the login can carry.
    pub has_others: bool,
}

pub fn of(endpoint: &Endpoint) -> Options {
    Options::parse(endpoint.session_options.as_deref().unwrap_or_default())
}

impl Options {
    pub fn parse(text: &str) -> Self {
        let mut options = Self::default();
        let mut words = words(text).into_iter();
        while let Some(word) = words.next() {
            let assignment = match word.as_str() {
                "-c" => words.next(),
                word => word.strip_prefix("-c").or(word.strip_prefix("--")).map(str::to_owned),
            };
            match assignment.as_deref().and_then(|assignment| assignment.split_once('=')) {
                // CockroachDB's proxy takes this one out.
                Some(("cluster", _)) | None => options.has_others = true,
                Some((name, value)) => options.settings.push((name.to_lowercase().replace('-', "_"), value.to_owned())),
            }
        }
        options
    }

    pub fn has(&self, name: &str) -> bool {
        self.settings.iter().any(|(given, _)| given == name)
    }
}

/// Spaces divide them, unless a backslash comes first.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            space if space.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            other => word.push(other),
        }
    }
    words.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
}

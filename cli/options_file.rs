//! `--options-file`, and reading the other small local files that flags name.

use std::fs::File;
use std::io::Read;

use sqarrow_engine::{Error, Result};

const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 1000;

/// `flag` is for messages.
pub fn read_text(flag: &str, path: &str) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path.strip_prefix("file://").unwrap_or(path))
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text));
    let cause = match read {
        Ok(bytes) if bytes as u64 <= MAX_BYTES => return Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Ok(_) => "it is larger than 4 MiB".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(format!("cannot read the {flag} {path}: {cause}"), "name a local file of text, saved as UTF-8"))
}

/// Replaces each `--options-file F` with the arguments in `F`.
pub fn expand(words: Vec<String>) -> Result<Vec<String>> {
    // With how many files each lies in, and the next one last.
    let mut pending: Vec<_> = words.into_iter().rev().map(|word| (word, 0)).collect();
    let (mut expanded, mut files, mut bytes) = (Vec::new(), 0, 0);
    while let Some((word, depth)) = pending.pop() {
        let path = match word.strip_prefix('-').map(|flag| flag.strip_prefix('-').unwrap_or(flag)) {
            Some("options-file") => {
                pending.pop().ok_or_else(|| Error::new("--options-file needs a value", "name the file"))?.0
            }
            Some(flag) if let Some(path) = flag.strip_prefix("options-file=") => path.to_owned(),
            _ => {
                expanded.push(word);
                continue;
            }
        };
        if depth == MAX_DEPTH {
            let cause = format!("the options file {path} includes itself, or lies more than {MAX_DEPTH} files deep");
            return Err(Error::new(cause, "remove the loop"));
        }
        let text = read_text("--options-file", &path)?;
        (files, bytes) = (files + 1, bytes + text.len() as u64);
        if files > MAX_FILES || bytes > MAX_BYTES {
            return Err(Error::new(
                format!("with {path}, the options files pass the limit of 1000 files or 4 MiB"),
                "use fewer",
            ));
        }
        let at_line = |(line, cause)| Error::new(format!("{path}:{line}: {cause}"), "correct the options file");
        pending.extend(parse(&text).map_err(at_line)?.into_iter().rev().map(|word| (word, depth + 1)));
    }
    Ok(expanded)
}

/// An error never repeats its line, which may be a password.
pub fn parse(text: &str) -> Result<Vec<String>, (usize, &'static str)> {
    let (mut arguments, mut continued) = (Vec::new(), String::new());
    let text = text.replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Some(start) = line.strip_suffix('\\') {
            continued.push_str(start);
            continue;
        }
        let argument = std::mem::take(&mut continued) + line;
        // As in Sqoop, a value may also start or end with a quoted part of its own, as SQL often does.
        arguments.push(match ['"', '\''].into_iter().find(|&quote| argument.starts_with(quote)) {
            Some(quote) if argument.len() > 1 && argument.ends_with(quote) => {
                argument[1..argument.len() - 1].to_owned()
            }
            Some(quote) if !argument[1..].contains(quote) => {
                return Err((number, "a quote is opened and never closed"));
            }
            _ => argument,
        });
    }
    if continued.is_empty() { Ok(arguments) } else { Err((text.lines().count(), "the last line ends with `\\`")) }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn lines_are_trimmed_joined_and_unquoted() {
        let text = "# note\r\n  --where \r\n\r\na = \\\r\n  'b'\r\n\"|\"\n''";
        assert_eq!(parse(text).unwrap(), ["--where", "a = 'b'", "|", ""]);
        assert_eq!(parse("a\n'open").unwrap_err().0, 2);
    }
}

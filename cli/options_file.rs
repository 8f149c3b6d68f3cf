//! `--options-file`, and reading the other small local files that flags name.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use sqarrow_engine::{Error, Result};

const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 1000;
const SQL_FLAGS: [&str; 7] = ["query", "e", "where", "split-by", "boundary-query", "transform", "partition-filter"];

static FILES_READ: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Those that [`read_text`] has read so far.
pub fn files_read() -> Vec<PathBuf> {
    FILES_READ.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// `flag` is for messages.
pub fn read_text(flag: &str, path: &str) -> Result<String> {
    let mut text = String::new();
    let local = path.strip_prefix("file://").unwrap_or(path);
    FILES_READ.lock().unwrap_or_else(PoisonError::into_inner).push(local.into());
    let read = File::open(local).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text));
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
    let mut arguments: Vec<String> = Vec::new();
    let (mut continued, mut joints) = (String::new(), Vec::new());
    let text = text.replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Some(start) = line.strip_suffix('\\') {
            continued.push_str(start);
            joints.push(continued.len());
            continue;
        }
        let mut argument = std::mem::take(&mut continued) + line;
        let is_sql = |word: &str| word.starts_with('-') && SQL_FLAGS.contains(&word.trim_start_matches('-'));
        if arguments.last().is_some_and(|flag| is_sql(flag))
            || argument.split_once('=').is_some_and(|(flag, _)| is_sql(flag))
        {
            argument = with_comments_ended(&argument, &joints);
        }
        joints.clear();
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

/// Keeps the line break at each of the `joints` that lies in a comment of SQL, which would else take all that follows.
fn with_comments_ended(argument: &str, joints: &[usize]) -> String {
    let flag =
        if argument.starts_with('-') { argument.find('=').filter(|&at| !argument[..at].contains(' ')) } else { None };
    let mut start = flag.map_or(0, |at| at + 1);
    let sql = &argument[start..];
    start +=
        usize::from(sql.len() > 1 && ['"', '\''].iter().any(|&quote| sql.starts_with(quote) && sql.ends_with(quote)));
    // A backslash escapes a quote in MySQL and not in PostgreSQL, and the database is not yet known.
    let ends = [false, true].map(|has_escapes| comment_ends(argument.as_bytes(), start, joints, has_escapes));
    let (mut text, mut copied) = (String::new(), 0);
    for end in ends.into_iter().flatten().collect::<BTreeSet<_>>() {
        text.extend([&argument[copied..end], "\n"]);
        copied = end;
    }
    text + &argument[copied..]
}

fn comment_ends(sql: &[u8], mut at: usize, joints: &[usize], has_escapes: bool) -> Vec<usize> {
    let (mut ends, mut closing): (_, Option<&[u8]>) = (Vec::new(), None);
    while at < sql.len() {
        match (closing, &sql[at..]) {
            (Some([_]), [b'\\', ..]) if has_escapes => at += 1,
            (Some(mark), rest) if rest.starts_with(mark) => (closing, at) = (None, at + mark.len() - 1),
            (None, [b'\'' | b'"' | b'`', ..]) => closing = Some(&sql[at..=at]),
            (None, [b'/', b'*', ..]) => (closing, at) = (Some(b"*/".as_slice()), at + 1),
            // PostgreSQL's operators on JSON.
            (None, [b'#', b'>' | b'-', ..]) => at += 1,
            (None, [b'-', b'-', ..] | [b'#', ..]) => {
                let Some(&end) = joints.get(joints.partition_point(|&joint| joint <= at)) else { break };
                ends.push(end);
                at = end - 1;
            }
            _ => {}
        }
        at += 1;
    }
    ends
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

    #[test]
    fn a_comment_of_sql_ends_with_its_line() {
        for (lines, sql) in [
            ("a -- it's \\\nb # c \\\nd \\\ne", "a -- it's \nb # c \nd e"),
            ("\"a -- b \\\nc\"", "a -- b \nc"),
            ("a = 'x -- \\\ny' /* -- \\\n*/ j #> \\\nk", "a = 'x -- y' /* -- */ j #> k"),
        ] {
            assert_eq!(parse(&format!("--query\n{lines}")).unwrap(), ["--query", sql]);
        }
        assert_eq!(
            parse("--where=a -- b\\\nc\n--password\nx--\\\ny").unwrap(),
            ["--where=a -- b\nc", "--password", "x--y"]
        );
    }
}

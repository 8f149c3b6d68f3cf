//! Sqoop's grammar: from words to flags with values. What they mean is decided by each tool.

use std::str::FromStr;

use sqarrow_engine::{Error, Result, redact};

use crate::flags::{self, Flag, Status, properties};
use crate::tool::Tool;

/// Flags of which one overrides the others.
const ALTERNATIVES: [&[&str]; 6] = [
    &["append", "replace"],
    &["password", "password-file", "P"],
    &["table", "query", "call"],
    &["target-dir", "warehouse-dir"],
    &["transform", "transform-file"],
    &["format", "as-textfile", "as-csv", "as-parquetfile", "as-avrodatafile", "as-sequencefile"],
];

#[derive(Clone)]
pub struct Args {
    pub tool: Tool,
    given: Vec<(&'static Flag, String)>,
    /// For `job`, the words after `--`.
    pub positional: Vec<String>,
    /// The last setting of a name counts.
    pub properties: Vec<(String, String)>,
    /// Whether a `-D` has no `=`.
    pub has_bare_property: bool,
}

impl Args {
    /// With `generic_first`, Hadoop's generic options are refused after any other, as in Sqoop.
    pub fn parse(tool: Tool, words: &[String], generic_first: bool) -> Result<Self> {
        let mut args =
            Self { tool, given: Vec::new(), positional: Vec::new(), properties: Vec::new(), has_bare_property: false };
        let mut known: Vec<_> = flags::of_tool(tool).collect();
        let (mut words, mut is_past_generic) = (words.iter().peekable(), false);
        while let Some(word) = words.next() {
            if word == "--" && tool == Tool::Job {
                args.positional.extend(words.cloned());
                break;
            }
            if word == "--" {
                // There `--compress` is mysqldump's, so these flags come first.
                known = flags::AFTER_DASHES.flags.iter().chain(known).collect();
                continue;
            }
            let is_operand = !word.starts_with('-') || (word == "-" && tool == Tool::Copy);
            if is_operand && matches!(tool, Tool::Copy | Tool::Inspect | Tool::Cursor | Tool::Help) {
                args.positional.push(word.clone());
                continue;
            }
            let (flag, attached) = recognise(word, &known).ok_or_else(|| args.unknown(word, &known))?;
            if generic_first && is_past_generic && flag.is_generic() {
                return Err(Error::new(
                    format!("{} comes after a flag of the tool", flag.spelling()),
                    "put it right after the tool's name",
                ));
            }
            is_past_generic |= !flag.is_generic() && flag.name != "compat";
            let is_flag = |next: &&String| {
                next.starts_with("--") && recognise(next, &known).is_some() && !flag.name.ends_with("password")
            };
            let value = match (flag.value, attached) {
                _ if flag.status == Status::Refused => {
                    return Err(Error::new(format!("{} is refused", flag.spelling()), flag.about));
                }
                (None, None) => "",
                (None, Some(_)) => {
                    return Err(Error::new(format!("{} takes no value", flag.spelling()), "remove the value"));
                }
                (Some(_), Some(value)) => value,
                (Some(_), None) => words.next_if(|next| !is_flag(next)).ok_or_else(|| {
                    Error::new(format!("{} needs a value", flag.spelling()), format!("write {}", flag.synopsis()))
                })?,
            };
            args.add(flag, unquote(value))?;
        }
        Ok(args)
    }

    fn add(&mut self, flag: &'static Flag, value: &str) -> Result<()> {
        if flag.name == "D" {
            let Some((name, value)) = value.split_once('=') else {
                self.has_bare_property = true;
                return Ok(());
            };
            if let Some(refused) = properties::find(name).filter(|known| known.status == Status::Refused) {
                return Err(Error::new(format!("the property {name} is refused"), refused.about));
            }
            self.properties.push((name.to_owned(), value.to_owned()));
        } else if flag.status == Status::Harmless {
            log::debug!("{} has no effect: {}", flag.spelling(), flag.about);
        } else {
            self.given.push((flag, value.to_owned()));
        }
        Ok(())
    }

    fn unknown(&self, word: &str, known: &[&'static Flag]) -> Error {
        let tool = self.tool.name();
        if word.trim().is_empty() {
            let help =
                "check for an unset variable, or for a space or a carriage return after a line's final backslash";
            return Error::new("an argument is blank, and no flag takes it as its value", help);
        }
        // It may be the rest of a password that had a space in it.
        let follows_secret =
            self.given.last().is_some_and(|(flag, _)| flag.name.ends_with("password")) && !word.starts_with("--");
        if !follows_secret && word.starts_with(['–', '—']) {
            return Error::new("a flag starts with a dash that a word processor made", "type it again with hyphens");
        }
        if follows_secret || !word.starts_with('-') {
            let shown =
                if follows_secret { "the word after the password".to_owned() } else { format!("`{}`", redact(word)) };
            return Error::new(
                format!("{shown} is not a flag, and no flag takes it as its value"),
                "put quotes around a value that has spaces",
            );
        }
        let typed = word.split(['=', ' ']).next().unwrap_or(word);
        let name = typed.trim_start_matches('-');
        let other_tool = Tool::ALL.into_iter().find(|&other| flags::of_tool(other).any(|flag| flag.name == name));
        let help = match (other_tool, nearest(name, known.iter().map(|flag| flag.name))) {
            _ if known.iter().any(|flag| flag.name == name) => {
                "give the flag and its value as two words, or on two lines of an options file".to_owned()
            }
            (Some(other), _) => {
                format!("it belongs to `{}`; `sqarrow help {tool}` lists this tool's flags", other.name())
            }
            _ if flags::AFTER_DASHES.flags.iter().any(|flag| flag.name == name) => {
                "it goes at the end, after `--`".to_owned()
            }
            (_, Some(near)) => format!("did you mean --{near}?"),
            _ => format!("`sqarrow help {tool}` lists the flags"),
        };
        Error::new(format!("`{tool}` has no flag {typed}"), help)
    }

    /// The flags that have an effect, each with its value, which is empty if it takes none.
    pub fn given(&self) -> impl Iterator<Item = (&'static Flag, &str)> {
        self.given.iter().map(|(flag, value)| (*flag, value.as_str()))
    }

    /// Words that parse to the same.
    pub fn words(&self) -> Vec<String> {
        let is_late = |flag: &Flag| !flags::of_tool(self.tool).any(|known| known.name == flag.name);
        let word = |(flag, value): (&Flag, &str)| {
            flag.value.map_or(flag.spelling(), |_| format!("{}={value}", flag.spelling()))
        };
        let mut words: Vec<_> = self.properties.iter().map(|(name, value)| format!("-D={name}={value}")).collect();
        words.extend(self.given().filter(|(flag, _)| !is_late(flag)).map(word).chain(self.positional.clone()));
        words.extend(self.given().filter(|(flag, _)| is_late(flag)).flat_map(|late| ["--".to_owned(), word(late)]));
        words
    }

    /// The same flags as those of another tool, less the ones that are not wanted.
    pub fn for_tool(&self, tool: Tool, is_wanted: impl Fn(&Flag) -> bool) -> Self {
        let given = self.given.iter().filter(|(flag, _)| is_wanted(flag)).cloned().collect();
        Self { tool, given, positional: Vec::new(), properties: self.properties.clone(), has_bare_property: false }
    }

    /// Gives a flag of the tool this value, in place of any other.
    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.given
            .extend(flags::of_tool(self.tool).find(|flag| flag.name == name).map(|flag| (flag, value.to_owned())));
    }

    pub fn remove(&mut self, name: &str) {
        self.given.retain(|(flag, _)| flag.name != name);
    }

    pub fn keep_first(&mut self, name: &str) {
        let mut is_first = true;
        self.given.retain(|(flag, _)| flag.name != name || std::mem::take(&mut is_first));
    }

    pub fn override_with(&mut self, overrides: Self) {
        for (flag, _) in overrides.given() {
            let alternatives = ALTERNATIVES.into_iter().filter(|names| names.contains(&flag.name)).flatten();
            alternatives.chain([&flag.name]).for_each(|name| self.remove(name));
        }
        self.given.extend(overrides.given);
        self.properties.extend(overrides.properties);
        let all = std::mem::take(&mut self.properties);
        let is_last =
            |&(index, (name, _)): &(usize, &(String, String))| all[index + 1..].iter().all(|(later, _)| later != name);
        self.properties = all.iter().enumerate().filter(is_last).map(|(_, property)| property.clone()).collect();
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        debug_assert!(
            flags::GROUPS.iter().chain([&&flags::AFTER_DASHES]).any(|g| g.flags.iter().any(|f| f.name == name)),
            "{name}"
        );
        self.given.iter().filter(move |(flag, _)| flag.name == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn string(&self, name: &'static str) -> Option<String> {
        self.get(name).map(str::to_owned)
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.get(name).is_some()
    }

    pub fn required(&self, name: &'static str) -> Result<&str> {
        let tool = self.tool.name();
        self.get(name).ok_or_else(|| {
            Error::new(format!("`{tool}` needs --{name}"), format!("`sqarrow help {tool}` lists the flags"))
        })
    }

    /// Values that commas divide, from every use of the flag.
    pub fn items(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.all(name).flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty())
    }

    /// The same for names. A later use of the flag adds only those that are new.
    pub fn list(&self, name: &'static str) -> Vec<String> {
        let in_first = self.get(name).map_or(0, |list| list.split(',').filter(|item| !item.trim().is_empty()).count());
        let mut seen = std::collections::HashSet::new();
        let items = self.items(name).enumerate().filter(|&(index, item)| seen.insert(item) || index < in_first);
        items.map(|(_, item)| item.to_owned()).collect()
    }

    /// `expected` completes "use ...".
    pub fn parsed<T>(
        &self,
        name: &'static str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let invalid = |value| Error::new(format!("--{name} cannot be `{value}`"), format!("use {expected}"));
        self.get(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &'static str, expected: &str) -> Result<Option<T>> {
        self.parsed(name, expected, |value| value.trim().parse().ok())
    }

    pub fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        let find =
            |value: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|(_, choice)| *choice);
        self.parsed(name, &words.join(" or "), find)
    }

    /// The one of these flags that is given, if any.
    pub fn one_of(&self, names: &[&'static str]) -> Result<Option<&'static str>> {
        let mut given = names
            .iter()
            .filter_map(|&name| self.given.iter().find(|(flag, _)| flag.name == name))
            .map(|(flag, _)| flag);
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => Err(Error::new(
                format!("{} and {} exclude each other", first.spelling(), second.spelling()),
                "remove one",
            )),
            (first, _) => Ok(first.map(|flag| flag.name)),
        }
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().rev().find(|(set, _)| set == name).map(|(_, value)| value.as_str())
    }

    pub fn boolean_property(&self, name: &str) -> Result<Option<bool>> {
        let invalid = |value| Error::new(format!("the property {name} cannot be `{value}`"), "use true or false");
        self.property(name).map(|value| value.trim().to_lowercase().parse().map_err(|_| invalid(value))).transpose()
    }
}

/// `--name`, `-name`, `--name=value`, `-m`, `--m`, `-m2` and `-Dname=value`.
fn recognise<'a>(word: &'a str, known: &[&'static Flag]) -> Option<(&'static Flag, Option<&'a str>)> {
    let named = |name: &str| {
        known.iter().copied().find(|flag| flag.name == name || flag.short.is_some_and(|c| name == c.to_string()))
    };
    let body = word.strip_prefix('-')?;
    let long = body.strip_prefix('-').unwrap_or(body);
    let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
    named(name).map(|flag| (flag, value)).or_else(|| {
        // Only these, or `-mpa-column-java` would be a number of mappers.
        let (letter, value) = body.split_at_checked(1)?;
        let is_attached = letter == "D"
            || (letter == "m" && value.starts_with(|c: char| !c.is_alphabetic()))
            || (letter == "e" && value.contains(' '));
        named(letter).filter(|_| is_attached).map(|flag| (flag, Some(value.trim_start())))
    })
}

/// Sqoop's parser takes off one pair of double quotes, unless there are more within.
fn unquote(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|value| value.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"') || *inner == "\\\"").unwrap_or(value)
}

/// The name that is a slip or two away from `typed`, or that it is the start of.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let slips =
        |name: &str| if typed.len() >= 4 && name.starts_with(&typed) { 2 } else { strsim::osa_distance(&typed, name) };
    let candidates =
        names.into_iter().filter(|name| name.len() > 1 && typed.len() < 100).map(|name| (slips(name), name));
    candidates
        .filter(|(slips, _)| *slips <= (typed.len() / 3).clamp(2, 4))
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, name)| name)
}

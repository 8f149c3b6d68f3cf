//! What the server lists of a data set.

use super::session::Session;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordFormat {
    Fixed(usize),
    Variable,
    Unknown,
}

pub struct DataSet {
    pub name: String,
    /// The names to fetch.
    pub parts: Vec<String>,
    /// Its own, or those of its generations.
    pub formats: Vec<(String, RecordFormat)>,
}

#[derive(Debug, PartialEq, Eq)]
struct Entry {
    name: String,
    /// Not given for a data set that is on tape, or migrated.
    organisation: Option<String>,
    format: RecordFormat,
}

/// `wanted` is `p`, `s` or `g`.
pub async fn find(session: &mut Session, name: &str, wanted: &str) -> Result<DataSet> {
    let name = name.trim().trim_matches('\'').to_ascii_uppercase();
    let (base, member) = name.strip_suffix(')').and_then(|name| name.split_once('(')).unwrap_or((&name, ""));
    if !is_name(base) || !(member.is_empty() || is_name(member)) {
        return Err(Error::new(format!("{name:?} is not the name of a data set")).help("write it as in PAY.HISTORY"));
    }
    let missing = |what: &str| {
        Error::new(format!("{name} {what}"))
            .kind(ErrorKind::NotFound)
            .help("give its full name, and check [[datasettype]]")
    };
    let entry = listed(session, base).await?.into_iter().find(|entry| entry.name == base);
    let entry = entry.ok_or_else(|| missing("does not exist, or this account may not see it"))?;
    let found = match entry.organisation.as_deref() {
        Some("PO" | "PO-E" | "POU") => "p",
        Some("PS" | "PS-E" | "PS-L" | "PSU") => "s",
        Some("GDG") => "g",
        Some(other) => return Err(missing(&format!("is organised as {other}, which FTP cannot send"))),
        None => wanted,
    };
    if found != wanted && member.is_empty() {
        return Err(
            Error::new(format!("{name} is not of the type `{wanted}`")).help(format!("use [[datasettype]] {found}"))
        );
    }
    let mut formats = vec![(entry.name, entry.format)];
    if found == "g" {
        let generations = listed(session, &format!("{base}.G%%%%V%%")).await?;
        formats = generations.into_iter().map(|entry| (entry.name, entry.format)).collect();
    }
    let parts = match found {
        _ if formats.is_empty() => return Err(missing("has no generation")),
        _ if !member.is_empty() => vec![name.clone()],
        "p" => members(session, base).await?,
        // Numbers start again after 9999, so the server is left to say which is the latest.
        "g" => vec![format!("{base}(0)")],
        _ => vec![name.clone()],
    };
    Ok(DataSet { name, parts, formats })
}

fn is_name(name: &str) -> bool {
    (1..=44).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "@#$.-{".contains(c))
}

async fn listed(session: &mut Session, pattern: &str) -> Result<Vec<Entry>> {
    let lines = session.list(&format!("LIST '{pattern}'")).await?;
    Ok(lines.iter().filter(|line| !line.starts_with("Volume ")).filter_map(|line| entry(line)).collect())
}

async fn members(session: &mut Session, name: &str) -> Result<Vec<String>> {
    let member = |line: &String| {
        let line = line.trim().trim_matches('\'');
        let member = line.strip_suffix(')').and_then(|line| line.split_once('(')).map_or(line, |(_, member)| member);
        let strange =
            || Error::new(format!("{name} has a member {member:?}, which FTP cannot ask for")).help("rename it");
        is_name(member).then(|| format!("{name}({member})")).ok_or_else(strange)
    };
    session
        .list(&format!("NLST '{name}(*)'"))
        .await?
        .iter()
        .filter(|line| !line.trim().is_empty())
        .map(member)
        .collect()
}

/// Read from the right, since the columns on the left run together: `... Recfm Lrecl BlkSz Dsorg Dsname`.
fn entry(line: &str) -> Option<Entry> {
    let words: Vec<_> = line.split_whitespace().rev().collect();
    let (organisation, format) = match words[..] {
        [_, organisation @ ("GDG" | "VSAM"), ..] => (Some(organisation), RecordFormat::Unknown),
        [_, organisation, block, length, format, ..] if block.parse::<u32>().is_ok() => {
            let format = match (format.as_bytes().first(), length.parse()) {
                (Some(b'F'), Ok(length @ 1..)) => RecordFormat::Fixed(length),
                (Some(b'V'), _) => RecordFormat::Variable,
                _ => RecordFormat::Unknown,
            };
            (Some(organisation), format)
        }
        _ => (None, RecordFormat::Unknown),
    };
    Some(Entry {
        name: words.first()?.trim_matches('\'').to_owned(),
        organisation: organisation.map(str::to_owned),
        format,
    })
}

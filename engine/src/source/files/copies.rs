//! Finding spare copies among the files of a source, whose rows would arrive twice.

use std::collections::HashMap;

use sqarrow_connectors::store::loaders::is_task_file;

use crate::files::append::part_number;
use crate::files::read::{Listed, Listing};
use crate::{Error, Result};

/// How desktops and browsers name a second file, before its ending.
const MARKS: [&str; 4] = [" - copy", " copy", " (copy)", "_copy"];

pub fn check(listing: &Listing) -> Result<()> {
    let mut directories = HashMap::<_, Vec<_>>::new();
    for listed in listing.files.iter().filter(|listed| listed.bytes > 0) {
        let directory = listed.location.path().strip_suffix(listed.location.name());
        directories.entry(directory).or_default().push(listed);
    }
    directories.values().try_for_each(|files| check_directory(files, listing.is_of_glob()))
}

fn check_directory(files: &[&Listed], is_chosen: bool) -> Result<()> {
    let names: HashMap<_, _> = files.iter().map(|file| (file.location.name().to_lowercase(), file)).collect();
    // An append's numbers follow those of the files that it found, and did not list.
    let first_own = files.iter().filter(|file| file.entry().is_some()).filter_map(|file| number(file)).min();
    for file in files.iter().filter(|file| file.entry().is_none()) {
        let (location, name) = (&file.location, file.location.name().to_lowercase());
        if let Some(original) = original_name(&name).and_then(|name| names.get(&name)) {
            let cause = format!("{location} is named as a copy of {}", original.location.name());
            return Err(Error::new(cause, "remove one; if both belong there, rename it"));
        }
        if !is_chosen && first_own.zip(number(file)).is_some_and(|(first, own)| own >= first) {
            return Err(Error::new(
                format!(
                    "{location} is named as an import's file, but the manifest does not list it, so it may be of an older version"
                ),
                "remove it; if Sqoop has appended it, read all the files by a glob such as 'DIR/*'",
            ));
        }
    }
    Ok(())
}

fn number(file: &Listed) -> Option<u32> {
    let name = file.location.name();
    part_number(name).filter(|_| is_task_file(name))
}

/// `a.csv` for `a (1).csv`, `a copy 2.csv` or `a - Copy (2).csv`.
fn original_name(name: &str) -> Option<String> {
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let bare = |text: &'_ str| text.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let counted = stem.strip_suffix(')').and_then(|rest| rest[..bare(rest)].strip_suffix('(')).map(str::trim_end);
    let uncounted = counted.unwrap_or(stem[..bare(stem)].trim_end());
    let original = MARKS.iter().find_map(|mark| uncounted.strip_suffix(mark)).or(counted)?;
    Some(format!("{original}{ending}"))
}

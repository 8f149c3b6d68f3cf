//! Checking that new files may join those that a target has.

use jiff::tz::TimeZone;
use sqarrow_connectors::store::Location;
use sqarrow_formats::type_names;

use crate::files::read::{self, Listing};
use crate::runtime::cpu::blocking;
use crate::state::Definition;
use crate::state::cursor::Cursor;
use crate::state::lineage::Lineage;
use crate::state::manifest::{self, Manifest};
use crate::{Error, Result, TextInput};

#[derive(Default)]
pub struct Existing {
    /// The entries of the old manifest whose files are still there.
    pub files: Vec<manifest::File>,
    pub cursors: Vec<Cursor>,
    pub next_number: u64,
    /// What holds for the old rows, if there are any files.
    pub definition: Option<Definition>,
}

impl Existing {
    /// For a Hive table, which may have been altered. Old files that `new` would describe wrongly are left undescribed.
    pub fn beside(listing: &Listing, new: &Manifest) -> Self {
        let mut existing = Self::of(listing);
        existing.files.retain(|_| listing.manifest.as_ref().is_some_and(|old| new.difference(old).is_none()));
        existing
    }

    /// Refuses a plain import that adds to an increment's target what it has computed otherwise from the same table.
    pub fn check_lineage(&self, lineage: Option<&Lineage>, target: &Location) -> Result<()> {
        for cursor in &self.cursors {
            if let Some(change) = cursor.lineage.as_ref().and_then(|old| lineage?.changed_values(old)) {
                return Err(Error::new(
                    format!("the rows of {target} were imported by another command: {change}"),
                    format!(
                        "make the rows as that increment does; if both kinds belong there, first run `sqarrow cursor [[forget]] {}`",
                        cursor.source
                    ),
                ));
            }
        }
        Ok(())
    }

    pub fn of(listing: &Listing) -> Self {
        let highest = listing.files.iter().filter_map(|file| part_number(file.location.name())).max();
        Self {
            files: listing.files.iter().filter_map(|file| file.recorded().cloned()).collect(),
            cursors: listing.manifest.as_ref().map(|old| old.cursors.clone()).unwrap_or_default(),
            definition: (!listing.files.is_empty()).then(|| listing.recorded_definition()),
            next_number: highest.map_or(0, |number| u64::from(number) + 1),
        }
    }
}

pub async fn check(target: &Location, listing: &Listing, new: &Manifest) -> Result<Existing> {
    let Some(first) = listing.files.first() else { return Ok(Existing::of(listing)) };
    let difference = match &listing.manifest {
        Some(old) => new.difference(old),
        None => foreign_difference(first, new).await?,
    };
    if let Some(difference) = difference {
        return Err(Error::new(
            format!("cannot add to {target}, whose schema or format differs: {difference}"),
            "use the same columns and settings, with [[map-type]] for a type that differs; or, if it is this data set's alone, replace it with [[delete-target-dir]]",
        ));
    }
    Ok(Existing::of(listing))
}

/// Refuses to add text to another tool's, if the first records of that have another header or another number of fields.
pub async fn check_foreign_text(target: &Location, listing: &Listing, new: &Manifest) -> Result<()> {
    let first = listing.files.iter().find(|listed| listed.bytes > 0).filter(|_| listing.manifest.is_none());
    let (Some(listed), Some(layout)) = (first.cloned(), new.text.clone()) else { return Ok(()) };
    let read::Opened::Text(bytes) = read::Opened::open(&listed.location).await? else { return Ok(()) };
    let (location, names): (_, Vec<_>) =
        (listed.location.clone(), new.columns.iter().map(|column| column.name.trim().to_lowercase()).collect());
    let compare = move || {
        let file = read::TextFile::open(&listed, bytes, &TextInput::of(&layout), &TimeZone::UTC, false)?;
        if let Some((header, _)) = &file.header {
            let is_same = header.iter().map(|name| name.to_lowercase()).eq(names.iter().cloned());
            return Ok((!is_same)
                .then(|| format!("the header ({}), and this run's is ({})", header.join(", "), names.join(", "))));
        }
        let Some((run, first)) = file.peek() else { return Ok(None) };
        // Sqoop's text may have delimiters in some of its values.
        let is_same = run.records.iter().any(|record| record.field_count() == names.len());
        Ok((!is_same)
            .then(|| format!("{} field(s) in a record, and this run writes {}", first.field_count(), names.len())))
    };
    match blocking(compare).await.map_err(|error| read::unreadable(&location, error))? {
        Some(difference) => Err(Error::new(
            format!("cannot add to {target}, whose columns or delimiters differ: {} has {difference}", location.name()),
            "use the columns and the flags for text that wrote it, or another directory",
        )),
        None => Ok(()),
    }
}

/// How a file that another tool wrote differs in its partitions or its format.
pub fn other_layout(file: &read::Listed, opened: &read::Opened, new: &Manifest) -> Option<String> {
    let old_partitions: Vec<_> = file.partitions.iter().map(|(name, _)| name.to_lowercase()).collect();
    if !new.partition_columns.iter().map(|column| column.name.to_lowercase()).eq(old_partitions.iter().cloned()) {
        return Some(format!("it is partitioned by ({})", old_partitions.join(", ")));
    }
    let is_text = |format: &str| ["text", "csv"].contains(&format);
    (opened.format_name() != new.format && !(is_text(opened.format_name()) && is_text(&new.format)))
        .then(|| format!("its format is {}, and this run's is {}", opened.format_name(), new.format))
}

/// For a directory that another tool wrote. Text has no types to compare.
async fn foreign_difference(file: &read::Listed, new: &Manifest) -> Result<Option<String>> {
    let opened = read::Opened::open(&file.location).await?;
    if let Some(difference) = other_layout(file, &opened, new) {
        return Ok(Some(difference));
    }
    if let read::Opened::Sequence(file) = opened {
        return read::sequence_file::difference(file, new).await;
    }
    let Some(schema) = opened.native_schema() else { return Ok(None) };
    let columns =
        schema.fields().iter().map(|field| format!("{} {}", field.name(), type_names::name(field.data_type())));
    let (old, new) = (format!("({})", columns.collect::<Vec<_>>().join(", ")), manifest::list(&new.columns));
    // INT96 and milliseconds do not say what kind of timestamp they hold.
    let loosely =
        |list: &str| list.to_lowercase().replace(" instant_millis", " timestamp").replace(" instant", " timestamp");
    Ok((loosely(&old) != loosely(&new)).then(|| format!("its columns are {old}, and this run's columns are {new}")))
}

/// The 7 of `part-m-00007.gz`, `part-r-00007` or `part-00007-c000.parquet`.
pub fn part_number(name: &str) -> Option<u32> {
    let after_kind = name.rfind("-m-").or(name.rfind("-r-")).map(|at| &name[at + 3..]);
    let rest = after_kind.or(name.strip_prefix("part-"))?;
    rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
}

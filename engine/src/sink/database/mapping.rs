//! Which of an input's fields fills which column.

use arrow::datatypes::Field;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::db::write::{Destination, TargetColumn};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::{marks, names};

use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Field(usize),
    /// A position among the file's partitions.
    Partition(usize),
}

/// What an input says about its fields.
pub enum Fields<'a> {
    Named(&'a [Field]),
    /// Text with a manifest: by name if the table has all the names, since it may also be another table.
    Recorded(&'a [Field]),
    Unnamed,
}

#[derive(Default)]
pub struct Mapping {
    /// In the order of the destination's columns.
    pub columns: Vec<(usize, Slot)>,
    /// How many fields a record of text has.
    pub field_count: usize,
    /// Whether further fields are ignored.
    pub takes_more: bool,
    /// Fields that nothing takes, though the user did not leave them out.
    pub ignored: Vec<String>,
    /// Whether a field that only numbers the rows is left out.
    pub has_row_numbers: bool,
    /// Such a field, if its numbers may as well be ids.
    pub possible_ids: Option<String>,
}

#[derive(Clone)]
pub struct Mapper {
    pub destination: Destination,
    /// Those that the user chose, in their order.
    chosen: Option<Vec<usize>>,
    matching: Matching,
}

/// How fields that are not named as columns are treated.
#[derive(Clone, Copy, Default)]
pub struct Matching {
    /// For a procedure, whose parameters' names mean nothing to a file.
    pub by_position: bool,
    pub ignore_unknown: bool,
}

impl Mapper {
    pub fn new(destination: Destination, columns: &[String], matching: Matching) -> Result<Self> {
        let chosen = columns.iter().map(|name| destination.position(name)).collect::<Result<Vec<_>, _>>()?;
        if let Some(index) = (0..chosen.len()).find(|&index| chosen[..index].contains(&chosen[index])) {
            return Err(Error::new(format!("[[columns]] names `{}` twice", columns[index]), "remove one"));
        }
        Ok(Self { destination, chosen: Some(chosen).filter(|chosen| !chosen.is_empty()), matching })
    }

    /// The columns that text fills when nothing but the `chosen` names says, in order.
    pub fn in_order_of<'a>(destination: &'a Destination, chosen: &[String]) -> Result<Vec<&'a TargetColumn>> {
        let positions = Self::new(destination.clone(), chosen, Matching::default())?.in_order();
        Ok(positions.into_iter().map(|column| &destination.columns[column]).collect())
    }

    /// The columns that text fills when nothing else says, in order.
    pub fn in_order(&self) -> Vec<usize> {
        let columns = &self.destination.columns;
        self.chosen.clone().unwrap_or_else(|| (0..columns.len()).filter(|&at| !columns[at].is_invisible).collect())
    }

    pub fn map(&self, fields: Fields<'_>, partitions: &[Field]) -> Result<Mapping> {
        let all_known = |fields: &[Field]| fields.iter().all(|field| self.find(field).is_some());
        // Sqoop takes the chosen columns for the names of the first fields, whatever those were called.
        let has_all_chosen = |fields: &[Field]| {
            let is_there =
                |&column: &usize| fields.iter().chain(partitions).any(|field| self.find(field) == Some(column));
            !self.matching.ignore_unknown && self.chosen.as_ref().is_some_and(|chosen| chosen.iter().all(is_there))
        };
        let mut mapping = match fields {
            Fields::Recorded(fields) if has_all_chosen(fields) => self.by_name(fields)?,
            Fields::Named(fields) if !self.matching.by_position || all_known(fields) => self.by_name(fields)?,
            Fields::Recorded(fields) if self.chosen.is_none() && all_known(fields) => self.by_name(fields)?,
            Fields::Named(fields)
                if fields.len() != self.in_order().len() - partitions.len().min(self.in_order().len()) =>
            {
                let (label, count) = (&self.destination.label, self.in_order().len());
                return Err(Error::new(
                    format!("there are {} columns, and {label} takes {count}", fields.len()),
                    "select its arguments with [[transform]]",
                ));
            }
            Fields::Recorded(fields) if self.chosen.is_none() && !self.matching.ignore_unknown => {
                self.unless_crossed(fields, self.in_sequence(partitions))?
            }
            _ => self.in_sequence(partitions),
        };
        for (index, partition) in partitions.iter().enumerate() {
            match self
                .find(partition)
                .filter(|column| self.chosen.as_ref().is_none_or(|chosen| chosen.contains(column)))
            {
                Some(column) if mapping.columns.iter().any(|(filled, _)| *filled == column) => {}
                Some(column) => mapping.columns.push((column, Slot::Partition(index))),
                None => self.leave_out(partition, &mut mapping)?,
            }
        }
        if let Some(&missing) =
            self.chosen.iter().flatten().find(|column| mapping.columns.iter().all(|(filled, _)| filled != *column))
        {
            let name = &self.destination.columns[missing].name;
            return Err(Error::new(
                format!("there is no field for the column `{name}`"),
                "remove it from [[columns]], or make it with [[transform]]",
            ));
        }
        let is_filled =
            |name: &String| mapping.columns.iter().any(|&(at, _)| self.destination.columns[at].name == *name);
        if let Some(name) = &mapping.possible_ids
            && !self.destination.identities().iter().any(|columns| columns.iter().all(is_filled))
        {
            return Err(Error::new(
                format!(
                    "the unnamed index `{name}` may hold ids, and no field fills a key of {}",
                    self.destination.label
                ),
                format!(
                    "give it a column's name in a [[transform]], as in \"{name}\" AS id, or leave it out with [[columns]]"
                ),
            ));
        }
        mapping.columns.retain(|&(column, _)| !self.destination.columns[column].is_generated);
        mapping.columns.sort_by_key(|&(column, _)| column);
        if mapping.columns.is_empty() {
            return Err(Error::new(
                format!("no field has the name of a column of {}", self.destination.label),
                "rename them with [[transform]]",
            ));
        }
        Ok(mapping)
    }

    fn by_name(&self, fields: &[Field]) -> Result<Mapping> {
        let mut mapping = Mapping { field_count: fields.len(), ..Mapping::default() };
        for (index, field) in fields.iter().enumerate() {
            match self.find(field).filter(|column| self.chosen.as_ref().is_none_or(|chosen| chosen.contains(column))) {
                Some(column) if mapping.columns.iter().any(|(filled, _)| *filled == column) => {
                    let name = &self.destination.columns[column].name;
                    return Err(Error::new(
                        format!("two fields are named for the column `{name}`"),
                        "rename or remove one",
                    ));
                }
                Some(column) => mapping.columns.push((column, Slot::Field(index))),
                None => self.leave_out(field, &mut mapping)?,
            }
        }
        Ok(mapping)
    }

    fn in_sequence(&self, partitions: &[Field]) -> Mapping {
        let in_paths: Vec<_> = partitions.iter().filter_map(|partition| self.find(partition)).collect();
        let in_files = self.in_order().into_iter().filter(|column| !in_paths.contains(column));
        let columns: Vec<_> = in_files.enumerate().map(|(index, column)| (column, Slot::Field(index))).collect();
        Mapping { field_count: columns.len(), columns, takes_more: self.chosen.is_some(), ..Mapping::default() }
    }

    /// Refuses a mapping by position that takes a field past the column of its own name.
    fn unless_crossed(&self, fields: &[Field], mapping: Mapping) -> Result<Mapping> {
        for (field, &(column, _)) in fields.iter().zip(&mapping.columns) {
            if self.find(field).is_some_and(|own| own != column) {
                let (label, other) = (&self.destination.label, &self.destination.columns[column].name);
                return Err(Error::new(
                    format!(
                        "{label} lacks some of the manifest's names, and by position the field `{}` would fill `{other}`",
                        field.name()
                    ),
                    "name a column for each field, in their order, with [[columns]], or rename fields with [[transform]]",
                ));
            }
        }
        Ok(mapping)
    }

    fn leave_out(&self, field: &Field, mapping: &mut Mapping) -> Result<()> {
        if let Some(mark) = field.metadata().get(marks::ROW_NUMBERS) {
            mapping.has_row_numbers = true;
            if mark == marks::PERHAPS && self.chosen.is_none() && !self.matching.ignore_unknown {
                mapping.possible_ids = Some(field.name().clone());
            }
            return Ok(());
        }
        if self.chosen.is_none() && !self.matching.ignore_unknown {
            let choices = suggestion(field.name(), self.destination.column_names());
            return Err(Error::new(
                format!("{} has no column `{}`", self.destination.label, field.name()),
                format!(
                    "{choices}; add the column to the table, leave fields out with [[columns]], or rename them with [[transform]]; CSV needs a header, and [[skip-lines]] passes over a title"
                ),
            ));
        }
        mapping.ignored.extend(self.chosen.is_none().then(|| field.name().clone()));
        Ok(())
    }

    /// By the name that it had in its database, by its own, or by the name that Sqoop would have given the column.
    fn find(&self, field: &Field) -> Option<usize> {
        let columns = self.destination.column_names();
        let source_name = field.metadata().get(metadata::SOURCE_NAME);
        source_name.into_iter().chain([field.name()]).find_map(|name| position(name, columns.clone())).or_else(|| {
            let legal: Vec<_> = columns.map(names::legal).collect();
            position(field.name(), legal.iter().map(String::as_str))
        })
    }
}

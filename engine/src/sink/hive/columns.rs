//! Which of the source's columns fills which of a table's, and in what type.

use arrow::datatypes::Field;
use sqarrow_connectors::hive::{Column, Table, types as hive_types};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::names;

use crate::files::layout::hive_type_of;
use crate::{Error, Format, HiveImport, Output, Result};

/// A table's columns, each with the position of its source. One with none is NULL.
#[derive(Default)]
pub struct Definition {
    pub columns: Vec<(Column, Option<usize>)>,
    pub partition_columns: Vec<(Column, usize)>,
    /// How many of the last columns an existing table lacks.
    pub added: usize,
}

/// `fields` are the source's, then one for each partition column with a fixed value.
pub struct Matcher<'a> {
    pub spec: &'a HiveImport,
    pub output: &'a Output,
    pub fields: &'a [Field],
    pub label: &'a str,
}

impl Definition {
    pub fn in_files(&self) -> Vec<Column> {
        self.columns.iter().map(|(column, _)| column.clone()).collect()
    }

    pub fn in_paths(&self) -> Vec<Column> {
        self.partition_columns.iter().map(|(column, _)| column.clone()).collect()
    }
}

impl Matcher<'_> {
    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.iter().map(|field| field.name().as_str())
    }

    fn source_count(&self) -> usize {
        self.fields.len() - self.spec.table.partition.len()
    }

    fn find(&self, name: &str, flag: &str) -> Result<usize> {
        position(name, self.names())
            .ok_or_else(|| Error::new(format!("{flag}: there is no column `{name}`"), suggestion(name, self.names())))
    }

    /// Each field as a new table would have it.
    fn as_new(&self) -> Result<Vec<Column>> {
        let column = |(field, name)| Ok(Column { name, hive_type: hive_type_of(field, self.output)? });
        let mut columns: Vec<_> = self
            .fields
            .iter()
            .zip(names::distinct(self.names(), hive_types::name, str::to_owned))
            .map(column)
            .collect::<Result<_>>()?;
        for (name, wanted) in &self.spec.column_types {
            columns[self.find(name, "[[map-column-hive]]")?].hive_type =
                hive_types::normalise(wanted).ok_or_else(|| {
                    Error::new(
                        format!("[[map-column-hive]]: `{wanted}` is not a type that sqarrow writes"),
                        "use one such as STRING, BIGINT or DECIMAL(10,2)",
                    )
                })?;
        }
        Ok(columns)
    }

    /// The fields that the flags make partition columns.
    fn partitioning(&self) -> Result<Vec<usize>> {
        let fixed = self.source_count()..self.fields.len();
        if let Some(name) = fixed
            .clone()
            .map(|at| self.fields[at].name())
            .find(|name| self.names().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1)
        {
            return Err(Error::new(
                format!("the partition key `{name}` is also a column of the source"),
                "leave it out with [[columns]], or partition by its values with [[partition-by]]",
            ));
        }
        fixed.map(Ok).chain(self.output.partition_by.iter().map(|name| self.find(name, "[[partition-by]]"))).collect()
    }

    pub fn new_table(&self) -> Result<Definition> {
        let (columns, in_paths) = (self.as_new()?, self.partitioning()?);
        let partition_column = |&at: &usize| {
            // A directory's name is text, whatever the format makes of the type.
            let is_mapped = self.spec.column_types.iter().any(|(name, _)| position(name, self.names()) == Some(at));
            let own = Some(hive_types::of_arrow(self.fields[at].data_type())).filter(|_| !is_mapped);
            (Column { hive_type: own.unwrap_or(columns[at].hive_type.clone()), ..columns[at].clone() }, at)
        };
        Ok(Definition {
            partition_columns: in_paths.iter().map(partition_column).collect(),
            columns: columns
                .iter()
                .cloned()
                .zip(0..)
                .filter(|(_, at)| !in_paths.contains(at))
                .map(|(column, at)| (column, Some(at)))
                .collect(),
            added: 0,
        })
    }

    /// With `may_grow`, a column that the table lacks is added to it.
    pub fn existing_table(&self, table: &Table, may_grow: bool) -> Result<Definition> {
        let (own, label) = (self.as_new()?, self.label);
        let spellings = [
            own.iter().map(|column| column.name.clone()).collect(),
            self.names().map(str::to_owned).collect(),
            self.names().map(names::legal).collect::<Vec<_>>(),
        ];
        let source_of = |column: &Column| {
            spellings.iter().find_map(|names| position(&column.name, names.iter().map(String::as_str)))
        };
        let mut definition = Definition::default();
        for column in table.partition_columns() {
            let source = source_of(&column).ok_or_else(|| {
                let remedy = "give its value with [[hive-partition-key]] and [[hive-partition-value]], or make the column with [[transform]]";
                Error::new(format!("{label} is partitioned by `{}`, which the source does not have", column.name), remedy)
            })?;
            definition.partition_columns.push((column, source));
        }
        let in_paths: Vec<_> = definition.partition_columns.iter().map(|(_, source)| *source).collect();
        if let Some(other) = self.partitioning()?.into_iter().find(|at| !in_paths.contains(at)) {
            return Err(Error::new(
                format!("{label} is not partitioned by `{}`", self.fields[other].name()),
                match definition.in_paths().iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ") {
                    own if own.is_empty() => "it has no partitions, so remove that flag".to_owned(),
                    own => format!("keep to its partition columns: {own}"),
                },
            ));
        }

        let (columns, rest): (_, Vec<_>) =
            (table.storage().columns(), (0..self.source_count()).filter(|at| !in_paths.contains(at)).collect());
        let mut sources: Vec<_> = columns.iter().map(source_of).collect();
        let unused = |sources: &[Option<usize>]| {
            rest.iter().copied().filter(|at| !sources.contains(&Some(*at))).collect::<Vec<_>>()
        };
        // Sqoop's LOAD DATA knows no names, so old tables may have others. Those that do match must be in their places.
        let is_in_order = sources
            .iter()
            .enumerate()
            .all(|(place, source)| source.is_none_or(|source| rest.get(place) == Some(&source)));
        let is_positional =
            self.spec.matches_by_position && is_in_order && matches!(self.output.format, Format::Text(_));
        for (place, column) in
            columns.iter().enumerate().filter(|(place, _)| sources[*place].is_none()).collect::<Vec<_>>()
        {
            sources[place] = rest.get(place).copied().filter(|_| is_positional);
            match sources[place] {
                Some(source) => log::warn!(
                    "column `{}` of {label} is filled by position, from `{}`",
                    column.name,
                    self.fields[source].name()
                ),
                None if self.spec.allows_unmatched_columns && unused(&sources).is_empty() => {
                    log::warn!("column `{}` of {label} is not in the source, and is NULL", column.name)
                }
                None => {
                    let remedy = format!(
                        "{}; rename or make it with [[transform]], as in `NULL AS {}`",
                        suggestion(&column.name, self.names()),
                        column.name
                    );
                    return Err(Error::new(
                        format!("{label} has the column `{}`, which the source does not", column.name),
                        remedy,
                    ));
                }
            }
        }
        let (extra, last_used) = (unused(&sources), sources.iter().flatten().max().copied());
        definition.columns = columns.into_iter().zip(sources).collect();
        for source in extra {
            let name = self.fields[source].name();
            if may_grow {
                log::warn!("column `{name}` is new, and is added to {label}");
                definition.columns.push((own[source].clone(), Some(source)));
                definition.added += 1;
            } else if self.spec.allows_unmatched_columns && Some(source) > last_used {
                log::warn!("{label} has no column for `{name}`, which is left out");
            } else {
                return Err(Error::new(
                    format!("{label} has no column `{name}`"),
                    "add it with ALTER TABLE, or leave it out with [[columns]] or [[transform]]",
                ));
            }
        }
        Ok(definition)
    }
}

//! The columns that are not read in their native types: because a flag asks, or because the target has them otherwise.

use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::{Column, Database, Relation, metadata};
use sqarrow_connectors::names::position;
use sqarrow_connectors::store::Location;

use super::plan::{Context, Plan, reading};
use crate::manifest::Manifest;
use crate::type_mapping::{self, Match};
use crate::values::{mapped, type_names};
use crate::{Error, IfExists, Result, Types};

pub struct ColumnTypes {
    /// For each of the relation's columns, the type that it is converted to.
    pub converted: Vec<Option<DataType>>,
    /// The names of those that may not be rounded.
    pub exact: Vec<String>,
}

impl ColumnTypes {
    /// Where the database itself must send a column otherwise, `relation` is described again.
    pub async fn of(
        context: &Context<'_>,
        database: &mut dyn Database,
        relation: &mut Relation,
        money_as_text: &[String],
    ) -> Result<Self> {
        let job = context.job;
        let mut asked = type_mapping::resolve(&job.type_mappings, relation, !job.is_of_whole_schema)?;
        let mut converted = vec![None; relation.columns.len()];
        for (name, column_type) in &job.column_types {
            let column = relation.position(name).map_err(|error| Error::from(error).during("[[map-column-java]]"))?;
            converted[column] = mapped::arrow_type(*column_type);
            if let Some((_, Match::Column)) = asked[column].take() {
                return Err(Error::new(
                    format!("[[map-type]] and [[map-column-java]] both name `{name}`"),
                    "remove one",
                ));
            }
        }

        let usual = reading(context);
        let mut wanted = usual.clone();
        for (column, asked) in relation.columns.iter().zip(&asked) {
            let names = match (asked.as_ref().map(|(to, _)| to), column.data_type()) {
                (None, _) if money_as_text.contains(&column.name) => &mut wanted.money_as_text,
                (Some(DataType::Utf8), _) => &mut wanted.as_text,
                (Some(DataType::Binary), _) => &mut wanted.as_bytes,
                (Some(_), DataType::Boolean) => &mut wanted.as_mapped,
                _ => continue,
            };
            names.push(column.name.clone());
        }
        if wanted != usual {
            let mut anew = database.describe(&relation.selection, &wanted).await?;
            if !anew.columns.iter().map(|column| &column.name).eq(relation.columns.iter().map(|column| &column.name)) {
                return Err(Error::transient(
                    format!("{} was altered meanwhile", relation.label()),
                    "run the job again",
                ));
            }
            anew.restriction = relation.restriction.take();
            *relation = anew;
        }

        let mut exact = Vec::new();
        for ((column, asked), converted) in relation.columns.iter().zip(asked).zip(&mut converted) {
            let Some((to, _)) = asked.filter(|(to, _)| to != column.data_type()) else { continue };
            check_possible(column, &to)?;
            *converted = Some(to);
            exact.push(column.name.clone());
        }
        Ok(Self { converted, exact })
    }
}

fn check_possible(column: &Column, to: &DataType) -> Result<()> {
    let is_number = |data_type: &DataType| data_type.is_numeric() || data_type == &DataType::Boolean;
    let is_moment = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    let from = column.data_type();
    if from == &DataType::Utf8
        || to == &DataType::Utf8
        || (is_number(from) && is_number(to))
        || (is_moment(from) && is_moment(to))
        || matches!((from, to), (DataType::Duration(_), DataType::Time64(_)))
    {
        return Ok(());
    }
    Err(Error::new(
        format!(
            "[[map-type]]: column `{}`, which is {}, cannot be read as {}",
            column.name,
            column.sql_type,
            type_names::name(to)
        ),
        "compute it in a [[transform]] or a [[query]]",
    ))
}

/// The columns of PostgreSQL's `money` that the target already has as the server's text, and so goes on getting as that.
pub async fn money_as_text(context: &Context<'_>, relation: &Relation, target: &Location) -> Vec<String> {
    let job = context.job;
    let names = relation.money_columns.clone();
    let is_refresh = job.increment.as_ref().is_some_and(|increment| increment.full_refresh);
    let manifest = match names.is_empty() || is_refresh || job.output.if_exists == IfExists::Replace {
        true => None,
        // Whoever needs it says why it cannot be read.
        false => Manifest::read(target).await.ok().flatten(),
    };
    let is_text = |name: &String| {
        let recipe = manifest.as_ref().and_then(|manifest| manifest.last_run.as_ref()?.recipe.as_ref());
        let in_hive = context.hive.and_then(|load| {
            let own =
                load.existing().into_iter().flat_map(|table| [table.storage().columns(), table.partition_columns()]);
            let mut types: Vec<_> = own.flatten().map(|column| (column.name, column.hive_type)).collect();
            if types.is_empty() {
                types.clone_from(&load.spec.column_types);
            }
            let hive_type = types[position(name, types.iter().map(|(name, _)| name.as_str()))?].1.to_lowercase();
            Some(hive_type.contains("string") || hive_type.contains("char"))
        });
        let columns = manifest.iter().flat_map(|manifest| manifest.columns.iter().chain(&manifest.partition_columns));
        let stored = columns.clone().find(|column| column.source_name == *name && column.sql_type.is_some());
        match (recipe, stored) {
            (_, Some(column)) if column.sql_type.as_deref() == Some("money") => column.native_type == "string",
            (Some(recipe), _) => recipe.money_as_text.contains(name),
            (None, Some(column)) => !column.native_type.contains("decimal"),
            // Version 1 has no recipe, and had no other form.
            (None, None) => in_hive.unwrap_or(manifest.is_some()),
        }
    };
    names.into_iter().filter(is_text).collect()
}

impl Plan {
    /// The columns of numbers that are written as strings, since no decimal is known to hold them.
    pub fn numbers_as_text(&self) -> Vec<String> {
        let is_text = |field: &Field| {
            let is_list = matches!(field.data_type(), DataType::List(item) if item.data_type() == &DataType::Utf8);
            let is_of_numbers =
                field.metadata().get(metadata::SQL_TYPE).is_some_and(|name| name.starts_with("numeric"));
            field.metadata().contains_key(metadata::NUMBER_AS_TEXT)
                || (is_list && is_of_numbers)
                || self.demands.money_as_text.iter().flatten().any(|name| name == field.name())
        };
        // Sqoop's types have every decimal as a string.
        let fields = self.shape.input.fields().iter().enumerate().filter(|_| self.shape.output.types != Types::Sqoop);
        let fields = fields.filter(|(column, field)| is_text(field) && !self.shape.stored_type(*column).is_numeric());
        fields.map(|(_, field)| field.name().clone()).collect()
    }

    /// The columns that are read as numbers, and may hold those of PostgreSQL's large objects.
    pub fn large_objects(&self) -> Vec<String> {
        let read = self.projection.iter().take(self.feed.schema.fields().len());
        let columns = read.map(|&column| &self.relation.columns[column]).filter(|_| self.relation.has_large_objects);
        columns.filter(|column| column.is_oid()).map(|column| column.name.clone()).collect()
    }
}

//! The columns that are not read in their native types: because a flag asks, or because the target has them otherwise.

use arrow::datatypes::DataType;
use sqarrow_connectors::db::{Column, Database, Relation};
use sqarrow_formats::type_names;

use super::Context;
use crate::job::type_mapping::{self, Match};
use crate::state::manifest::Manifest;
use crate::{Error, Result};

pub struct ColumnTypes {
    /// For each of the relation's columns, the type that it is converted to.
    pub converted: Vec<Option<DataType>>,
    /// The names of those that may not be rounded.
    pub exact: Vec<String>,
    /// The names of all that were asked for in another type than their own.
    pub mapped: Vec<String>,
}

impl ColumnTypes {
    /// Where the database itself must send a column otherwise, `relation` is described again.
    pub async fn of(
        context: &Context,
        database: &mut dyn Database,
        relation: &mut Relation,
        money_as_text: &[String],
    ) -> Result<Self> {
        let job = &context.job;
        let mut asked = type_mapping::resolve(&job.type_mappings, relation, !job.is_of_whole_schema)?;
        let changed = relation
            .columns
            .iter()
            .zip(&asked)
            .filter(|(column, asked)| asked.as_ref().is_some_and(|(to, _)| to != column.data_type()));
        let mut mapped: Vec<_> = changed.map(|(column, _)| column.name.clone()).collect();
        let mut converted = vec![None; relation.columns.len()];
        for (name, column_type) in &job.column_types {
            let column = relation.position(name).map_err(|error| Error::from(error).during("[[map-column-java]]"))?;
            converted[column] = column_type.arrow_type();
            mapped.push(relation.columns[column].name.clone());
            if let Some((_, Match::Column)) = asked[column].take() {
                return Err(Error::new(
                    format!("[[map-type]] and [[map-column-java]] both name `{name}`"),
                    "remove one",
                ));
            }
        }

        let usual = context.options.clone();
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
            let anew = database.describe(&relation.selection, &wanted).await?;
            if !anew.columns.iter().map(|column| &column.name).eq(relation.columns.iter().map(|column| &column.name)) {
                return Err(Error::transient(
                    format!("{} was altered meanwhile", relation.label()),
                    "run the job again",
                ));
            }
            *relation = anew;
        }

        let mut exact = Vec::new();
        for ((column, asked), converted) in relation.columns.iter().zip(asked).zip(&mut converted) {
            let Some((to, _)) = asked.filter(|(to, _)| to != column.data_type()) else { continue };
            check_possible(column, &to)?;
            *converted = Some(to);
            exact.push(column.name.clone());
        }
        Ok(Self { converted, exact, mapped })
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
pub async fn money_as_text(context: &Context, relation: &Relation) -> Vec<String> {
    let (names, target) = (relation.money_columns.clone(), context.target.files.as_deref());
    let manifest = match target.filter(|target| !names.is_empty() && !target.is_replaced) {
        // Whoever needs it says why it cannot be read.
        Some(target) => Manifest::read(&target.location).await.ok().flatten(),
        None => None,
    };
    let is_text = |name: &String| {
        let lineage = manifest.as_ref().and_then(|manifest| manifest.last_run.as_ref()?.lineage.as_ref());
        let in_hive = target.and_then(|target| target.table.as_ref()?.holds_text(name));
        let columns = manifest.iter().flat_map(|manifest| manifest.columns.iter().chain(&manifest.partition_columns));
        let stored = columns.clone().find(|column| column.source_name == *name && column.sql_type.is_some());
        match (lineage, stored) {
            (_, Some(column)) if column.sql_type.as_deref() == Some("money") => column.native_type == "string",
            (Some(lineage), _) => lineage.money_as_text.contains(name),
            (None, Some(column)) => !column.native_type.contains("decimal"),
            // Version 1 has no lineage, and had no other form.
            (None, None) => in_hive.unwrap_or(manifest.is_some()),
        }
    };
    names.into_iter().filter(is_text).collect()
}

//! The table that is created for an input.

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use sqarrow_connectors::db::write::{self, Writer};
use sqarrow_connectors::db::{Dialect, metadata};
use sqarrow_connectors::names;
use sqarrow_formats::extension::Extension;
use sqarrow_formats::marks;

use super::plan::Survey;
use super::{Context, partitions};
use crate::{Destination, Error, Result};

impl Survey {
    /// The statement that creates the table, if it is missing.
    pub async fn create_statement(&mut self, context: &Context, admin: &mut Writer) -> Result<Option<String>> {
        let (None, Destination::Table(name)) = (&self.existing, &context.job.destination) else { return Ok(None) };
        let Some(first) = self.first.as_mut().filter(|first| !first.records.fields.is_empty()) else {
            let help =
                "create the table first, or give Parquet, Avro, CSV with [[input-csv]], or text that sqarrow imported";
            return Err(Error::new("[[create-table]] finds no names of columns in the files", help));
        };
        let is_geometry = |field: &Field| matches!(Extension::of(field), Some(Extension::Geometry { .. }));
        let has_geometry = first.records.fields.iter().any(is_geometry)
            && write::has_geometry(admin, context.endpoint.dialect).await?;
        let definition = self.input.definition();
        let original = |field: &Field| {
            let is_nullable = !definition.not_null.contains(field.name());
            let name = field.metadata().get(metadata::SOURCE_NAME).unwrap_or(field.name());
            let may_be_number = field.data_type().is_numeric() || field.data_type() == &DataType::Utf8;
            match Extension::of(field) {
                Some(Extension::Geometry { .. }) if !has_geometry => Field::new(name, DataType::Binary, is_nullable),
                _ if may_be_number && context.job.epoch_units.named(name).is_some() => {
                    Field::new(name, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), is_nullable)
                }
                _ => with_sql_type(
                    field.clone().with_name(name).with_nullable(is_nullable),
                    definition.types.get(field.name()),
                ),
            }
        };
        let is_wanted = |field: &&Field| {
            let mark = field.metadata().get(marks::ROW_NUMBERS);
            !context.job.columns.is_empty()
                || mark.is_none_or(|mark| mark == marks::PERHAPS && !field.name().is_empty())
        };
        let in_paths: Vec<_> =
            first.partitions.iter().map(|(field, _)| partitions::typed(field, self.input.splits())).collect();
        let mut fields: Vec<_> = first.records.fields.iter().filter(is_wanted).chain(&in_paths).map(original).collect();
        let positions = |wanted: &[String], fields: &[Field]| {
            let known = fields.iter().map(|field| field.name().as_str());
            let subject = if context.job.copies_definition { "the source has" } else { "the files have" };
            let unknown =
                |name| Error::new(format!("{subject} no column `{name}`"), names::suggestion(name, known.clone()));
            wanted
                .iter()
                .map(|name| names::position(name, known.clone()).ok_or_else(|| unknown(name.as_str())))
                .collect::<Result<Vec<_>>>()
        };
        if !context.job.columns.is_empty() {
            fields = positions(&context.job.columns, &fields)?
                .into_iter()
                .map(|position| fields[position].clone())
                .collect();
        }
        let mut key = positions(context.run.job.mode.key(), &fields)?;
        if key.is_empty() {
            let own = self.input.copies_of(&self.input.source.key);
            key = own.and_then(|names| positions(&names, &fields).ok()).unwrap_or_default();
        }
        let dialect = definition.dialect.as_deref().and_then(Dialect::named);
        Ok(Some(write::create_copy(admin, &context.endpoint, name, &Schema::new(fields), &key, dialect).await?))
    }
}

/// The type that a field has by itself may be left over from before a mapping or a transform.
fn with_sql_type(mut field: Field, sql_type: Option<&String>) -> Field {
    field.metadata_mut().remove(metadata::SQL_TYPE);
    field.metadata_mut().extend(sql_type.map(|sql_type| (metadata::SQL_TYPE, sql_type.clone())));
    field
}

//! What stands in for the manifest of files that Sqoop wrote, and the shape of SequenceFiles.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use sqarrow_formats::extension::Extension;
use sqarrow_formats::{marks, sequence};

use crate::files::jar::Class;
use crate::files::read::{Listed, Opened, partition_field};
use crate::files::shape::Shape;
use crate::job::zone_name;
use crate::runtime::cpu::blocking;
use crate::state::manifest::{Manifest, manifest_field};
use crate::{Error, Format, Merge, Output, Result, TextLayout};

/// The jar is read only for files that nothing else describes, so that Sqoop's own jar may stay in a script.
pub async fn by_jar(job: &Merge, first: &Opened) -> Result<Option<Manifest>> {
    let is_text = matches!(first, Opened::Text(_)) && job.columns.is_empty() && !job.text.csv;
    let Some(jar) = job.jar.clone().filter(|_| is_text || matches!(first, Opened::Sequence(_))) else {
        return Ok(None);
    };
    let name = job.class_name.clone();
    let Class { mut columns, text, types, .. } = blocking(move || Class::read(&jar, name.as_deref())).await?;
    let layout = if job.text == TextLayout::default() { text } else { job.text.clone() };
    for column in columns.iter_mut().filter(|_| is_text) {
        (column.name, column.type_name) = (column.source_name.clone(), column.native_type.clone());
    }
    let blank = Manifest::new(&first.format(), types, zone_name(&job.time_zone.resolve()?));
    Ok(Some(Manifest { text: is_text.then_some(layout), columns, ..blank }))
}

/// Refuses a column that has its meaning only by its writer's marks, which the merged files would lack.
pub fn check_can_be_copied(field: &Field) -> Result<()> {
    fn marked_kind(field: &Field) -> Option<&str> {
        match field.data_type() {
            _ if let Some(what) = field.metadata().get(marks::UNREADABLE) => Some(what),
            _ if matches!(Extension::of(field), Some(Extension::Geometry { .. })) => Some("geometry"),
            _ if Extension::of(field) == Some(Extension::Union) => Some("a union"),
            _ if Extension::of(field) == Some(Extension::Uuid) => Some("UUIDs"),
            _ if Extension::of(field) == Some(Extension::Json) => Some("JSON"),
            DataType::Duration(_) | DataType::Interval(_) => Some("intervals"),
            DataType::List(member) | DataType::Map(member, _) => marked_kind(member),
            DataType::Struct(members) => members.iter().find_map(|member| marked_kind(member)),
            _ => None,
        }
    }
    match marked_kind(field) {
        Some(what) => Err(Error::new(
            format!(
                "column `{}` holds {what}, which the merged files would have as bare numbers, strings or bytes",
                field.name()
            ),
            "merge them with the program that wrote them, or have it store the column as text",
        )),
        None => Ok(()),
    }
}

/// The new files keep the class of the `first`.
pub fn sequence_files(
    job: &Merge,
    first: &Listed,
    file: &sequence::File,
    known: Option<&Manifest>,
) -> Result<(Arc<Shape>, Manifest)> {
    let known = known.ok_or_else(|| {
        Error::new(
            format!("{} is a SequenceFile, which does not say which columns it has", first.location),
            "make its class with `sqarrow codegen`, and give that with [[jar-file]]",
        )
    })?;
    let output = Output {
        format: Format::SequenceFile,
        codec: job.codec.or(Some(file.codec)),
        record_name: Some(file.class.clone()),
        ..known.output()
    };
    let in_paths = first.partitions.iter().map(|(name, _)| partition_field(first, name));
    let fields: Vec<_> = known.columns.iter().map(manifest_field).chain(in_paths).collect();
    let shape = Shape::of_files(Arc::new(Schema::new(fields)), first.partitions.len(), &output, known.zone()?)?;
    Ok((Arc::new(shape), Manifest { last_run: None, ..known.with_files(Vec::new()) }))
}

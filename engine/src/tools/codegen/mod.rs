//! The `codegen` tool: a table's Avro schema, and a Java class for its records.

mod javac;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::shape::Shape;
use crate::files::{class_name, jar};
use crate::pipeline::{Run, SinkInfo};
use crate::{
    Engine, Error, Format, Import, Output, Progress, Result, SinkSpec, Source, SplitStrategy, TextLayout, ends,
};

impl Engine {
    /// Writes the schema and the class for what `job` would import to the local directory `sources`, and where there is a
    /// JDK, the class's jar to `jars`. The class has the job's layout of text. Returns the files.
    #[doc(hidden)]
    pub async fn codegen(&self, job: &Import, source: &Source, sources: &Path, jars: &Path) -> Result<Vec<PathBuf>> {
        let layout = match &job.output.format {
            Format::Text(layout) if !layout.csv => layout.without_quotes(),
            _ => TextLayout::default(),
        };
        let shape = self.shape_as(Format::SequenceFile, job, source).await?;
        let schema = self.shape_as(Format::Avro, job, source).await?;
        let class = jar::Class::new(&shape, layout);
        let (package, name) = class_name::split(&class.name);
        let fields: Vec<_> = class.columns.iter().map(|column| (column.name.as_str(), column.java_kind())).collect();
        let code = sqarrow_formats::sequence::class::source(package, name, &fields, &class.text);

        let mut files = vec![(sources.join(format!("{}.java", class.path())), code.clone().into_bytes())];
        let schema_file = sources.join(format!("{}.avsc", class_name::split(&schema.avro_name()).1));
        files.extend(schema.avro_schema().map(|json| (schema_file, json.into_bytes())));
        match javac::compile(&class, &code).await? {
            Some(classes) => {
                // As Sqoop names it.
                let name = if job.output.record_name.is_some() { &class.name } else { name };
                files.push((jars.join(format!("{name}.jar")), class.jar(classes)?));
            }
            None => log::warn!("no jar is made, since javac is neither under JAVA_HOME nor on PATH"),
        }
        for (path, bytes) in &files {
            write(path, bytes).await.map_err(|error| {
                Error::new(format!("cannot write {}: {error}", path.display()), "check [[outdir]] and [[bindir]]")
            })?;
        }
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    async fn shape_as(&self, format: Format, job: &Import, source: &Source) -> Result<Arc<Shape>> {
        // With one connection, planning reads only the catalog.
        let job = Import {
            split_strategy: SplitStrategy::Auto,
            output: Output { format, codec: None, ..job.output.clone() },
            ..job.for_catalog()
        };
        let run = Run::new(self, job.to(source, SinkSpec::Caller), &Progress::default())?;
        let input = ends::input(&run, &SinkInfo::of_output(&job.output)).await?;
        Shape::new(input.schema.clone(), &job.output, run.zone.clone(), input.source.name.as_deref()).map(Arc::new)
    }
}

async fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    tokio::fs::write(path, bytes).await
}

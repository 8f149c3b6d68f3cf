//! One table's way into Hive: where its files go, and in what shape.

use std::sync::{Mutex, OnceLock};

use arrow::datatypes::{DataType, Field, Schema};
use sqarrow_connectors::hive::{Column, Metastore, Name, Program, Storage, Table, storage};
use sqarrow_connectors::store::Location;

use super::columns::{Definition, Matcher};
use super::cursor;
use super::load_data::Described;
use crate::files::hive::scratch::Scratch;
use crate::files::hive::{NAME_METASTORE, NAME_PROGRAM};
use crate::files::layout::{Layout, Placed};
use crate::pipeline::Run;
use crate::runtime::mutex::Locked;
use crate::state::Origin;
use crate::{
    Creation, Engine, Error, Format, HiveImport, IfExists, Increment, IncrementMode, Output, Result, Source,
    TextLayout, Types,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// The files go to the table's directory, and the Metastore is told.
    Direct,
    /// There is no Metastore, so Hive moves the files from the target.
    LoadData,
    /// Hive copies the rows from Parquet files, for this reason.
    Insert(String),
}

pub struct TableLoad {
    pub spec: HiveImport,
    pub name: Name,
    pub route: Route,
    pub engine: Engine,
    pub increment: Option<Increment>,
    is_resumable: bool,
    /// The files as they are written, and their directory.
    pub output: Output,
    pub directory: String,
    /// What holds that directory, if its files only wait there for this run's Hive.
    pub scratch: Option<Scratch>,
    pub metastore: Option<Mutex<Metastore>>,
    pub program: Program,
    /// The table that the Metastore has. It is dropped if it is to be created anew.
    pub found: Option<Table>,
    /// The format and the types of a new table.
    pub asked: Output,
    pub definition: OnceLock<Definition>,
    pub(super) described: OnceLock<Described>,
    /// What the table's property is to say, where Hive itself loads it.
    pub(super) origin: OnceLock<Origin>,
    /// Whether the directory was there before the run, and those that were made for it.
    pub(super) made: OnceLock<(bool, Vec<Location>)>,
}

impl TableLoad {
    pub fn open(run: &Run, spec: &HiveImport, target: &str, output: &Output) -> Result<Self> {
        let (engine, job) = (&run.engine, &run.job);
        let own_name = match job.database().map(|source| &source.rows) {
            Some(Source::Table { name, .. }) => name.rsplit('.').next(),
            _ => None,
        };
        let name = spec.table.name_or(own_name)?;
        let mut metastore = spec.table.metastore(engine)?;
        let found =
            metastore.as_mut().map(|metastore| metastore.table(name.database(), &name.table)).transpose()?.flatten();
        let mut load = Self {
            spec: spec.clone(),
            route: Route::Direct,
            engine: engine.clone(),
            increment: job.increment.clone(),
            is_resumable: job.options.resume,
            output: output.clone(),
            directory: target.to_owned(),
            scratch: None,
            metastore: metastore.map(Mutex::new),
            program: spec.table.program(),
            asked: asked_output(output, spec)?,
            definition: OnceLock::new(),
            described: OnceLock::new(),
            origin: OnceLock::new(),
            made: OnceLock::new(),
            name,
            found,
        };
        load.spec.overwrite |= job.increment.as_ref().is_some_and(|increment| increment.full_refresh);
        load.check()?;
        load.choose_route()?;
        load.check_text_flags()?;
        load.output.types = Types::Hive;
        match load.route.clone() {
            Route::Direct => load.aim_at_table()?,
            Route::LoadData => load.aim_at_staging("no Metastore is configured")?,
            Route::Insert(reason) => load.aim_at_staging(&reason)?,
        }
        Ok(load)
    }

    /// The directory that the files are written to.
    pub fn location(&self) -> Result<Location> {
        Ok(self.engine.stores.resolve(&self.directory)?)
    }

    /// The table that is added to.
    pub fn existing(&self) -> Option<&Table> {
        self.found.as_ref().filter(|_| self.spec.creation != Creation::Anew)
    }

    fn check(&self) -> Result<()> {
        let (name, increment) = (&self.name, self.increment.as_ref());
        self.existing().map_or(Ok(()), |table| storage::check_provider(table, name))?;
        let keeps_no_version =
            increment.is_some_and(|i| i.mode == IncrementMode::LastModified && i.merge_key.is_empty());
        let (cause, remedy) = match (self.spec.creation, &self.found) {
            (Creation::Always, Some(_)) => {
                (format!("{name} already exists"), "drop it, or remove the flag that creates it")
            }
            (Creation::Never, None) if self.metastore.is_none() => {
                (format!("{name} cannot be looked up, as no Metastore is configured"), NAME_METASTORE)
            }
            (Creation::Never, None) => {
                (format!("{name} does not exist"), "check its name, or add [[create-hcatalog-table]]")
            }
            (_, Some(table)) if table.is_view() => (format!("{name} is a view"), "name a table"),
            _ if increment.is_some_and(|increment| increment.full_refresh) => return Ok(()),
            _ if increment.is_some() && self.replaces() => (
                "replacing the table would leave only the last increment".to_owned(),
                "use [[merge-key]], or [[full-refresh]]",
            ),
            _ if keeps_no_version && self.output.if_exists != IfExists::Append => (
                "[[incremental]] lastmodified would add a changed row beside its old self".to_owned(),
                "add [[merge-key]], or [[append]] to keep each version",
            ),
            _ => return Ok(()),
        };
        Err(Error::new(cause, remedy))
    }

    pub fn replaces(&self) -> bool {
        self.spec.overwrite
            || self.spec.creation == Creation::Anew
            || self.output.if_exists == IfExists::ReplacePartitions
    }

    fn choose_route(&mut self) -> Result<()> {
        let obstacle = self.found.as_ref().and_then(|table| storage::writable(table).err());
        let stanza =
            self.spec.storage.as_ref().filter(|stanza| self.existing().is_none() && plain_format(stanza).is_none());
        self.route = match stanza.map(|stanza| format!("it is to be {stanza}")).or(obstacle) {
            Some(reason) => Route::Insert(reason),
            None if self.metastore.is_none() => Route::LoadData,
            None => Route::Direct,
        };
        let of_table = storage::writable(self.existing().unwrap_or(&self.new_table(&Definition::default(), "")?));
        self.output.format = match (&self.route, of_table, &self.asked.format) {
            (Route::Insert(_), ..) => Format::Parquet,
            (Route::Direct, Ok(Format::Text(layout)), Format::Text(asked)) => {
                Format::Text(storage::written_layout(layout, asked))
            }
            (Route::Direct, Ok(format), _) => format,
            (.., asked) => asked.clone(),
        };
        if let (Format::Text(asked), Format::Text(written)) = (&self.asked.format, &self.output.format)
            && !asked.hive
            && (asked.enclose != written.enclose || asked.escape.is_some_and(|escape| Some(escape) != written.escape))
        {
            log::warn!(
                "the flags for quotes and escapes have no effect, since {} would not undo them; a table that is made under the \
                 name sqarrow keeps delimiters inside their values",
                self.name
            );
        }
        if self.output.format.name() != self.asked.format.name() {
            self.output.codec = self.output.codec.filter(|_| self.route == Route::Direct);
            log::debug!("{} is written as {}", self.name, self.output.format.name());
        }
        Ok(())
    }

    /// Refuses flags for text that an existing table would overrule.
    fn check_text_flags(&self) -> Result<()> {
        let (Format::Text(asked), usual) = (&self.asked.format, TextLayout::hive()) else { return Ok(()) };
        if self.spec.ignores_text_settings || !asked.hive || self.route != Route::Direct {
            return Ok(());
        }
        let flags = |layout: &TextLayout| {
            [
                ("[[fields-terminated-by]]", Some(layout.field_terminator.to_string())),
                ("[[escaped-by]]", layout.escape.map(String::from)),
                ("[[null-string]]", Some(layout.null_string.clone())),
                ("[[hive-drop-import-delims]] or [[hive-delims-replacement]]", layout.hive_replacement.clone()),
            ]
        };
        let written = flags(if let Format::Text(written) = &self.output.format { written } else { &usual });
        match flags(asked).into_iter().find(|flag| !flags(&usual).contains(flag) && !written.contains(flag)) {
            Some((flag, _)) => Err(Error::new(
                format!("{flag} would have no effect, since {} exists and is stored in another way", self.name),
                "remove it: the table's own format and delimiters are used",
            )),
            None => Ok(()),
        }
    }

    fn aim_at_table(&mut self) -> Result<()> {
        let location = match (self.existing(), &self.spec.external_directory) {
            (Some(table), _) => table.storage().location(),
            (None, external) => {
                let database = self.with_metastore(|metastore| metastore.database_location(self.name.database()))?;
                external.clone().unwrap_or(format!("{database}/{}", self.name.table))
            }
        };
        let location = self.engine.stores.resolve(&location)?;
        let is_there = |path: &String| {
            self.engine.stores.resolve(path).is_ok_and(|other| self.engine.stores.is_same(&other, &location))
        };
        if let Some(other) = self.spec.external_directory.as_ref().filter(|path| !is_there(path)) {
            return Err(Error::new(
                format!("{} is at {location}, and not at {other}", self.name),
                "correct [[external-table-dir]], or remove it",
            ));
        }
        // Sqoop's target is only a stop on the way, unless it is the table's own directory.
        self.spec.overwrite |= self.output.if_exists == IfExists::Replace && is_there(&self.directory);
        let merges = self.increment.as_ref().is_some_and(|increment| !increment.merge_key.is_empty());
        self.output.if_exists = match self.output.if_exists {
            IfExists::ReplacePartitions => IfExists::ReplacePartitions,
            _ if self.spec.overwrite && !self.spec.table.partition.is_empty() => IfExists::ReplacePartitions,
            _ if self.replaces() => IfExists::Replace,
            IfExists::Fail | IfExists::Replace if merges => IfExists::Fail,
            _ => IfExists::Append,
        };
        self.directory = location.to_string();
        Ok(())
    }

    fn aim_at_staging(&mut self, reason: &str) -> Result<()> {
        let because = format!("{} must be loaded by Hive itself, because {reason}", self.name);
        if self.increment.as_ref().is_some_and(|increment| !increment.merge_key.is_empty()) {
            return Err(Error::new(
                format!("{because}, so it cannot be merged into"),
                "merge into a text, Parquet or Avro table, through the Metastore",
            ));
        }
        if self.is_resumable && self.metastore.is_some() {
            return Err(Error::new(format!("{because}, so its import cannot be resumed"), "remove [[resume]]"));
        }
        self.program.path().map_err(|error| Error::from(error).during(&because).or_help(NAME_PROGRAM))?;
        self.spec.overwrite = self.replaces();
        if self.output.if_exists == IfExists::ReplacePartitions {
            self.output.if_exists = IfExists::Fail;
        }
        if self.metastore.is_some() {
            let database = self.with_metastore(|metastore| metastore.database_location(self.name.database()))?;
            let database = self.engine.stores.resolve(&database)?;
            self.directory = match self.increment {
                Some(_) => cursor::directory(&database, &self.name),
                None => self.scratch.insert(Scratch::new(&database, &self.spec.table)?).rows.clone(),
            }
            .to_string();
        }
        Ok(())
    }

    pub fn with_metastore<T>(&self, call: impl FnOnce(&mut Metastore) -> sqarrow_connectors::Result<T>) -> Result<T> {
        let metastore = self.metastore.as_ref().ok_or_else(|| Error::internal("there is no Metastore"))?;
        Ok(call(&mut metastore.locked())?)
    }

    pub fn new_table(&self, definition: &Definition, owner: &str) -> Result<Table> {
        let (container, settings) = storage::of_format(&self.asked.format)?;
        let storage = Storage::new(container, &self.directory, &definition.in_files(), &settings);
        Ok(Table::new(
            self.name.database(),
            &self.name.table,
            owner,
            storage,
            &definition.in_paths(),
            self.spec.external_directory.is_some(),
        ))
    }

    pub fn definition(&self) -> Result<&Definition> {
        self.definition.get().ok_or_else(|| Error::internal("the table has not been planned"))
    }

    /// Whether every partition column has one value for the run, and there is one.
    pub fn is_one_partition(&self, definition: &Definition) -> bool {
        !self.spec.table.partition.is_empty() && self.spec.table.partition.len() == definition.partition_columns.len()
    }

    /// The files that hold rows of `source` as the table wants them.
    pub fn lay_out(&self, source: &Schema) -> Result<Layout> {
        let (output, label) = (&self.output, self.name.to_string());
        let mut fields: Vec<_> = source.fields().iter().map(|field| field.as_ref().clone()).collect();
        fields.extend(self.spec.table.partition.iter().map(|(key, _)| Field::new(key, DataType::Utf8, true)));
        let mut constants: Vec<_> =
            self.spec.table.partition.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect();
        let is_text = matches!(output.format, Format::Text(_));
        let asked = if self.route == Route::Direct || self.route == Route::LoadData {
            output.format.clone()
        } else {
            Format::Parquet
        };
        let matcher = Matcher {
            spec: &self.spec,
            output: &Output { format: asked, ..self.asked.clone() },
            fields: &fields,
            label: &label,
        };
        let definition = match self.existing() {
            Some(table) => {
                matcher.existing_table(table, self.increment.is_some() && self.route == Route::Direct && !is_text)?
            }
            None => matcher.new_table()?,
        };

        let mut place = |column: &Column, position: Option<usize>| {
            let position = position.unwrap_or_else(|| {
                constants.push((column.name.clone(), None));
                source.fields().len() + constants.len() - 1
            });
            Placed { position, name: column.name.clone(), hive_type: column.hive_type.clone() }
        };
        let mut in_files: Vec<_> = definition.columns.iter().map(|(column, source)| place(column, *source)).collect();
        let is_named_in_statement = self.route != Route::Direct && self.is_one_partition(&definition);
        let partitions = definition.partition_columns.iter().filter(|_| !is_named_in_statement);
        let mut in_paths: Vec<_> = partitions.map(|(column, source)| place(column, Some(*source))).collect();
        if matches!(self.route, Route::Insert(_)) {
            in_files.append(&mut in_paths);
        }
        self.definition.get_or_init(|| definition);
        Ok(Layout { label, table: self.name.table.clone(), constants, in_files, in_paths })
    }
}

/// The output that a new table is made for.
fn asked_output(asked: &Output, spec: &HiveImport) -> Result<Output> {
    if asked.format == Format::SequenceFile {
        return Err(Error::new(
            "[[as-sequencefile]] does not go with Hive, which cannot read the records of a Java class",
            "use [[as-parquetfile]], [[as-avrodatafile]] or text",
        ));
    }
    storage::of_format(&asked.format)?;
    let mut output = asked.clone();
    output.types = if output.types == Types::Sqoop { Types::Sqoop } else { Types::Hive };
    match spec.storage.as_deref().and_then(plain_format) {
        Some(Format::Text(_)) if matches!(output.format, Format::Text(_)) => {}
        stated => output.format = stated.unwrap_or(output.format),
    }
    let Format::Text(layout) = &mut output.format else { return Ok(output) };
    if layout.csv
        || layout.line_terminator != '\n'
        || !layout.field_terminator.is_ascii()
        || (layout.hive && layout.enclose.is_some())
    {
        return Err(Error::new(
            "Hive's text has lines that end in \\n, one ASCII character between fields, and no quotes",
            "remove the flags that ask for anything else: values are protected by Hive's own escapes",
        ));
    }
    if layout.hive {
        layout.null_non_string.clone_from(&layout.null_string);
    }
    Ok(output)
}

/// The format of a storage stanza that says no more than that.
pub fn plain_format(stanza: &str) -> Option<Format> {
    match stanza.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["stored", "as", "parquet" | "parquetfile"] => Some(Format::Parquet),
        ["stored", "as", "avro" | "avrofile"] => Some(Format::Avro),
        ["stored", "as", "textfile"] => Some(Format::Text(TextLayout::hive())),
        _ => None,
    }
}

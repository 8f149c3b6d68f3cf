//! The Metastore's records. The numbers are those of `hive_metastore.thrift`, which no version has changed.

use std::collections::BTreeMap;

use crate::thrift::{Struct, Value};

type Parameters = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub hive_type: String,
}

/// The kinds of file that sqarrow reads and writes itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Text,
    Parquet,
    Avro,
}

impl Container {
    /// The input format, the output format and the SerDe.
    fn classes(self) -> [String; 3] {
        let in_hive = |name: &str| format!("org.apache.hadoop.hive.{name}");
        match self {
            Self::Text => [
                "org.apache.hadoop.mapred.TextInputFormat".to_owned(),
                in_hive("ql.io.HiveIgnoreKeyTextOutputFormat"),
                in_hive("serde2.lazy.LazySimpleSerDe"),
            ],
            Self::Parquet => [
                "ql.io.parquet.MapredParquetInputFormat",
                "ql.io.parquet.MapredParquetOutputFormat",
                "ql.io.parquet.serde.ParquetHiveSerDe",
            ]
            .map(in_hive),
            Self::Avro => {
                ["ql.io.avro.AvroContainerInputFormat", "ql.io.avro.AvroContainerOutputFormat", "serde2.avro.AvroSerDe"]
                    .map(in_hive)
            }
        }
    }
}

/// Where and how the files of a table or a partition lie.
#[derive(Debug, Clone)]
pub struct Storage(Struct);

impl Storage {
    pub fn new(container: Container, location: &str, columns: &[Column], settings: &Parameters) -> Self {
        Self::of_classes(container.classes().each_ref().map(String::as_str), location, columns, settings)
    }

    pub(super) fn of_classes(classes: [&str; 3], location: &str, columns: &[Column], settings: &Parameters) -> Self {
        let [input, output, serde] = classes;
        let serde = Struct::default().with(2, serde).with(3, settings);
        let formats = Struct::default().with(3, input).with(4, output).with(6, Value::I32(-1)).with(7, serde);
        let unsorted = formats.with(8, Value::strings(&[])).with(9, Value::structs([])).with(10, &Parameters::new());
        Self(unsorted.with(1, fields(columns)).with(2, location))
    }

    pub(super) fn bucketed_by(self, columns: &str) -> Self {
        Self(self.0.with(8, Value::strings(&[columns.to_owned()])))
    }

    pub fn location(&self) -> String {
        self.0.text(2)
    }

    pub fn columns(&self) -> Vec<Column> {
        columns(&self.0, 1)
    }

    pub fn container(&self) -> Option<Container> {
        let is_it = |container: &Container| {
            let [input, _, serde] = container.classes();
            input == self.0.text(3) && serde == self.0.child(7).text(2)
        };
        [Container::Text, Container::Parquet, Container::Avro].into_iter().find(is_it)
    }

    /// The last word of its SerDe's class.
    pub fn serde_name(&self) -> String {
        self.0.child(7).text(2).rsplit('.').next().unwrap_or_default().to_owned()
    }

    pub fn settings(&self) -> Parameters {
        self.0.child(7).map(3)
    }

    /// Whether rows must be in particular files or directories.
    pub fn is_bucketed(&self) -> bool {
        !self.0.texts(8).is_empty() || self.0.is_true(12)
    }

    /// The columns that are there keep their comments.
    fn with_added(&self, added: &[Column]) -> Self {
        let all = self.0.children(1).cloned().chain(added.iter().map(field));
        Self(self.0.clone().with(1, Value::structs(all)))
    }
}

#[derive(Debug, Clone)]
pub struct Table(pub(super) Struct);

impl Table {
    pub fn new(
        database: &str,
        name: &str,
        owner: &str,
        storage: Storage,
        partition_columns: &[Column],
        is_external: bool,
    ) -> Self {
        let kind = if is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" };
        let parameters: Parameters =
            is_external.then(|| ("EXTERNAL".to_owned(), "TRUE".to_owned())).into_iter().collect();
        let named = Struct::default().with(1, name).with(2, database).with(3, owner).with(12, kind);
        Self(named.with(7, storage.0).with(8, fields(partition_columns)).with(9, &parameters))
    }

    pub fn database(&self) -> String {
        self.0.text(2)
    }

    pub fn name(&self) -> String {
        self.0.text(1)
    }

    pub fn storage(&self) -> Storage {
        Storage(self.0.child(7).clone())
    }

    pub fn partition_columns(&self) -> Vec<Column> {
        columns(&self.0, 8)
    }

    pub fn parameters(&self) -> Parameters {
        self.0.map(9)
    }

    /// In seconds from 1970.
    pub fn created(&self) -> Option<i64> {
        if let Some(Value::I32(seconds)) = self.0.get(4) { Some((*seconds).into()) } else { None }
    }

    pub fn is_view(&self) -> bool {
        self.0.text(12).ends_with("VIEW")
    }

    pub fn with_added(&self, columns: &[Column]) -> Self {
        Self(self.0.clone().with(7, self.storage().with_added(columns).0))
    }

    pub fn without_statistics(&self) -> Self {
        Self(self.0.clone().with(9, &without_statistics(self.parameters())))
    }

    /// One that is stored as the table is.
    pub fn partition(&self, values: &[String], location: &str) -> Partition {
        let named = Struct::default()
            .with(1, Value::strings(values))
            .with(2, self.database().as_str())
            .with(3, self.name().as_str());
        Partition(named.with(6, self.storage().0.with(2, location)).with(7, &Parameters::new()))
    }
}

#[derive(Debug, Clone)]
pub struct Partition(pub(super) Struct);

impl Partition {
    pub fn values(&self) -> Vec<String> {
        self.0.texts(1)
    }

    pub fn storage(&self) -> Storage {
        Storage(self.0.child(6).clone())
    }

    /// For one that gets new files, which have the table's columns.
    pub fn refreshed(&self, table: &Table) -> Self {
        let storage = self.storage().0.with(1, Value::structs(table.0.child(7).children(1).cloned()));
        Self(self.0.clone().with(6, storage).with(7, &without_statistics(self.0.map(7))))
    }
}

/// Hive answers `count(*)` from them, and Spark and Impala plan by them.
fn without_statistics(mut parameters: Parameters) -> Parameters {
    const OF_HIVE: [&str; 7] = [
        "COLUMN_STATS_ACCURATE",
        "numRows",
        "rawDataSize",
        "numFiles",
        "totalSize",
        "numFilesErasureCoded",
        "transient_lastDdlTime",
    ];
    let is_of_others =
        |name: &str| name.starts_with("spark.sql.statistics.") || name.starts_with("impala_intermediate_stats");
    parameters.retain(|name, _| !OF_HIVE.contains(&name.as_str()) && !is_of_others(name));
    parameters
}

fn field(column: &Column) -> Struct {
    Struct::default().with(1, column.name.as_str()).with(2, column.hive_type.as_str())
}

fn fields(columns: &[Column]) -> Value {
    Value::structs(columns.iter().map(field))
}

fn columns(holder: &Struct, id: i16) -> Vec<Column> {
    holder.children(id).map(|field| Column { name: field.text(1), hive_type: field.text(2).to_lowercase() }).collect()
}

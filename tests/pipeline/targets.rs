//! The places that sinks write to, as other programs see them, and what each sink can do.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use sqarrow_engine::{
    Commit, Destination, Export, ExportSource, FileSinkSpec, Hadoop, HiveImport, Output, SinkSpec, Types,
};

use super::{database, hbase_table};
use crate::connectors::s3::bucket::Bucket;
use crate::sink::warehouse::harness::*;

#[expect(clippy::large_enum_variant, reason = "a test makes one")]
pub enum Place {
    Local(Directory),
    /// One file, which each run replaces.
    File(Directory),
    Hdfs(Hdfs),
    S3(Bucket),
    Hive(Hive),
    Table(Database, Commit),
    HBase(HBase),
}

#[derive(Clone, Copy)]
pub struct Abilities {
    /// No row is seen until all are written.
    pub hides_part: bool,
    /// Nor until the run's last checks have passed.
    pub waits_for_checks: bool,
    /// A split can be written again without the others.
    pub retries_split: bool,
    /// A row that is written again is not doubled.
    pub overwrites: bool,
    pub keeps_cursor: bool,
    pub counts: bool,
}

pub struct Target {
    pub place: Place,
    next_id: AtomicI64,
}

impl Place {
    pub fn hdfs() -> Self {
        let hdfs = Hdfs::new();
        // The engine runs in this process, and so under the login name.
        hdfs.put("", "SETPERMISSION&permission=777");
        Self::Hdfs(hdfs)
    }

    pub fn hive() -> Self {
        let hive = Hive::new();
        for directory in ["", "db"] {
            hive.hdfs.put(directory, "MODIFYACLENTRIES&aclspec=other::rwx,default:other::rwx");
        }
        Self::Hive(hive)
    }

    pub fn table(engine: Engine, commit: Commit) -> Self {
        let columns = "(id bigint PRIMARY KEY, name varchar(20))";
        Self::Table(Database::new(engine, &format!("CREATE TABLE t {columns}; CREATE TABLE stage {columns}")), commit)
    }
}

impl Target {
    pub fn new(place: Place) -> Self {
        Self { place, next_id: AtomicI64::new(1) }
    }

    /// The first of 30 ids that no other run has had.
    pub fn fresh_ids(&self) -> i64 {
        self.next_id.fetch_add(30, Relaxed)
    }

    pub fn is_one_file(&self) -> bool {
        matches!(self.place, Place::File(_))
    }

    pub fn abilities(&self) -> Abilities {
        let is_files = !matches!(self.place, Place::Table(..) | Place::HBase(_));
        let is_directory = is_files && !self.is_one_file();
        let is_hbase = matches!(self.place, Place::HBase(_));
        Abilities {
            hides_part: !is_hbase && !matches!(self.place, Place::Table(_, Commit::AsItGoes)),
            waits_for_checks: !is_hbase && !matches!(self.place, Place::Table(_, Commit::AsItGoes)),
            retries_split: is_directory,
            overwrites: is_hbase,
            keeps_cursor: is_directory,
            counts: !is_hbase,
        }
    }

    pub fn spec(&self) -> SinkSpec {
        let files = |path: &str| {
            let mut output = Output::default();
            output.format = sqarrow_engine::Format::Parquet;
            Box::new(FileSinkSpec::new(path, output))
        };
        match &self.place {
            Place::Local(directory) => SinkSpec::Files(files(&directory.url("out"))),
            Place::File(directory) => {
                SinkSpec::Stream(Some(directory.url("out/one.parquet")), Box::new(files("").output))
            }
            Place::Hdfs(hdfs) => SinkSpec::Files(files(&hdfs.url("out"))),
            Place::S3(bucket) => SinkSpec::Files(files(&bucket.url("out"))),
            Place::Hive(hive) => {
                let mut import = HiveImport::default();
                import.table.database = Some(hive.name().into());
                import.table.name = Some("t".into());
                import.table.metastore = Some(Metastore::Hive4.url());
                SinkSpec::Hive(Box::new(import), files(&hive.hdfs.url("waiting")))
            }
            Place::Table(db, commit) => {
                let mut export = Export::new(database(db));
                export.commit = commit.clone();
                export.rows_per_statement = NonZeroUsize::new(5);
                export.statements_per_transaction =
                    NonZeroU64::new(1).filter(|_| !matches!(commit, Commit::Atomic | Commit::Together));
                export.to_transfer(&ExportSource::Files(String::new()), &Destination::Table("t".into())).sink
            }
            Place::HBase(hbase) => SinkSpec::HBase(hbase_table(&hbase.name), Types::Native),
        }
    }

    pub fn hadoop(&self) -> Hadoop {
        let mut hadoop = Hadoop::default();
        if let Place::S3(_) = self.place {
            let keys = [("endpoint", "URL"), ("access.key", "ACCESS_KEY"), ("secret.key", "SECRET_KEY")];
            let property = |(key, name)| (format!("fs.s3a.{key}"), setting(&format!("TEST_S3_{name}")));
            hadoop.properties = keys.map(property).into();
        }
        hadoop
    }

    /// Each as `ID|NAME`, sorted as text.
    pub fn rows(&self) -> Vec<String> {
        match &self.place {
            Place::Local(_) | Place::File(_) | Place::Hdfs(_) | Place::S3(_) => {
                self.files().unwrap().table("out", Parquet).lines()
            }
            Place::Hive(hive) => {
                hive.execute(&["REFRESH TABLE t"]);
                hive.lines("t")
            }
            Place::Table(db, _) => sorted(db.lines("SELECT id, name FROM t")),
            Place::HBase(hbase) => sorted(hbase.newest_cells().iter().map(|cell| cell.replace(" f:name=", "|"))),
        }
    }

    /// All files in and around the target, hidden ones too.
    pub fn files(&self) -> Option<Directory> {
        match &self.place {
            Place::Local(directory) | Place::File(directory) => Some(directory.clone()),
            Place::Hdfs(hdfs) | Place::Hive(Hive { hdfs, .. }) => Some(hdfs.download()),
            Place::S3(bucket) => Some(bucket.download()),
            Place::Table(..) | Place::HBase(_) => None,
        }
    }

    /// The values of the cursors in its manifest.
    pub fn cursors(&self) -> Vec<String> {
        let directory = if matches!(self.place, Place::Hive(_)) { "db/t" } else { "out" };
        let manifest = self.files().unwrap().json(&format!("{directory}/{MANIFEST}"));
        let cursors = manifest["cursors"].as_array().into_iter().flatten();
        cursors.map(|cursor| cursor["value"].as_str().unwrap().to_owned()).collect()
    }

    /// The paths of all Parquet files, staged or not.
    pub fn parquet_files(&self) -> Vec<String> {
        let entries = self.files().into_iter().flat_map(|files| files.contents());
        entries.filter_map(|(path, bytes)| bytes?.starts_with(b"PAR1").then_some(path)).collect()
    }

    /// Takes away, behind the sink's back, the row `id` or a file that is not among the `old` ones. Where that row is not
    /// yet committed, the one before it goes.
    pub fn lose(&self, id: i64, old: &[String]) {
        let file = || self.parquet_files().into_iter().find(|file| !old.contains(file)).expect("nothing is staged");
        match &self.place {
            Place::Local(directory) | Place::File(directory) => std::fs::remove_file(directory.path(&file())).unwrap(),
            Place::Hdfs(hdfs) | Place::Hive(Hive { hdfs, .. }) => {
                hdfs.put(&file(), &format!("RENAME&destination={}", hdfs.path("lost")));
            }
            Place::S3(bucket) => bucket.write(&file(), ""),
            Place::Table(db, commit) => {
                db.execute(&format!("DELETE FROM t WHERE id = {}", id - i64::from(*commit != Commit::AsItGoes)))
            }
            Place::HBase(_) => panic!("HBase is never counted"),
        }
    }
}

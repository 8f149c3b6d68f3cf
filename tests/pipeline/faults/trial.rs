//! One job of the fault suite: its source, its target, and what that may hold before and after.

use std::{fs, process};

use fastrand::Rng;

use super::cluster::Cluster;
use super::harness::*;
use super::webhdfs::mirror;
use crate::sink::warehouse::harness::Hive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Import,
    ResumableImport,
    Append,
    Increment,
    Replace,
    Merge,
    NewHiveTable,
    HiveOverwrite,
    AtomicExport,
    ResumableExport,
    DefaultExport,
    ReplacingExport,
    StagedExport,
}

use Job::*;

impl Job {
    pub const ALL: [Self; 13] = [
        Import,
        ResumableImport,
        Append,
        Increment,
        Replace,
        Merge,
        NewHiveTable,
        HiveOverwrite,
        AtomicExport,
        ResumableExport,
        DefaultExport,
        ReplacingExport,
        StagedExport,
    ];

    pub fn is_export(self) -> bool {
        matches!(self, AtomicExport | ResumableExport | DefaultExport | ReplacingExport | StagedExport)
    }

    pub fn is_hive(self) -> bool {
        matches!(self, NewHiveTable | HiveOverwrite)
    }

    fn makes_its_directory(self) -> bool {
        matches!(self, Import | ResumableImport)
    }

    /// Whether each run that commits adds the rows once more.
    fn adds(self) -> bool {
        matches!(self, Append | AtomicExport | DefaultExport | StagedExport)
    }
}

/// Where the files are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Disk,
    /// Small enough to be filled.
    SmallDisk,
    Hdfs,
    FragileHdfs,
}

enum Place {
    Disk(Directory),
    SmallDisk(SmallDisk),
    /// With the NameNode's address behind the wire.
    Hdfs(Hdfs, String),
    Cluster(Cluster),
}

/// What a reader finds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Old,
    New,
    /// In a window that `docs/guarantees.md` names: a publication was cut short, or some transactions are committed.
    Between,
}

/// The source has the ids up to `OLD_ROWS`. Then the even ones change, and those up to `NEW_ROWS` are added.
const OLD_ROWS: usize = 300;
const NEW_ROWS: usize = 500;

pub struct Trial<'a> {
    job: Job,
    db: &'a Login,
    /// The way to the database for the runs that are put to the test.
    pub login: Login,
    format: Format,
    table: String,
    place: Place,
    hive: Option<(&'a Hive, String)>,
    pub to_database: Tripwire,
    /// To the NameNodes and the Metastore.
    pub to_hadoop: Tripwire,
}

impl<'a> Trial<'a> {
    /// Brings the target to its old state, and the source to its new one.
    pub fn new(job: Job, db: &'a Login, store: Store, format: Format, hive: &'a Hive) -> Self {
        let (to_database, to_hadoop) = (Tripwire::new(), Tripwire::new());
        let on_hdfs = || Place::Hdfs(Hdfs::new(), to_hadoop.before_url(&setting("TEST_HDFS_URL")));
        let trial = Self {
            job,
            db,
            login: to_database.before(db),
            // Hive reads text only with its own delimiters.
            format: if job.is_hive() && format == Text { Parquet } else { format },
            table: unique_name(),
            place: match store {
                Store::Disk => Place::Disk(Directory::new()),
                Store::SmallDisk => SmallDisk::mount().map_or_else(on_hdfs, Place::SmallDisk),
                Store::Hdfs => on_hdfs(),
                Store::FragileHdfs => Place::Cluster(Cluster::behind(&to_hadoop)),
            },
            hive: job.is_hive().then(|| (hive, to_hadoop.before_url(&Metastore::Hive4.url()))),
            to_database,
            to_hadoop,
        };
        let (table, series) = (&trial.table, db.engine.series(NEW_ROWS));
        let moment = if db.engine == Postgres { "timestamp" } else { "datetime" };
        let columns = format!("v varchar(9), changed {moment}, part int");
        let insert = |value: &str, day: u32, filter: String| {
            let part = "CASE WHEN n <= 200 THEN 0 WHEN n <= 400 THEN 1 ELSE 2 END";
            format!("INSERT INTO {table} SELECT n, '{value}', '2020-01-0{day} 00:00:00', {part} FROM {series} {filter}")
        };
        let create = format!(
            "CREATE TABLE {table} (id integer PRIMARY KEY, {columns});
             CREATE TABLE {table}_copy (id int, {columns}); CREATE TABLE {table}_stage (id int, {columns}); {}",
            insert("old", 1, format!("WHERE n <= {OLD_ROWS}"))
        );
        let change = format!(
            "UPDATE {table} SET v = 'new', changed = '2020-01-02 00:00:00' WHERE id % 2 = 0; {}",
            insert("new", 2, format!("WHERE n > {OLD_ROWS}"))
        );
        if matches!(job, Append | Increment | Replace | Merge | HiveOverwrite) {
            db.execute(&create);
            trial.import().run().assert_succeeded();
            db.execute(&change);
        } else if job == ReplacingExport {
            db.execute(&format!("{create}; INSERT INTO {table}_copy SELECT * FROM {table}; {change}"));
        } else {
            db.execute(&format!("{create}; {change}"));
        }
        if job.is_export() {
            trial.import().run().assert_succeeded();
        }
        trial
    }

    /// The command that is put to the test.
    pub fn command(&self) -> Command {
        let export = |flags: &str| {
            let command = self.login.command(&format!("export {{connect}} --table {}_copy {flags}", self.table));
            self.pointing("--export-dir", command)
        };
        match self.job {
            AtomicExport => export("--atomic"),
            ResumableExport => export("--resume -m 2").generic(SMALL_TRANSACTIONS),
            // With the limit, both connections get rows.
            DefaultExport => export("-m 2 --max-rows-per-second 2000"),
            ReplacingExport => export("--replace"),
            StagedExport => export(&format!("-m 2 --staging-table {}_stage --clear-staging-table", self.table))
                .generic(SMALL_TRANSACTIONS),
            Append => self.import().with("--where", &format!("id > {OLD_ROWS}")),
            _ => self.import(),
        }
    }

    fn import(&self) -> Command {
        let flags = match self.job {
            Import | AtomicExport | ResumableExport | DefaultExport | ReplacingExport | StagedExport => "",
            ResumableImport => "--resume",
            Append => "--append",
            Increment => "--incremental append --check-column id",
            Replace => "--delete-target-dir",
            Merge => "--incremental lastmodified --check-column changed --merge-key id",
            NewHiveTable | HiveOverwrite => "--hive-import --hive-overwrite --partition-by part",
        };
        let splits = "-m 2 --split-strategy even --split-limit 170";
        let import = self.login.import(&format!("--table {} {splits} {flags}", self.table)).format(self.format);
        match &self.hive {
            Some((hive, metastore)) => self
                .pointing("--external-table-dir", import)
                .with("--hive-metastore", metastore)
                .with("--hive-database", hive.name()),
            None => self.pointing("--target-dir", import),
        }
    }

    fn pointing(&self, flag: &str, command: Command) -> Command {
        match &self.place {
            Place::Disk(dir) | Place::SmallDisk(SmallDisk(dir)) => command.with(flag, &dir.url("out")),
            Place::Hdfs(hdfs, name_node) => {
                hdfs.signed_in(command).with(flag, &(name_node.clone() + &hdfs.path("out")))
            }
            Place::Cluster(cluster) => cluster.reached_by(command).with(flag, &cluster.url("out")),
        }
    }

    /// Has the server end one of the run's connections.
    pub fn kill_a_backend(&self, random: &mut Rng) {
        if self.db.engine == Postgres {
            let backend = random.choice(self.db.lines(&format!("SELECT pid {OTHER_BACKENDS}"))).unwrap();
            self.db.execute(&format!("SELECT pg_terminate_backend({backend})"));
        } else {
            let thread = random.choice(self.db.lines(&format!("SELECT id {OTHER_THREADS}"))).unwrap();
            // It may have ended since.
            self.db.execute(&format!(
                "DELIMITER //\nBEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1094 DO 0; KILL {thread}; END//"
            ));
        }
    }

    pub fn cluster(&self) -> &Cluster {
        let Place::Cluster(cluster) = &self.place else { panic!("the files are not on the fragile HDFS") };
        cluster
    }

    pub fn files(&self) -> Directory {
        match &self.place {
            Place::Disk(dir) | Place::SmallDisk(SmallDisk(dir)) => dir.clone(),
            Place::Hdfs(hdfs, _) => mirror(&setting("TEST_WEBHDFS_URL"), &hdfs.path("")),
            Place::Cluster(cluster) => cluster.mirror(),
        }
    }

    /// Leaves room for so many more pages on a small disk, or names on HDFS. `None` makes room again.
    pub fn leave_room(&self, room: Option<u64>) {
        match &self.place {
            Place::SmallDisk(disk) => disk.leave_pages(room),
            Place::Hdfs(hdfs, _) => {
                let usage = hdfs.get("", "GETQUOTAUSAGE")["QuotaUsage"]["fileAndDirectoryCount"].as_u64().unwrap();
                hdfs.put("", &format!("SETQUOTA&namespacequota={}", usage + room.unwrap_or(1_000_000)));
            }
            _ => panic!("that store cannot be filled"),
        }
    }

    /// `id|v`, sorted, after so many runs have committed.
    fn expected(&self, commits: usize) -> Vec<String> {
        let row = |id: usize, is_new: bool| format!("{id}|{}", if is_new { "new" } else { "old" });
        let old = (1..=OLD_ROWS).map(|id| row(id, false));
        let added = (OLD_ROWS + 1..=NEW_ROWS).map(|id| row(id, true));
        let whole = (1..=OLD_ROWS).map(|id| row(id, id % 2 == 0)).chain(added.clone());
        let times = if self.job.adds() { commits } else { commits.min(1) };
        match self.job {
            Append | Increment => sorted(old.chain((0..times).flat_map(|_| added.clone()))),
            Replace | Merge | HiveOverwrite | ReplacingExport if commits == 0 => sorted(old),
            _ => sorted((0..times).flat_map(|_| whole.clone())),
        }
    }

    /// The rows, as programs that are not ours read them.
    fn rows(&self, files: &Directory) -> Vec<String> {
        if self.job.is_export() {
            self.to_database.wait_until_quiet();
            return sorted(self.db.lines(&format!("SELECT id, v FROM {}_copy", self.table)));
        }
        let table = match &self.hive {
            Some((hive, _)) if hive.tables().contains(&self.table) => {
                hive.query(&format!("SELECT id, v FROM {}", self.table))
            }
            None if !files.data_files("out").is_empty() => files.table("out", self.format),
            _ => Table::default(),
        };
        sorted(table.rows.iter().map(|row| row[..2].join("|")))
    }

    /// The target must be in a state that `docs/guarantees.md` allows after a crash.
    #[track_caller]
    pub fn examine(&self) -> Found {
        let files = self.files();
        let exists = |name: &str| files.path(name).exists();
        if !self.job.is_export() && exists("out/.sqarrow-intent") && !exists("out/_SUCCESS") {
            return Found::Between;
        }
        let (rows, old, new) = (self.rows(&files), self.expected(0), self.expected(1));
        assert!(rows.is_empty() || exists("out/_SUCCESS"), "there are rows, but neither _SUCCESS nor an intent");
        if rows == new {
            Found::New
        } else if rows == old {
            assert!(!(self.job.makes_its_directory() && exists("out")), "the target is there, but empty");
            Found::Old
        } else {
            let is_part = rows.iter().all(|row| new.contains(row)) && rows.windows(2).all(|pair| pair[0] != pair[1]);
            // The rest of a default export's rows must then be prepared, which the rerun shows.
            assert!(
                matches!(self.job, ResumableExport | DefaultExport) && is_part,
                "{} rows are neither the old nor the new",
                rows.len()
            );
            Found::Between
        }
    }

    /// Runs it again as `docs/guarantees.md` says. That must end with each row once, and no working file.
    #[track_caller]
    pub fn rerun(&self, found: Found) {
        match self.job {
            Import | ResumableImport if found == Found::New => assert_ends(&self.command().run(), USAGE, &["exists"]),
            AtomicExport | DefaultExport | StagedExport if found == Found::New => {}
            DefaultExport if found == Found::Between => self.command().run().assert_failed(&["committed"]),
            Append if found == Found::New => self.import().flags("--where 'id < 0'").run().assert_succeeded(),
            _ => self.command().run().assert_succeeded(),
        }
        self.assert_committed(1);
    }

    #[track_caller]
    pub fn assert_committed(&self, runs: usize) {
        let files = self.files();
        let (rows, expected) = (self.rows(&files), self.expected(runs));
        assert!(rows == expected, "its {} rows are not the {} that it should have", rows.len(), expected.len());
        assert!(files.path("out/_SUCCESS").exists(), "there is no _SUCCESS");
        // A mirror's manifest is empty, so the one list of delivered rows that it may name passes here.
        let (lists, others): (Vec<_>, _) =
            files.working_files().into_iter().partition(|name| name.contains("delivered"));
        assert!(lists.len() <= 1 && others.is_empty(), "working files were left behind: {lists:?} {others:?}");
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.to_database.release();
        self.to_hadoop.release();
    }
}

/// A tmpfs of its own.
struct SmallDisk(Directory);

impl SmallDisk {
    const PAGE: u64 = 4096;
    const BYTES: usize = 512 << 10;

    /// `None` without the right to mount.
    fn mount() -> Option<Self> {
        let (dir, size) = (Directory::new(), format!("size={}", Self::BYTES));
        let mount =
            process::Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(dir.path("")).output();
        mount.is_ok_and(|output| output.status.success()).then(|| Self(dir))
    }

    fn leave_pages(&self, pages: Option<u64>) {
        let ballast = self.0.path("_ballast");
        let Some(pages) = pages else { return fs::remove_file(ballast).unwrap() };
        fs::write(&ballast, vec![1; Self::BYTES + 1]).unwrap_err();
        let file = fs::OpenOptions::new().write(true).open(ballast).unwrap();
        file.set_len(file.metadata().unwrap().len() - pages * Self::PAGE).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = process::Command::new("umount").arg("--lazy").arg(self.0.path("")).status();
    }
}

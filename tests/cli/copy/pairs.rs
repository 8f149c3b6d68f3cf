//! Every kind of source to every kind of sink, with all that the runner adds.

use super::*;
use crate::cluster::harness::Spark;
use crate::connectors::s3::bucket::Bucket;

const TRANSFORM: &str = "SELECT s.id, s.name, s.qty * f.factor AS qty FROM source s CROSS JOIN f WHERE s.id <> 4";
const TRANSFORMED: [&str; 3] = ["1|ann|20", "2|bob|<NULL>", "3|<NULL>|60"];
const CSV: &str = "id,name,qty\n1,ann,10\n2,bob,\n3,,30\n4,dan,40\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Table(Engine),
    Directory,
    File,
    Hdfs,
    S3,
    Hive,
    Pipe,
}

const ENDS: [End; 9] = [
    End::Table(Postgres),
    End::Table(MariaDb),
    End::Table(Sqlite),
    End::Directory,
    End::File,
    End::Hdfs,
    End::S3,
    End::Hive,
    End::Pipe,
];

struct Site {
    local: Directory,
    hive: Hive,
    bucket: Bucket,
    databases: Vec<Database>,
    /// A SQLite file cannot be both ends.
    other_file: Database,
}

impl Site {
    /// Each end has the rows of [`CSV`] as `people`, which other programs have written.
    fn new() -> Self {
        let (local, hive, bucket) = (with_file("people.csv", CSV), Hive::new(), Bucket::new());
        local.write("factors.csv", "factor\n2\n").write("people/1.csv", CSV);
        bucket.write("people/1.csv", CSV);
        hive.execute(&[
            "CREATE TABLE people (id int, name string, qty int) STORED AS PARQUET",
            "INSERT INTO people VALUES (1, 'ann', 10), (2, 'bob', NULL), (3, NULL, 30), (4, 'dan', 40)",
        ]);
        let databases = Vec::from([Postgres, MariaDb, Sqlite].map(people));
        databases.iter().for_each(|db| db.execute("INSERT INTO people VALUES (4, 'dan', 40)"));
        Self { local, hive, bucket, databases, other_file: Database::new(Sqlite, "CREATE TABLE other (id int)") }
    }

    fn database(&self, end: End, name: &str) -> Option<&Database> {
        if end == End::Table(Sqlite) && name != "people" {
            return Some(&self.other_file);
        }
        self.databases.iter().find(|db| End::Table(db.engine) == end)
    }

    fn side(&self, end: End, name: &str) -> String {
        match end {
            End::Table(_) => self.database(end, name).unwrap().url(),
            End::Directory => name.to_owned(),
            End::File => format!("{name}.csv"),
            End::Hdfs if name == "people" => self.hive.hdfs.url("db/people"),
            End::Hdfs => self.hive.hdfs.url(name),
            End::S3 => self.bucket.url(name),
            End::Hive => format!("hive:{}.{name}", self.hive.name()),
            End::Pipe => "-".to_owned(),
        }
    }

    fn copy(&self, from: End, to: End, name: &str) -> Command {
        let sides = format!("{} {}", self.side(from, "people"), self.side(to, name));
        let mut command = match self.database(from, "people") {
            Some(db) => copy_from(db, &format!("{} --table people", self.side(to, name))),
            None => sqarrow(&format!("copy {sides}")),
        };
        command = match (self.database(to, name), to) {
            (Some(db), _) => signed_in_to(db, command).with("--to-table", name),
            (_, End::Pipe) => command.flags("--format csv"),
            _ => command,
        };
        command = match from == End::Hive || to == End::Hive {
            true => self.hive.reached_by(command),
            false => self.hive.hdfs.signed_in(command),
        };
        command = if from == End::Pipe { command.in_shell("cat people.csv | sqarrow") } else { command };
        let command = command.with("--transform", TRANSFORM).flags("--lookup f=factors.csv");
        self.bucket.signed_in(command).within(&self.local)
    }

    fn rows(&self, end: End, name: &str, run: &Run) -> Vec<String> {
        let of_csv = |text: &str| {
            let directory = with_file("out/1.csv", text);
            let sql = format!("SELECT * FROM read_csv('{}') ORDER BY 1", directory.path("out/1.csv").display());
            duckdb(&sql)
        };
        match end {
            End::Table(_) => rows_of(self.database(end, name).unwrap(), name),
            End::Directory => self.local.table(name, Parquet).lines(),
            End::File => of_csv(&self.local.read(&format!("{name}.csv"))),
            End::Hdfs => self.hive.hdfs.download().table(name, Parquet).lines(),
            End::S3 => self.bucket.download().table(name, Parquet).lines(),
            End::Hive => self.hive.lines(name),
            End::Pipe => of_csv(&run.stdout),
        }
    }
}

#[test]
fn every_pair_is_planned_transformed_validated_and_reported() {
    let site = Site::new();
    for (number, (from, to)) in ENDS.into_iter().flat_map(|from| ENDS.map(|to| (from, to))).enumerate() {
        println!("{from:?} to {to:?}");
        let name = format!("copy_{number}");
        let plan = site.copy(from, to, &name).flags("--dry-run").succeeds().stdout;
        assert_mentions(&plan, &["Source: ", "Transform: ", "Target: "]);
        // Had the dry run written anything, this would be refused.
        let run = site.copy(from, to, &name).flags("--validate --report report.json").succeeds();
        assert_eq!(site.rows(to, &name, &run), TRANSFORMED);
        let report = site.local.json("report.json");
        assert_eq!((&report["rows"], &report["validation"]["passed"]), (&3.into(), &true.into()));
    }
}

#[test]
fn a_target_that_has_rows_needs_a_mode_and_follows_it() {
    let site = Site::new();
    site.local.write("more.csv", "id,name,qty\n5,eve,50\n").write("changed.csv", "id,name,qty\n1,anna,11\n6,fay,60\n");
    for to in ENDS.into_iter().filter(|end| ![End::File, End::Pipe].contains(end)) {
        println!("{to:?}");
        let copy = |file: &str, flags: &str| {
            let command = sqarrow(&format!("copy {file} {} {flags}", site.side(to, "t")));
            let command = match site.database(to, "t") {
                Some(db) => signed_in_to(db, command).flags("--table t"),
                None if to == End::Hive => site.hive.reached_by(command),
                None => site.bucket.signed_in(site.hive.hdfs.signed_in(command)),
            };
            command.within(&site.local)
        };
        let rows_after = |file: &str, flags: &str| {
            let run = copy(file, flags).succeeds();
            if to == End::Hive {
                site.hive.execute(&["REFRESH TABLE t"]);
            }
            site.rows(to, "t", &run).join(" ")
        };
        assert_eq!(rows_after("changed.csv", ""), "1|anna|11 6|fay|60");
        copy("more.csv", "").fails(&["already", "--append", "--replace"]);
        assert_eq!(rows_after("more.csv", "--append"), "1|anna|11 5|eve|50 6|fay|60");
        let merged = "1|ann|10 2|bob|<NULL> 3|<NULL>|30 4|dan|40 5|eve|50 6|fay|60";
        assert_eq!(rows_after("people.csv", "--merge-key id"), merged);
        assert_eq!(rows_after("more.csv", "--replace"), "5|eve|50");
    }
}

#[test]
fn spark_runs_the_pairs_that_it_can_and_the_plan_says_why_not_the_others() {
    let (spark, from, to) = (Spark::stand_in(), numbered(Postgres, MANY), Database::new(MariaDb, "DO 1"));
    let directory = Directory::new();
    let on_spark = |command: Command| spark.runs(command).flags("--report report.json").within(&directory);
    for command in [
        copy_between(&from, &to, "--table t"),
        copy_from(&from, "lake --table t"),
        sqarrow("copy lake avro --format avro"),
        copy_to(&to, "avro --table u"),
    ] {
        on_spark(command).succeeds();
        assert_eq!(directory.json("report.json")["runner"], "spark");
    }
    for table in ["t", "u"] {
        assert_eq!(to.lines(&format!("SELECT count(*), count(DISTINCT id) FROM {table}")), ["30000|30000"]);
    }
    for (command, reason) in [
        (sqarrow("copy lake one.csv"), "one stream of bytes has one writer"),
        (copy_between(&from, &to, "--table t --replace --atomic"), "one transaction"),
        (sqarrow("copy - piped").in_shell("printf 'a\\n1\\n' | sqarrow"), "a pipe is read on this machine"),
    ] {
        assert_mentions(&on_spark(command).flags("--dry-run").succeeds().stdout, &[reason]);
    }
}

#[test]
fn a_flag_for_neither_side_is_refused() {
    let (db, directory) = (people(Sqlite), with_file("a.csv", CSV));
    for (command, facts) in [
        (sqarrow("copy a.csv"), ["FROM and TO", "1 word"]),
        (sqarrow("copy a.csv out --where id=1"), ["--where does not apply", "--transform"]),
        (sqarrow("copy a.csv out --table t"), ["--table does not apply", "sqlite:FILE"]),
        (sqarrow("copy a.csv out --to-username me"), ["--to-username", "TO is no database"]),
        (sqarrow("copy a.csv out --append --replace"), ["--append", "exclude each other"]),
        (sqarrow("copy a.csv - --append"), ["--append needs a directory", "standard output"]),
        (sqarrow("copy a.csv iceberg:shop.t"), ["`iceberg:shop.t` is no database", "hive:"]),
        (sqarrow("copy a.csv out.xlsx"), ["out.xlsx", "--format"]),
        (sqarrow("copy a.csv out.csv --format avro"), ["--format is avro", "csv"]),
        (sqarrow("copy a.csv out.csv -z"), ["gzip", ".csv.gz"]),
        (sqarrow("copy a.csv out --report a.csv"), ["--report", "FROM"]),
        (copy_to(&db, "a.csv --partition-by id"), ["--partition-by", "TO is a database"]),
        (copy_from(&db, "out --table people --input-csv"), ["--input-csv", "FROM is a database"]),
        (copy_between(&db, &db, "--table people --append"), ["both the source and the target", "files first"]),
    ] {
        command.within(&directory).fails(&facts);
    }
}

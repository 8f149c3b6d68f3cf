//! What is particular to HDFS and to S3.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use super::*;
use crate::connectors::s3::bucket::Bucket;

#[test]
fn a_home_directory_on_hdfs_is_refused_even_if_it_is_empty() {
    let (db, hdfs, other) = (people(Sqlite), Hdfs::new(), Hdfs::new());
    for home in [hdfs.url(""), hdfs.url("out/.."), other.url("")] {
        hdfs.signed_in(db.import(REPLACE)).with("--target-dir", &home).fails(&["a home directory"]);
    }
}

#[test]
fn replaced_files_go_to_the_hdfs_trash_if_there_is_one() {
    let (db, hdfs) = (people(Sqlite), Hdfs::new());
    let import =
        hdfs.targeting("out", db.import("--table people --columns id,qty --partition-by qty --delete-target-dir"));
    import.clone().succeeds();
    import.clone().succeeds();
    assert!(!hdfs.download().path(".Trash").exists());

    let import = import.generic("-D fs.trash.interval=60");
    assert_mentions(&import.clone().flags("--dry-run").succeeds().stdout, &["3 files", "trash"]);
    let run = import.clone().flags("--where 'id = 1'").succeeds();
    let kept = format!(".Trash/Current{}", hdfs.path("out"));
    assert_eq!(run.report["replaced"]["trash"], hdfs.url(&kept));
    let second = import.succeeds().report["replaced"]["trash"].as_str().unwrap().replace(&hdfs.url(""), ".");
    let copy = hdfs.download();
    assert_eq!((copy.lines(&kept), copy.lines(&second)), (IDS.map(String::from).to_vec(), vec!["1".to_owned()]));
    assert_eq!(copy.read(&format!("{kept}/qty=30/part-m-00000")), "3\n");
    assert_eq!(hdfs.status(".Trash")["permission"], "700");
}

#[test]
fn a_file_that_is_open_on_hdfs_is_not_exported() {
    let (source, hdfs) = (numbered(Postgres, MANY), Hdfs::new());
    let relay = Relay::to(&source);
    // An import that is held keeps its staged file open.
    let import = hdfs.targeting("out", source.through(&relay).import("--table t -m 1 --max-rows-per-second 9000000"));
    let _running = relay.hold_midway(import, 1);
    let names = |path: &str| {
        let listing = hdfs.get(path, "LISTSTATUS");
        Vec::from_iter(
            listing["FileStatuses"]["FileStatus"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| entry["pathSuffix"].as_str().unwrap().to_owned()),
        )
    };
    let staged = names("").into_iter().find(|name| name.contains("staging")).unwrap() + "/new";
    wait_until("a block is open", || hdfs.get(&staged, "GETCONTENTSUMMARY")["ContentSummary"]["spaceConsumed"] != 0);
    hdfs.make_directory("in");
    let file = format!("{staged}/{}", names(&staged)[0]).replace('%', "%25");
    hdfs.put(&file, &format!("RENAME&destination={}", hdfs.path("in/part-m-00000")));

    let db = Database::new(Sqlite, "CREATE TABLE t (id int, pad text)");
    hdfs.signed_in(db.command("export {connect} --table t"))
        .with("--export-dir", &hdfs.url("in"))
        .fails(&["part-m-00000", "open for writing"]);
}

#[test]
fn a_marker_on_s3_goes_and_the_new_files_below_it_stay() {
    let db = people(Sqlite);
    for flags in ["--delete-target-dir", "--delete-target-dir --validate", "--overwrite-partitions"] {
        let bucket = Bucket::new();
        bucket.mark_directory("out/qty=10");
        bucket.mark_directory("out/qty=10/deeper=1");
        if flags.contains("delete") {
            bucket.mark_directory("out/qty=99");
            bucket.write("out/qty=98_$folder$", "");
        }
        bucket.import(&db, "--table people --columns id,qty --partition-by qty").flags(flags).succeeds();
        assert_eq!(bucket.published().lines("out"), IDS);
        let directories = ["out", "out/qty=10", "out/qty=30", "out/qty=__HIVE_DEFAULT_PARTITION__"];
        assert_eq!(bucket.directories(), directories);
    }
}

#[test]
fn a_bucket_or_a_prefix_above_other_tables_is_refused() {
    let (db, bucket) = (people(Sqlite), Bucket::new());
    bucket.write("lake/orders/part-m-00000", "9\n");
    bucket.write("delta/_delta_log/00000000000000000000.json", "{}");
    let before = bucket.download();
    for (path, fact) in [("", "root"), ("lake/", "orders/"), ("delta/day=1", "Delta Lake")] {
        bucket.signed_in(db.import(REPLACE)).with("--target-dir", &bucket.url(path)).fails(&[fact]);
    }
    bucket.assert_as_it_was(&before);
}

/// A store whose every listing starts with a page that is empty, and that has the one object `in/part`.
fn serve_with_empty_first_pages(client: &TcpStream) {
    let head = Vec::from_iter(BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let Some(request) = head.first() else { return };
    let page = |content: &str| ("200 OK", format!("<ListBucketResult>{content}</ListBucketResult>"));
    let (status, body) = match request {
        _ if request.contains(" /b/in/part ") && request.starts_with("GET") => {
            ("206 Partial Content", "7\n".to_owned())
        }
        _ if request.contains(" /b/in/part ") => ("200 OK", "7\n".to_owned()),
        _ if !request.contains("list-type") => ("404 Not Found", String::new()),
        _ if !request.contains("continuation-token") => {
            page("<IsTruncated>true</IsTruncated><NextContinuationToken>more</NextContinuationToken>")
        }
        _ if request.contains("prefix=in%2F ") || request.contains("prefix=in%2F&") => page(
            "<Contents><Key>in/part</Key><Size>2</Size><ETag>\"e\"</ETag><LastModified>2025-01-31T00:00:00Z</LastModified></Contents>",
        ),
        _ => page(""),
    };
    let headers = "ETag: \"e\"\r\nLast-Modified: Fri, 31 Jan 2025 00:00:00 GMT\r\nContent-Range: bytes 0-1/2\r\nConnection: close";
    let sent = if request.starts_with("HEAD") { "" } else { &body };
    let _ = write!(&mut &*client, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{sent}", body.len());
}

#[test]
fn an_empty_page_of_a_listing_on_s3_is_not_its_end() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|client| serve_with_empty_first_pages(&client)));
    let db = Database::new(Sqlite, "CREATE TABLE t (id int)");
    db.command("export {connect} --table t --export-dir s3a://b/in")
        .env("AWS_ENDPOINT_URL", &endpoint)
        .env("AWS_ACCESS_KEY_ID", "key")
        .env("AWS_SECRET_ACCESS_KEY", "secret")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .succeeds();
    assert_eq!(db.lines("SELECT id FROM t"), ["7"]);
}

#[test]
fn a_data_set_beside_the_home_directories_on_hdfs_is_replaced() {
    let (db, company) = (people(Sqlite), Hdfs::new());
    let import = db.import("--table people --columns id").with("--target-dir", &company.url(""));
    let import = import.env("HADOOP_USER_NAME", &setting("TEST_HDFS_SUPERUSER"));
    import.clone().flags("--append").succeeds();
    import.clone().flags("--delete-target-dir --where 'id = 2'").succeeds();
    assert_eq!(company.download().lines("."), ["2"]);
    company.signed_in(import).flags("--delete-target-dir").fails(&["is a home directory"]);
}

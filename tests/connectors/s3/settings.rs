//! Where the keys and the endpoint come from, and what is said when they are wrong.

use super::*;

const WRONG_SECRET: &str = "wrong-secret-4417";

/// Hadoop's keys for the server, each name after the prefix.
fn hadoop_keys(prefix: &str, endpoint: &str) -> Vec<(String, String)> {
    let values = [endpoint.to_owned(), setting("TEST_S3_ACCESS_KEY"), setting("TEST_S3_SECRET_KEY")];
    ["endpoint", "access.key", "secret.key"].iter().map(|name| format!("{prefix}.{name}")).zip(values).collect()
}

fn defining(command: Command, keys: &[(String, String)]) -> Command {
    keys.iter().fold(command, |command, (name, value)| command.generic(&format!("-D {name}={value}")))
}

#[track_caller]
fn assert_hides(run: &Run, secret: &str) {
    for text in [&run.stdout, &run.stderr, &run.report.to_string()] {
        assert!(!text.contains(secret), "a secret was shown");
    }
}

#[test]
fn hadoops_keys_win_over_the_variables_and_a_buckets_own_over_both() {
    let (db, bucket, closed) = (people(Sqlite), Bucket::new(), UnusedPort::new());
    let (url, nowhere) = (setting("TEST_S3_URL"), format!("http://127.0.0.1:{}", closed.number()));
    let import = bucket.import(&db, "--table people --append --verbose").env("AWS_ENDPOINT_URL", &nowhere);
    let misled = import.clone().env("AWS_SECRET_ACCESS_KEY", WRONG_SECRET).env("AWS_SESSION_TOKEN", "expired");
    let (keys, conf) = (hadoop_keys("fs.s3a", &url), Directory::new());
    conf.write("core-site.xml", configuration(&Vec::from_iter(keys.iter().map(|(name, value)| (&**name, &**value)))));
    let commands = [
        import.env("AWS_ENDPOINT_URL_S3", &url).env("AWS_DEFAULT_REGION", "eu-west-1"),
        defining(misled.clone(), &keys),
        defining(misled.clone(), &hadoop_keys("fs.s3a", &url["http://".len()..]))
            .generic("-D fs.s3a.connection.ssl.enabled=false -D fs.s3a.path.style.access=true"),
        misled.clone().env("HADOOP_CONF_DIR", conf.path("").to_str().unwrap()),
        defining(misled, &hadoop_keys(&format!("fs.s3a.bucket.{}", bucket.name), &url))
            .generic(&format!("-D fs.s3a.endpoint={nowhere} -D fs.s3a.secret.key={WRONG_SECRET}"))
            .generic(&format!("-D fs.s3a.bucket.another.secret.key={WRONG_SECRET}")),
    ];
    let rows = 3 * commands.len();
    for command in commands {
        let run = command.succeeds();
        assert_hides(&run, &setting("TEST_S3_SECRET_KEY"));
        assert_hides(&run, WRONG_SECRET);
    }
    assert_eq!(ids(&bucket.published()).len(), rows);
}

#[test]
fn wrong_keys_and_a_missing_bucket_are_usage_errors_that_show_no_secret() {
    let (db, bucket) = (people(Sqlite), Bucket::new());
    let import = bucket.import(&db, "--table people --verbose");
    let missing = format!("{}-missing", bucket.name);
    for (command, facts) in [
        (import.clone().env("AWS_SECRET_ACCESS_KEY", WRONG_SECRET), ["signature", "keys"]),
        (import.clone().env("AWS_ACCESS_KEY_ID", "nobody"), ["access key", "keys"]),
        (import.env("AWS_SESSION_TOKEN", WRONG_SECRET), ["token", "keys"]),
        (
            bucket.signed_in(db.import(&format!("--table people --target-dir s3a://{missing}/out"))),
            [&missing, "bucket"],
        ),
        (bucket.signed_in(sqarrow(&format!("inspect s3a://{missing}/out"))), [&missing, "bucket"]),
    ] {
        let run = command.fails(&facts);
        assert_eq!((run.status, run.warning_text()), (Some(64), String::new()));
        assert_hides(&run, WRONG_SECRET);
        assert_hides(&run, &setting("TEST_S3_SECRET_KEY"));
    }
    bucket.assert_as_it_was(&Directory::new());
}

#[test]
fn keys_in_the_path_and_a_cipher_that_sqarrow_lacks_are_refused() {
    let (db, bucket) = (people(Sqlite), Bucket::new());
    let import = bucket.signed_in(db.import("--table people --verbose"));
    let run = import.with("--target-dir", &format!("s3a://tester:{WRONG_SECRET}@{}/out", bucket.name)).fails(&["key"]);
    assert_hides(&run, WRONG_SECRET);
    let encryption = format!("-D fs.s3a.encryption.algorithm=SSE-C -D fs.s3a.encryption.key={WRONG_SECRET}");
    let run = bucket.import(&db, "--table people --verbose").generic(&encryption).fails(&["SSE-C"]);
    assert_hides(&run, WRONG_SECRET);
    bucket.assert_as_it_was(&Directory::new());
}

#[test]
fn a_malformed_setting_is_a_usage_error() {
    let bucket = Bucket::new();
    let inspect = |url: &str| bucket.signed_in(sqarrow(&format!("inspect '{url}'")));
    let with = |name, value| inspect(&bucket.url("out")).env(name, value);
    for (command, fact) in [
        (inspect("s3a://two words/out"), "bucket"),
        (with("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"), "endpoint"),
        (with("AWS_ACCESS_KEY_ID", "two\nlines"), "key"),
        (with("AWS_SESSION_TOKEN", "two\nlines"), "token"),
        (with("AWS_REGION", "two\nlines"), "region"),
    ] {
        assert_eq!(command.fails(&[fact]).status, Some(64));
    }
}

use std::process::Command;

use super::output_of;
use crate::support::*;

#[test]
fn an_unpacked_archive_runs_the_main_job_outside_the_checkout() {
    let (db, hdfs, dir) = (numbered(Postgres, MANY), Hdfs::new(), Directory::new());
    let within = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(dir.path(""));
        command
    };
    // Not compressed, since a binary that is not optimised is huge.
    output_of(within(in_project("release/pack").to_str().unwrap()).args(["--binary", BINARY, "--output", "a.tar"]));
    output_of(within("sh").args(["-c", "mkdir usr && tar -xf a.tar --strip-components=1 -C usr && rm a.tar"]));
    let installed = |line: &str| {
        let path = format!("{}:/usr/bin:/bin", dir.path("usr/bin").display());
        let environment = [("PATH", &*path), ("SQARROW_PASSWORD", &db.password), ("HADOOP_USER_NAME", &hdfs.user)];
        output_of(within("/bin/sh").env_clear().envs(environment).args(["-c", &db.fill(line)]))
    };

    let login = "--connect {url} --username {user}";
    installed(&format!("sqarrow import {login} --table t --as-parquetfile --target-dir {}", hdfs.url("t")));
    assert_each_once(&hdfs.download().table("t", Parquet), MANY);
    installed(&format!(
        "sqoop-import {login} --table t --columns id --where 'id < 3' -m 1 --target-dir {}",
        dir.url("out")
    ));
    assert_eq!(dir.lines("out"), ["1", "2"]);
    assert_mentions(&installed("sqoop version"), &["Sqoop 1.4.7"]);
    assert_eq!(installed(&format!("sqoop-list-tables {login}")), "t\n");

    for (file, fact) in [
        ("bash-completion/completions/sqoop-export", "complete -o default -F _sqarrow"),
        ("zsh/site-functions/_sqarrow", "#compdef"),
        ("fish/vendor_completions.d/sqoop.fish", "complete -c sqoop"),
        ("man/man1/sqoop.1", ".TH SQARROW"),
        ("doc/sqarrow/LICENSE", "Apache License"),
        ("doc/sqarrow/docs/flags.md", "--target-dir"),
    ] {
        assert!(dir.read(&format!("usr/share/{file}")).contains(fact), "{file}");
    }
    let notices = dir.read("usr/share/doc/sqarrow/THIRD-PARTY-LICENSES");
    assert_mentions(&notices, &["\nparquet v", "\ndatafusion v", "zstd/LICENSE", "Permission is hereby granted"]);
    assert!(!notices.contains("\ncriterion v"), "it lists what only the benchmarks use");
}

//! Compiling the record class, with no Hadoop at hand.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::write;
use crate::files::class_name;
use crate::files::jar::{Class, Entry};
use crate::{Error, Fault, Result};

/// What the class uses of Hadoop's two types. They are not compiled themselves.
const STUBS: [(&str, &str); 2] = [
    (
        "Writable",
        "public interface Writable {
            void write(java.io.DataOutput out) throws java.io.IOException;
            void readFields(java.io.DataInput in) throws java.io.IOException;
        }",
    ),
    (
        "BytesWritable",
        "public class BytesWritable {
            public BytesWritable(byte[] bytes) {}
            public native byte[] getBytes();
            public native int getLength();
        }",
    ),
];
/// For Java 8, which every Hadoop since 2.7 runs on.
const FLAGS: &str =
    "-source 8 -target 8 -nowarn -proc:none -implicit:none -classpath stubs -sourcepath stubs -d classes";

/// The class files, or `None` without a JDK.
pub async fn compile(class: &Class, code: &str) -> Result<Option<Vec<Entry>>> {
    let directory = tempfile::tempdir().map_err(Error::temporary_file)?;
    let (root, source) = (directory.path(), format!("{}.java", class_name::split(&class.name).1));
    lay_out(root, &source, code).await.map_err(Error::temporary_file)?;
    let under_home = std::env::var_os("JAVA_HOME").map(|home| PathBuf::from(home).join("bin/javac"));
    let under_home = under_home.and_then(|path| path.canonicalize().ok());
    let mut javac = Command::new(under_home.unwrap_or_else(|| "javac".into()));
    javac.args(FLAGS.split(' ')).arg(&source).current_dir(root).stdin(Stdio::null()).kill_on_drop(true);
    let failure = match javac.output().await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => error.to_string(),
        Ok(output) if output.status.success() => {
            return collect(root, class).await.map(Some).map_err(Error::temporary_file);
        }
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().chars().take(2000).collect(),
    };
    Err(Error::new(format!("javac failed: {failure}"), "point JAVA_HOME at a JDK of version 8 or later")
        .with_fault(Fault::Other))
}

async fn lay_out(root: &Path, source: &str, code: &str) -> std::io::Result<()> {
    for (name, body) in STUBS {
        let stub = format!("package org.apache.hadoop.io; {body}");
        write(&root.join(format!("stubs/org/apache/hadoop/io/{name}.java")), stub.as_bytes()).await?;
    }
    tokio::fs::create_dir(root.join("classes")).await?;
    write(&root.join(source), code.as_bytes()).await
}

async fn collect(root: &Path, class: &Class) -> std::io::Result<Vec<Entry>> {
    let package = class_name::split(&class.name).0.map(|package| package.replace('.', "/") + "/").unwrap_or_default();
    let (mut entries, mut files) = (tokio::fs::read_dir(root.join("classes").join(&package)).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        files.push((format!("{package}{}", entry.file_name().display()), tokio::fs::read(entry.path()).await?));
    }
    files.sort();
    Ok(files)
}

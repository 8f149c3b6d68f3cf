//! A record class's jar. Beside the class it holds a description, so that `merge` needs no Java to know the columns.

use std::io::{BufReader, Cursor, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::shape::Shape;
use crate::state::{manifest, version};
use crate::{Error, Result, TextLayout, Types};

const DESCRIPTION: &str = "META-INF/sqarrow-record.json";
const VERSION: u32 = 1;
const MAX_DESCRIPTION_BYTES: u64 = 16 << 20;

/// A path in a jar, and its content.
pub type Entry = (String, Vec<u8>);

#[derive(Serialize, Deserialize)]
pub struct Class {
    version: u32,
    /// With its package.
    pub name: String,
    /// As a SequenceFile's manifest has them.
    pub columns: Vec<manifest::Column>,
    pub types: Types,
    pub text: TextLayout,
}

impl Class {
    /// `shape` is that of SequenceFiles.
    pub fn new(shape: &Shape, text: TextLayout) -> Self {
        let columns = shape.columns(&shape.in_files);
        Self { version: VERSION, name: shape.class.clone(), columns, types: shape.output.types, text }
    }

    /// Of its source or its class file, less the extension.
    pub fn path(&self) -> String {
        self.name.replace('.', "/")
    }

    pub fn jar(&self, classes: Vec<Entry>) -> Result<Vec<u8>> {
        let own = [
            ("META-INF/MANIFEST.MF".to_owned(), b"Manifest-Version: 1.0\r\n\r\n".to_vec()),
            (DESCRIPTION.to_owned(), serde_json::to_vec_pretty(self).map_err(Error::internal)?),
        ];
        let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, bytes) in own.into_iter().chain(classes) {
            jar.start_file(path, SimpleFileOptions::default()).map_err(Error::internal)?;
            jar.write_all(&bytes).map_err(Error::internal)?;
        }
        Ok(jar.finish().map_err(Error::internal)?.into_inner())
    }

    /// It blocks. The class must have the `name`, if one is given.
    pub fn read(jar: &Path, name: Option<&str>) -> Result<Self> {
        let unreadable = |reason: String| {
            Error::new(format!("cannot read {}: {reason}", jar.display()), "make the jar with `sqarrow codegen`")
        };
        let json = description(jar).map_err(|error| match error {
            ZipError::FileNotFound => {
                unreadable("sqarrow did not make it, and runs no Java to find its columns".to_owned())
            }
            ZipError::Io(error) => unreadable(error.to_string()),
            other => unreadable(other.to_string()),
        })?;
        version::refuse_later(&json, VERSION)
            .map_err(|error| error.during(format_args!("cannot read {}", jar.display())))?;
        let class: Self =
            serde_json::from_slice(&json).map_err(|error| unreadable(format!("{DESCRIPTION}: {error}")))?;
        match name {
            _ if class.columns.is_empty() => Err(unreadable("it has no columns".to_owned())),
            Some(name) if name != class.name => Err(Error::new(
                format!("{} has the class `{}`, and not `{name}`", jar.display(), class.name),
                "correct [[class-name]], or leave it out",
            )),
            _ => Ok(class),
        }
    }
}

fn description(jar: &Path) -> Result<Vec<u8>, ZipError> {
    let (mut archive, mut json) = (ZipArchive::new(BufReader::new(std::fs::File::open(jar)?))?, Vec::new());
    archive.by_name(DESCRIPTION)?.take(MAX_DESCRIPTION_BYTES).read_to_end(&mut json)?;
    Ok(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jar_of_a_later_version_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut jar = ZipWriter::new(file.as_file());
        jar.start_file(DESCRIPTION, SimpleFileOptions::default()).unwrap();
        jar.write_all(br#"{"version":2}"#).unwrap();
        jar.finish().unwrap();
        assert_eq!(Class::read(file.path(), None).err().unwrap().help(), Some("upgrade sqarrow"));
    }
}

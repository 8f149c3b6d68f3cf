//! One file, with its format known from its first bytes and its name.

use std::io;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::{FileReader, Location};
use sqarrow_formats::format::{Input, Reader, TypedFile};
use sqarrow_formats::native::{Producer, native_schema};
use sqarrow_formats::{ReadAt, sequence};
use tokio::runtime::Handle;

use super::Listed;
use crate::runtime::cpu::blocking;
use crate::{Error, Format, Result, TextInput};

const CHECK_FILE: &str = "check that the file is whole, and is what its name says";

/// An open file, by the way in which it is read. Its methods that read must be called where blocking is allowed.
#[derive(Clone)]
pub enum Opened {
    Typed(Format, Arc<dyn TypedFile>),
    Sequence(sequence::File),
    Text(Arc<dyn ReadAt>),
}

impl Opened {
    pub async fn open(location: &Location) -> Result<Self> {
        Self::open_as(location, false).await
    }

    /// With `is_delimited`, any text is delimited text, whatever its name.
    pub async fn open_as(location: &Location, is_delimited: bool) -> Result<Self> {
        let input = input(location).await?;
        let open = move || {
            let format = Format::recognise(&input)?;
            Ok(match format.implementation().reader(&input)? {
                Reader::Typed(_) if is_delimited && format.capabilities().is_text => Self::Text(input.bytes),
                Reader::Typed(file) => Self::Typed(format, file),
                Reader::JavaRecords => Self::Sequence(sequence::File::open(input.bytes)?),
                Reader::Delimited => Self::Text(input.bytes),
            })
        };
        blocking(open).await.map_err(|error| unreadable(location, error))
    }

    /// The file's partitions as its writer reads them: DuckDB takes `COLUMN=NULL` for NULL.
    pub fn with_own_partitions(&self, mut listed: Listed) -> Listed {
        if matches!(self, Self::Typed(_, file) if file.quirks().has_null_word_in_paths) {
            for (_, value) in &mut listed.partitions {
                value.take_if(|value| value == "NULL");
            }
        }
        listed
    }

    /// Its format. The layout of text is not known from it.
    pub fn format(&self) -> Format {
        match self {
            Self::Typed(format, _) => format.clone(),
            Self::Sequence(_) => Format::SequenceFile,
            Self::Text(_) => Format::Text(Default::default()),
        }
    }

    pub fn format_name(&self) -> &'static str {
        self.format().name()
    }

    /// Its columns, if the file itself has their types.
    pub fn native_schema(&self) -> Option<Schema> {
        let Self::Typed(_, file) = self else { return None };
        Some(native_schema(file.schema()?, Producer::File))
    }
}

impl Listed {
    /// Opens it as its manifest and the user's settings for text say.
    pub async fn open(&self, text: Option<&TextInput>) -> Result<Opened> {
        Opened::open_as(&self.location, self.is_delimited(text)).await
    }

    /// Whether it is known to be delimited text, if it is text at all.
    pub(super) fn is_delimited(&self, text: Option<&TextInput>) -> bool {
        text.is_some_and(|text| text.field_terminator.is_some())
            || self.manifest.as_ref().is_some_and(|manifest| manifest.text.is_some())
    }
}

pub async fn input(location: &Location) -> Result<Input> {
    let file = location.open().await?;
    let head = file.read(0, Input::HEAD_BYTES).await.map_err(location.failed("read"))?;
    Ok(Input {
        bytes: Arc::new(Blocking { file, runtime: Handle::current() }),
        head,
        name: location.name().to_lowercase(),
    })
}

/// Names the file in an error from reading it.
pub fn unreadable(location: &Location, error: Error) -> Error {
    match error {
        _ if error.line.is_some() => error.in_file(location),
        _ if error.is_panic => {
            Error::data(format!("cannot read {location}: it is damaged ({error})"), CHECK_FILE).of_file(location)
        }
        _ if error.file().is_some() => error,
        _ => error.during(format_args!("cannot read {location}")).or_help(CHECK_FILE).of_file(location),
    }
}

struct Blocking {
    file: Box<dyn FileReader>,
    runtime: Handle,
}

impl ReadAt for Blocking {
    fn size(&self) -> u64 {
        self.file.size()
    }

    fn read_at(&self, offset: u64, bytes: usize) -> io::Result<Bytes> {
        // It passes through the decoder whole, so that it is not taken for a fault of the data.
        self.file.read_blocking(&self.runtime, offset, bytes).map_err(|error| {
            let help = "check the store, and run the job again";
            io::Error::other(match error.kind {
                ErrorKind::ConnectionLost | ErrorKind::Busy => Error::retryable(error.cause, help),
                _ => Error::from(error).or_help(help),
            })
        })
    }
}

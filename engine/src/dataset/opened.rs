//! One file, with its format known from its first bytes.

use std::io;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::{FileReader, Location};
use sqarrow_formats::{ReadAt, avro, parquet, sequence};
use tokio::runtime::Handle;

use crate::cpu::blocking;
use crate::error::STORE_FAILED;
use crate::values::native::{Producer, native_schema};
use crate::{Error, Result};

/// Its methods that read must be called where blocking is allowed.
#[derive(Clone)]
pub enum Opened {
    Parquet(parquet::File),
    Avro(avro::File),
    Sequence(sequence::File),
    Text(Arc<dyn ReadAt>),
}

impl Opened {
    pub async fn open(location: &Location) -> Result<Self> {
        let file = location.open().await?;
        let head = file.read(0, 16).await.map_err(location.failed("read"))?;
        let input: Arc<dyn ReadAt> = Arc::new(Blocking { file, runtime: Handle::current() });
        let name = location.name().to_lowercase();
        let other_format = |format: &str| {
            Err(Error::data(
                format!("it is {format}, which sqarrow does not read"),
                "convert it to Parquet, Avro or text",
            ))
        };
        let open = move || match &head[..] {
            [b'P', b'A', b'R', b'E', ..]
                if input.read_at(input.size().saturating_sub(4), 4).is_ok_and(|end| end == "PARE") =>
            {
                other_format("encrypted Parquet")
            }
            // What follows the magic is never text.
            [b'P', b'A', b'R', b'1', ..0x20, ..] if head[4] != b'\t' => Ok(Self::Parquet(parquet::File::open(input)?)),
            [b'O', b'b', b'j', 1, ..] => Ok(Self::Avro(avro::File::open(input)?)),
            [b'S', b'E', b'Q', 2..=6, ..] => Ok(Self::Sequence(sequence::File::open(input)?)),
            [b'O', b'R', b'C', ..]
                if input.read_at(input.size().saturating_sub(4), 3).is_ok_and(|end| end == "ORC") =>
            {
                other_format("ORC")
            }
            [b'P', b'K', 3, 4, ..] => other_format("a ZIP archive, such as a spreadsheet"),
            [_, ..] if name.ends_with(".parquet") => Ok(Self::Parquet(parquet::File::open(input)?)),
            [_, ..] if name.ends_with(".avro") => Ok(Self::Avro(avro::File::open(input)?)),
            _ => Ok(Self::Text(input)),
        };
        blocking(open).await.map_err(|error| unreadable(location, error))
    }

    pub fn format_name(&self) -> &'static str {
        match self {
            Self::Parquet(_) => "parquet",
            Self::Avro(_) => "avro",
            Self::Sequence(_) => "sequencefile",
            Self::Text(_) => "text",
        }
    }

    /// Text and SequenceFiles have none.
    pub fn native_schema(&self) -> Option<Schema> {
        match self {
            Self::Parquet(file) => Some(native_schema(file.schema(), Producer::File)),
            Self::Avro(file) => Some(native_schema(file.schema(), Producer::File)),
            Self::Sequence(_) | Self::Text(_) => None,
        }
    }
}

pub fn unreadable(location: &Location, error: Error) -> Error {
    let cause = error.to_string();
    match cause.strip_prefix("line ") {
        Some(rest) => Error::data(
            format!("{location}:{rest}"),
            error.help().unwrap_or("check the quotes and the terminators there"),
        ),
        None if cause.trim_start_matches("cannot read ").starts_with(&location.to_string()) => error,
        // A decoder's panic.
        None if cause.starts_with("internal error") => Error::data(
            format!("cannot read {location}: it is damaged ({cause})"),
            "check that the file is whole, and is what its name says",
        ),
        None => error
            .during(format_args!("cannot read {location}"))
            .or_help("check that the file is whole, and is what its name says"),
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
        self.file.read_blocking(&self.runtime, offset, bytes).map_err(|error| match error.kind {
            ErrorKind::ConnectionLost | ErrorKind::Busy => io::Error::other(format!("{STORE_FAILED}{error}")),
            _ => io::Error::other(error),
        })
    }
}

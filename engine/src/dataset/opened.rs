//! One file, with its format known from its first bytes.

use std::io;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::{FileReader, Location};
use sqarrow_formats::{ReadAt, avro, parquet, sequence, text};
use tokio::runtime::Handle;

use super::Listed;
use crate::cpu::blocking;
use crate::values::native::{Producer, native_schema};
use crate::{Error, Result};

const HEAD_BYTES: usize = 16;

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
        let head = file.read(0, HEAD_BYTES).await.map_err(location.failed("read"))?;
        let input: Arc<dyn ReadAt> = Arc::new(Blocking { file, runtime: Handle::current() });
        let name = location.name().to_lowercase();
        blocking(move || Self::recognise(input, &head, &name)).await.map_err(|error| unreadable(location, error))
    }

    /// Text may start with a format's magic, so each needs a second sign.
    fn recognise(input: Arc<dyn ReadAt>, head: &[u8], name: &str) -> Result<Self> {
        let other_format = |format: &str| {
            Err(Error::data(
                format!("it is {format}, which sqarrow does not read"),
                "convert it to Parquet, Avro or text",
            ))
        };
        let tail = || input.read_at(input.size().saturating_sub(8), 8).map_err(sqarrow_formats::Error::from);
        let has_footer = |magic: &[u8]| -> Result<bool> {
            let length = tail()?.strip_suffix(magic).and_then(|length| length.try_into().ok()).map(u32::from_le_bytes);
            Ok(length.is_some_and(|length| u64::from(length) < input.size()))
        };
        match head {
            [] if name.ends_with(".parquet") || name.ends_with(".avro") || text::codec_of(name).has_header() => {
                Err(Error::data(
                    "it has 0 bytes, and even an empty file of its kind has more, so it was never written or is cut short",
                    "write it again, or remove it",
                ))
            }
            [b'P', b'A', b'R', b'E', ..] if has_footer(b"PARE")? => other_format("encrypted Parquet"),
            // A page's header starts so, and tells a file that has lost its end.
            [b'P', b'A', b'R', b'1', next, ..] if *next == 0x15 || has_footer(b"PAR1")? => {
                Ok(Self::Parquet(parquet::File::open(input)?))
            }
            [b'O', b'b', b'j', 1, ..] if avro::has_header(input.as_ref())? => Ok(Self::Avro(avro::File::open(input)?)),
            [b'S', b'E', b'Q', 2..=6, ..] => Ok(Self::Sequence(sequence::File::open(input)?)),
            [b'O', b'R', b'C', ..] if tail()?.get(3..7) == Some(b"\x03ORC") => other_format("ORC"),
            [b'P', b'K', 3, 4, ..] => other_format("a ZIP archive, such as a spreadsheet"),
            _ if head.starts_with(b"ARROW1\0\0") => other_format("Arrow's own format, or Feather"),
            _ if name.ends_with(".parquet") => Ok(Self::Parquet(parquet::File::open(input)?)),
            _ if name.ends_with(".avro") => Ok(Self::Avro(avro::File::open(input)?)),
            _ => Ok(Self::Text(input)),
        }
    }

    /// The file's partitions as its writer reads them: DuckDB takes `COLUMN=NULL` for NULL.
    pub fn with_own_partitions(&self, mut listed: Listed) -> Listed {
        if matches!(self, Self::Parquet(file) if file.is_of_duckdb()) {
            for (_, value) in &mut listed.partitions {
                value.take_if(|value| value == "NULL");
            }
        }
        listed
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
        // It passes through the decoder whole, so that it is not taken for a fault of the data.
        self.file.read_blocking(&self.runtime, offset, bytes).map_err(|error| {
            let help = "check the store, and run the job again";
            io::Error::other(match error.kind {
                ErrorKind::ConnectionLost | ErrorKind::Busy => Error::passing(error.cause, help),
                _ => Error::from(error).or_help(help),
            })
        })
    }
}

//! The list of file formats. A new one is added here, and nowhere else outside its folder.

use serde::{Deserialize, Serialize};

use crate::format::{FileFormat, Input};
use crate::{Codec, Error, Result, avro, ipc, jsonl, parquet, sequence, text};

/// The format of files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Format {
    Parquet,
    Avro,
    /// Of the records of a Java class, as Sqoop writes it.
    SequenceFile,
    Text(text::Layout),
    /// One JSON object on each line.
    JsonLines,
    /// Arrow's stream format. Its file format, or Feather, is read too.
    ArrowIpc,
}

#[doc(hidden)]
impl Format {
    /// One of each name.
    pub fn all() -> [Self; 7] {
        let [text, csv] = [text::Layout::default(), text::Layout::csv()].map(Self::Text);
        [Self::Parquet, Self::Avro, Self::SequenceFile, text, csv, Self::JsonLines, Self::ArrowIpc]
    }

    pub fn implementation(&self) -> &dyn FileFormat {
        match self {
            Self::Parquet => &parquet::Parquet,
            Self::Avro => &avro::Avro,
            Self::SequenceFile => &sequence::SequenceFile,
            Self::Text(layout) => layout,
            Self::JsonLines => &jsonl::JsonLines,
            Self::ArrowIpc => &ipc::ArrowIpc,
        }
    }

    pub fn name(&self) -> &'static str {
        self.implementation().name()
    }

    pub fn capabilities(&self) -> crate::format::Capabilities {
        self.implementation().capabilities()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|format| format.name() == name)
    }

    /// The format that a file's name stands for, by its ending.
    pub fn of_file_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Self::all().into_iter().find(|format| {
            let name = if format.capabilities().is_text { text::without_suffix(&name) } else { &name };
            format.implementation().endings().iter().any(|ending| name.ends_with(ending))
        })
    }

    /// The codec that a file of this name has, if the format leaves that to the name.
    pub fn codec_of_file_name(&self, name: &str) -> Option<Codec> {
        self.capabilities().is_text.then(|| text::codec_of(name))
    }

    /// How the name of a file that is written ends.
    pub fn ending(&self, codec: Codec) -> String {
        let own = self.implementation().endings().first().copied().unwrap_or_default();
        format!("{own}{}", if self.capabilities().is_text { text::suffix(codec) } else { "" })
    }

    /// The format of a file: by its bytes, then by its name. What shows no other is delimited text.
    pub fn recognise(file: &Input) -> Result<Self> {
        let by_name = Self::of_file_name(&file.name).filter(|format| !format.capabilities().is_text);
        if file.head.is_empty() && (by_name.is_some() || text::codec_of(&file.name).has_header()) {
            return Err(Error::data(
                "it has 0 bytes, and even an empty file of its kind has more, so it was never written or is cut short",
                "write it again, or remove it",
            ));
        }
        for format in Self::all() {
            if format.implementation().recognises(file)? {
                return Ok(format);
            }
        }
        match file.head[..] {
            [b'O', b'R', b'C', ..] if file.tail()?.get(3..7) == Some(b"\x03ORC") => Err(Error::not_read("ORC")),
            [b'P', b'K', 3, 4, ..] => Err(Error::not_read("a ZIP archive, such as a spreadsheet")),
            _ => Ok(by_name.unwrap_or_else(|| Self::Text(text::Layout::default()))),
        }
    }
}

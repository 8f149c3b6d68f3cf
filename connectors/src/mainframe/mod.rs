//! Data sets of z/OS, over FTP. Each is a relation of one column, and each member of one a split.

mod catalog;
mod code_pages;
pub(super) mod dialect;
mod records;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::io::AsyncReadExt;

use crate::db::decode::Decoder;
use crate::db::split::{self, Key, Split, Survey};
use crate::db::{Chunk, Column, Database, Endpoint, Origin, ReadOptions, Reader, Readers, Relation, Reply, Scan};
use crate::db::{Selection, jdbc};
use crate::mainframe::dialect::MAINFRAME;
use crate::{Error, ErrorKind, Result};
use catalog::{DataSet, RecordFormat};
use records::{Framing, Records};
use session::{Session, Transfer};

pub struct Mainframe {
    session: Session,
    fetch: Fetch,
    described: Vec<DataSet>,
}

/// What each reader needs.
#[derive(Clone)]
struct Fetch {
    endpoint: Endpoint,
    is_binary: bool,
    record_length: Option<usize>,
    /// By the name of each data set that may be sent.
    formats: Vec<(String, RecordFormat)>,
}

impl Mainframe {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let length = |text: &str| text.parse().ok().filter(|length| (1..=records::LONGEST).contains(length));
        let invalid = || Error::new("[[record-length]] is no length").help(format!("use 1 to {}", records::LONGEST));
        let fetch = Fetch {
            endpoint: endpoint.clone(),
            is_binary: endpoint.flag("binary")?.unwrap_or(false),
            record_length: endpoint
                .parameter("recordlength")
                .map(|text| length(text).ok_or_else(invalid))
                .transpose()?,
            formats: Vec::new(),
        };
        Ok(Self { session: Session::open(endpoint).await?, fetch, described: Vec::new() })
    }
}

fn no_sql() -> Error {
    Error::new("an FTP server has no tables, and runs no SQL").help("fetch a data set with `import-mainframe`")
}

#[async_trait]
impl Database for Mainframe {
    async fn run(&mut self, _: &str, _: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        Err(no_sql())
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        Err(no_sql())
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Err(no_sql())
    }

    async fn describe(&mut self, selection: &Selection, _: &ReadOptions) -> Result<Relation> {
        let Selection::Table { name, filter: None } = selection else { return Err(no_sql()) };
        let organisation = self.fetch.endpoint.parameter("datasettype").unwrap_or("p");
        let data_set = catalog::find(&mut self.session, name, organisation).await?;
        let (sql_type, jdbc_type, decoder) = match self.fetch.is_binary {
            true => ("binary record", jdbc::VARBINARY, Decoder::binary()),
            false => ("text record", jdbc::VARCHAR, self.fetch.translation()?.decoder),
        };
        let (name, sql_type) = ("DEFAULT_COLUMN".to_owned(), sql_type.to_owned());
        let column = Column {
            name,
            sql_type,
            jdbc_type,
            decoder,
            as_text: false,
            has_numbers: false,
            expression: None,
            wire_type: 0,
        };
        let name = data_set.name.clone();
        self.fetch.formats.extend(data_set.formats.clone());
        self.described.push(data_set);
        let origin = Origin::Table { schema: String::new(), sql: name.clone(), name, is_view: false };
        Ok(Relation::new(MAINFRAME, origin, selection, vec![column], &[]))
    }

    async fn readers(&mut self, _: &[&Relation], _: usize, _: bool) -> Result<Arc<dyn Readers>> {
        Ok(Arc::new(self.fetch.clone()))
    }

    fn given_splits(&self, relation: &Relation) -> Option<split::Plan> {
        let Origin::Table { name, .. } = &relation.origin else { return None };
        let parts = &self.described.iter().find(|data_set| data_set.name == *name)?.parts;
        let splits = parts.iter().map(|part| Split { condition: Some(part.clone()) }).collect();
        let method = "one for each member or data set".to_owned();
        Some(split::Plan { splits, method, needs_snapshot: false, rows: None })
    }

    async fn survey(&mut self, _: &Relation, _: &Key, _: usize) -> Result<Survey> {
        Err(no_sql())
    }
}

#[async_trait]
impl Readers for Fetch {
    async fn open(&self) -> Result<Box<dyn Reader>> {
        let mut session = Session::open(&self.endpoint).await?;
        match self.is_binary {
            true => {
                session
                    .ask_for_records(self.formats.iter().any(|(_, format)| *format == RecordFormat::Variable))
                    .await?
            }
            false => session.ask_for_text(&self.translation()?.settings).await?,
        }
        Ok(Box::new(RecordReader { fetch: self.clone(), session, name: String::new(), reading: None }))
    }

    fn share_a_snapshot(&self) -> bool {
        false
    }
}

impl Fetch {
    fn translation(&self) -> Result<code_pages::Translation> {
        code_pages::Translation::of(self.endpoint.parameter("codepage"))
    }

    /// `reply` names the data set that is being sent, and gives the length of fixed records.
    fn framing(&self, name: &str, reply: &str) -> Result<Framing> {
        let words: Vec<_> = reply.split([' ', '(', '\r', '\n']).collect();
        let announced = words.windows(2).find(|pair| pair[0] == "FIXrecfm").and_then(|pair| pair[1].parse().ok());
        let is_sent = |listed: &str| words.contains(&listed) || name.split('(').next() == Some(listed);
        let listed = self.formats.iter().find(|(listed, _)| is_sent(listed)).map(|(_, format)| *format);
        match (listed, announced.filter(|&length| length > 0).or(self.record_length)) {
            _ if !self.is_binary => Ok(Framing::Lines),
            (Some(RecordFormat::Fixed(length)), _) if self.record_length.is_some_and(|given| given != length) => {
                Err(Error::new(format!("the server lists its records with {length} bytes"))
                    .help("remove [[record-length]]"))
            }
            (Some(RecordFormat::Variable), _) => Ok(Framing::Described),
            (Some(RecordFormat::Fixed(length)), _) | (_, Some(length)) => Ok(Framing::Fixed(length)),
            _ => Err(Error::new("the server does not say where its records end").help("give [[record-length]]")),
        }
    }
}

struct RecordReader {
    fetch: Fetch,
    session: Session,
    name: String,
    reading: Option<(Transfer, Records)>,
}

impl RecordReader {
    async fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while let Some((transfer, records)) = &mut self.reading {
            if let Some(chunk) = records.next_chunk()? {
                return Ok(Some(chunk));
            }
            if self.session.within(transfer.read_buf(records.input())).await?.map_err(session::lost)? > 0 {
                continue;
            }
            let Some((transfer, records)) = self.reading.take() else { break };
            self.session.confirm(transfer).await?;
            return records.finish();
        }
        Ok(None)
    }
}

#[async_trait]
impl Reader for RecordReader {
    async fn start(&mut self, scan: &Scan, split: &Split) -> Result<()> {
        self.name = split.condition.clone().unwrap_or_default();
        let start = async {
            let (reply, transfer) = self.session.transfer(&format!("RETR '{}'", self.name)).await?;
            Ok((transfer, Records::new(self.fetch.framing(&self.name, &reply)?, scan.columns().len())))
        };
        self.reading = Some(start.await.map_err(|error: Error| error.during(&self.name))?);
        Ok(())
    }

    async fn next(&mut self, _bytes: usize) -> Result<Option<Chunk>> {
        self.next_chunk().await.map_err(|error| error.during(&self.name))
    }

    async fn count(&mut self, _: &Scan, _: &Split) -> Result<u64> {
        Err(Error::new("an FTP server cannot count records").kind(ErrorKind::Other).help("remove [[validate]]"))
    }
}

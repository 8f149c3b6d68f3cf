//! A PostgreSQL session: messages, plain queries and descriptions.
//!
//! `postgres-protocol` builds and parses the messages. The socket is ours so that rows arrive in large chunks.

use std::io;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{CommandCompleteBody, Message, RowDescriptionBody};
use postgres_protocol::message::frontend;

use super::failure::{field, server_error};
use super::settings::{Preamble, Route};
use super::types;
use crate::db::answer::Answer;
use crate::db::socket::{Frame, Socket};
use crate::db::{Chunk, Reply, Value};
use crate::{Error, ErrorKind, Result};

/// A tag, and a length that counts itself.
pub const HEADER: usize = 5;
/// It has a name, so that it outlasts other statements of its transaction.
const PORTAL: &str = "sqarrow_rows";

pub struct Session {
    pub(super) socket: Socket,
    output: BytesMut,
    pub(super) version: u32,
    /// It matters up to version 9.
    pub(super) minor_version: u32,
    /// The database takes any bytes for text, and so may hold what is not UTF-8.
    pub(super) is_sql_ascii: bool,
    /// Its times are floats, as those of an old server can be.
    pub(super) has_float_times: bool,
    /// [`crate::db::Endpoint::values_zone`], in a session that writes.
    pub(super) values_zone: Option<jiff::tz::TimeZone>,
    pub(super) route: Route,
    pub(super) preamble: Option<Preamble>,
    in_transaction: bool,
    /// The SQLSTATE with which the last command failed.
    pub(super) last_state: String,
    /// Those of the query that is being read.
    rows_received: u64,
}

/// A result column as the server describes it. A domain appears as its base type.
#[derive(Hash)]
pub struct Described {
    pub name: String,
    pub oid: u32,
    pub modifier: i32,
    /// The table or view that it is a column of, or 0.
    pub table: u32,
    /// Its number there.
    pub number: i16,
}

impl Session {
    pub(super) fn new(socket: Socket) -> Self {
        Self {
            socket,
            output: BytesMut::new(),
            version: 0,
            minor_version: 0,
            is_sql_ascii: false,
            has_float_times: false,
            values_zone: None,
            route: Route::default(),
            preamble: None,
            in_transaction: false,
            last_state: String::new(),
            rows_received: 0,
        }
    }

    /// Returns once the server has let go, so that another session can take its place.
    pub async fn close(&mut self) {
        let _ = self.socket.send(b"X\0\0\0\x04").await;
        let _ = tokio::time::timeout(Duration::from_secs(1), self.socket.fill(1)).await;
        self.socket.is_busy = false;
    }

    pub async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        self.output.clear();
        self.last_state.clear();
        write(&mut self.output).map_err(|error| Error::new(format!("cannot send this to the server: {error}")))?;
        self.socket.send(&self.output).await
    }

    pub async fn send_bytes(&mut self, messages: &[u8]) -> Result<()> {
        self.socket.send(messages).await
    }

    /// The next message that is not a notice or a change of settings. An error from the server is a message too.
    pub async fn receive(&mut self) -> Result<Message> {
        loop {
            self.socket.fill(HEADER).await?;
            let length = message_length(&self.socket.input).ok_or_else(|| Error::protocol("a message"))?;
            // Before login, whatever answers may be no PostgreSQL server, and its bytes no length.
            if self.version == 0 && (length > 1 << 16 || !self.socket.input[0].is_ascii_alphabetic()) {
                return Err(Error::protocol("a greeting"));
            }
            self.socket.fill(length).await?;
            match Message::parse(&mut self.socket.input).map_err(malformed)? {
                Some(Message::ParameterStatus(status)) => {
                    self.note_setting(status.name().unwrap_or_default(), status.value().unwrap_or_default());
                }
                Some(Message::NoticeResponse(_) | Message::NotificationResponse(_)) => {}
                Some(message) => {
                    match &message {
                        Message::ReadyForQuery(body) => {
                            self.socket.is_busy = false;
                            self.in_transaction = body.status() != b'I';
                        }
                        Message::ErrorResponse(body) => self.last_state = field(body, b'C').unwrap_or_default(),
                        _ => {}
                    }
                    return Ok(message);
                }
                None => return Err(Error::protocol("half a message")),
            }
        }
    }

    fn note_setting(&mut self, name: &str, value: &str) {
        match name {
            "server_version" => {
                let mut numbers = value.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().ok());
                self.version = numbers.next().flatten().unwrap_or(1);
                self.minor_version = numbers.next().flatten().unwrap_or(0);
            }
            "server_encoding" => self.is_sql_ascii = value == "SQL_ASCII",
            "integer_datetimes" => self.has_float_times = value == "off",
            _ => {}
        }
    }

    /// Whether it goes back to a PostgreSQL before 9.6, as Redshift and Greenplum 6 do.
    pub(super) fn is_basic(&self) -> bool {
        (self.version, self.minor_version) < (9, 6)
    }

    /// Reads up to the point where the server takes the next command, and returns its first complaint.
    pub async fn until_ready(&mut self, mut on_message: impl FnMut(Message) -> io::Result<()> + Send) -> Result<()> {
        let mut failure = None;
        loop {
            match self.receive().await {
                Ok(Message::ReadyForQuery(_)) => return failure.map_or(Ok(()), Err),
                Ok(Message::ErrorResponse(body)) => failure = failure.or(Some(server_error(&body))),
                Ok(Message::CopyInResponse(_)) => self.send(|out| frontend::copy_fail("no input", out)).await?,
                Ok(message) => on_message(message).map_err(malformed)?,
                Err(_)
                    if self.version == 0
                        && let Some(refusal) = failure =>
                {
                    return Err(refusal);
                }
                // A server that ends the session says why first.
                Err(lost) => return Err(failure.map_or(lost, |failure| failure.kind(ErrorKind::ConnectionLost))),
            }
        }
    }

    /// Behind a pooler, a statement that begins a transaction comes after the preamble, in the same transaction.
    pub async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        let Some(preamble) = self.preamble.as_ref().filter(|_| !self.in_transaction) else {
            return self.run_bare(sql, on_reply).await;
        };
        log::debug!("SQL: {sql}");
        let preamble = preamble.statements();
        self.send(|out| frontend::query(&format!("{}; {sql}", preamble.join("; ")), out)).await?;
        self.replies(preamble.len(), on_reply).await
    }

    pub async fn run_bare(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        log::debug!("SQL: {sql}");
        self.send(|out| frontend::query(sql, out)).await?;
        self.replies(0, on_reply).await
    }

    /// Passes on those to a query that was sent, after the first `skipped` statements.
    async fn replies(&mut self, mut skipped: usize, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        let mut has_rows = false;
        self.until_ready(|message| {
            match message {
                _ if skipped > 0 => skipped -= usize::from(matches!(message, Message::CommandComplete(_))),
                Message::RowDescription(body) => {
                    has_rows = true;
                    on_reply(Reply::Columns(described(&body)?.into_iter().map(types::heading).collect()));
                }
                Message::DataRow(row) => {
                    let text = |range| Value::Text(String::from_utf8_lossy(&row.buffer()[range]).into_owned());
                    on_reply(Reply::Row(row.ranges().map(|range| Ok(range.map(text))).collect()?));
                }
                Message::CommandComplete(body) if !std::mem::take(&mut has_rows) => {
                    on_reply(Reply::Changed(row_count(&body)?.unwrap_or(0)));
                }
                _ => {}
            }
            Ok(())
        })
        .await
    }

    pub async fn answer(&mut self, sql: &str) -> Result<Answer> {
        let mut answer = Answer::default();
        self.run(sql, &mut |reply| answer.push(reply)).await?;
        Ok(answer)
    }

    /// For a query with one parameter, within a transaction.
    pub async fn answer_with(&mut self, sql: &str, parameter: &str) -> Result<Answer> {
        log::debug!("SQL: {sql}");
        self.send(|out| {
            let write = |text: &str, out: &mut BytesMut| {
                out.extend_from_slice(text.as_bytes());
                Ok(IsNull::No)
            };
            frontend::parse("", sql, [], out)?;
            frontend::bind("", "", [], [parameter], write, [], out)
                .map_err(|_| io::Error::other("too long a value"))?;
            frontend::execute("", 0, out)?;
            frontend::sync(out);
            Ok(())
        })
        .await?;
        self.next_answer().await
    }

    /// The answer to a query that was sent behind another.
    pub async fn next_answer(&mut self) -> Result<Answer> {
        let mut answer = Answer::default();
        self.replies(0, &mut |reply| answer.push(reply)).await?;
        Ok(answer)
    }

    /// The columns that one statement would return. It is not run.
    pub async fn describe(&mut self, sql: &str) -> Result<Vec<Described>> {
        if self.preamble.is_none() || self.in_transaction {
            return self.describe_bare(sql).await;
        }
        self.answer("BEGIN").await?;
        let described = self.describe_bare(sql).await;
        let ended = self.answer("ROLLBACK").await;
        described.and_then(|described| ended.map(|_| described))
    }

    async fn describe_bare(&mut self, sql: &str) -> Result<Vec<Described>> {
        self.send(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::describe(b'S', "", out)?;
            frontend::sync(out);
            Ok(())
        })
        .await?;
        Ok(self.descriptions().await?.pop().unwrap_or_default())
    }

    /// The columns of each of several statements, within a transaction.
    pub async fn describe_by_running(&mut self, sql: &str) -> Result<Vec<Vec<Described>>> {
        log::debug!("SQL: {sql}");
        self.send(|out| frontend::query(sql, out)).await?;
        self.descriptions().await
    }

    async fn descriptions(&mut self) -> Result<Vec<Vec<Described>>> {
        let mut all = Vec::new();
        self.until_ready(|message| {
            if let Message::RowDescription(body) = message {
                all.push(described(&body)?);
            }
            Ok(())
        })
        .await?;
        Ok(all)
    }

    /// Asks for all of a query's rows, with each column in its format. COPY has only one format for all, and costs the
    /// server a third more.
    ///
    /// A transaction must be open. `before` runs once the query is planned, and its answer is returned with the columns.
    /// `after` runs behind the last row, and [`Session::next_answer`] gives its answer.
    pub async fn start_rows(
        &mut self,
        sql: &str,
        formats: Vec<i16>,
        before: Option<&str>,
        after: &str,
    ) -> Result<(Vec<Described>, Answer)> {
        log::debug!("SQL: {sql}");
        self.send(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::bind(PORTAL, "", [], [(); 0], |(), _| Ok(IsNull::Yes), formats, out)
                .map_err(|_| io::Error::other("too many columns"))?;
            frontend::describe(b'P', PORTAL, out)?;
            frontend::sync(out);
            before.map_or(Ok(()), |before| frontend::query(before, out))?;
            frontend::execute(PORTAL, 0, out)?;
            frontend::close(b'P', PORTAL, out)?;
            frontend::sync(out);
            frontend::query(after, out)
        })
        .await?;
        let columns = self.descriptions().await?.pop().unwrap_or_default();
        self.socket.is_busy = true;
        let answer = if before.is_some() { self.next_answer().await? } else { Answer::default() };
        self.socket.is_busy = true;
        self.rows_received = 0;
        Ok((columns, answer))
    }

    /// Each row of a chunk is a whole DataRow message. They end only if they are as many as the server says.
    pub async fn rows(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = self.socket.take_rows(bytes, row_frame).await? {
                self.rows_received += chunk.rows as u64;
                return Ok(Some(chunk));
            }
            // Notices may come between rows, and `receive` would take the row after one.
            if matches!(self.socket.input[0], b'N' | b'S' | b'A') {
                let length = message_length(&self.socket.input).ok_or_else(|| Error::protocol("a message"))?;
                self.socket.take(length).await?;
                continue;
            }
            let mut end = None;
            self.until_ready(|message| {
                match message {
                    Message::CommandComplete(body) => end = Some(row_count(&body)?),
                    Message::DataRow(_) => return Err(io::Error::other("a row")),
                    _ => {}
                }
                Ok(())
            })
            .await?;
            return match end {
                None => Err(Error::protocol("rows with no end")),
                Some(Some(sent)) if sent != self.rows_received => {
                    Err(Error::lost(format!("the server sent {sent} rows, and {} arrived", self.rows_received))
                        .help("check any proxy on the way, then run the job again"))
                }
                Some(_) => Ok(None),
            };
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.socket.is_busy && self.socket.outlives_cancel {
            return;
        }
        // Without it the server logs a lost connection.
        self.output.clear();
        frontend::terminate(&mut self.output);
        self.socket.send_now(&self.output);
    }
}

#[inline]
fn message_length(input: &[u8]) -> Option<usize> {
    let length = input.get(1..HEADER)?.get_i32();
    (length >= 4).then_some(length as usize + 1)
}

#[inline]
fn row_frame(input: &[u8]) -> Frame {
    match (input.first_chunk::<HEADER>(), message_length(input)) {
        (None, _) => Frame::Incomplete,
        (Some([b'D', ..]), Some(length)) => Frame::Row(length),
        _ => Frame::Other,
    }
}

fn described(body: &RowDescriptionBody) -> io::Result<Vec<Described>> {
    body.fields()
        .map(|field| {
            Ok(Described {
                name: field.name().to_owned(),
                oid: field.type_oid(),
                modifier: field.type_modifier(),
                table: field.table_oid(),
                number: field.column_id(),
            })
        })
        .collect()
}

fn malformed(error: io::Error) -> Error {
    Error::protocol(&format!("a message ({error})"))
}

/// The rows that a statement sent or changed, if its kind has a count.
pub fn row_count(body: &CommandCompleteBody) -> io::Result<Option<u64>> {
    Ok(body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()))
}

//! A PostgreSQL session: messages, plain queries and descriptions.
//!
//! `postgres-protocol` builds and parses the messages. The socket is ours so that rows arrive in large chunks.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorResponseBody, Message, RowDescriptionBody};
use postgres_protocol::message::frontend;

use super::types;
use crate::db::answer::Answer;
use crate::db::socket::{Frame, Socket};
use crate::db::{Chunk, Reply, Value};
use crate::{Error, ErrorKind, Result};

/// A tag, and a length that counts itself.
pub const HEADER: usize = 5;
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const END_OF_COPY: &[u8] = &[0xff, 0xff];

pub struct Session {
    pub(super) socket: Socket,
    output: BytesMut,
    pub(super) version: u32,
}

/// A result column as the server describes it. A domain appears as its base type.
pub struct Described {
    pub name: String,
    pub oid: u32,
    pub modifier: i32,
}

impl Session {
    pub(super) fn new(socket: Socket) -> Self {
        Self { socket, output: BytesMut::new(), version: 0 }
    }

    pub async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        self.output.clear();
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
                Some(Message::ParameterStatus(status)) if status.name().is_ok_and(|name| name == "server_version") => {
                    let major = status.value().map_err(malformed)?.split(|c: char| !c.is_ascii_digit()).next();
                    self.version = major.and_then(|major| major.parse().ok()).unwrap_or(1);
                }
                Some(Message::NoticeResponse(_) | Message::ParameterStatus(_) | Message::NotificationResponse(_)) => {}
                Some(message) => {
                    self.socket.is_busy &= !matches!(message, Message::ReadyForQuery(_));
                    return Ok(message);
                }
                None => return Err(Error::protocol("half a message")),
            }
        }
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

    pub async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        log::debug!("SQL: {sql}");
        self.send(|out| frontend::query(sql, out)).await?;
        let mut has_rows = false;
        self.until_ready(|message| {
            match message {
                Message::RowDescription(body) => {
                    has_rows = true;
                    on_reply(Reply::Columns(described(&body)?.into_iter().map(types::heading).collect()));
                }
                Message::DataRow(row) => {
                    let text = |range| Value::Text(String::from_utf8_lossy(&row.buffer()[range]).into_owned());
                    on_reply(Reply::Row(row.ranges().map(|range| Ok(range.map(text))).collect()?));
                }
                Message::CommandComplete(body) if !std::mem::take(&mut has_rows) => {
                    on_reply(Reply::Changed(body.tag()?.rsplit(' ').next().and_then(|n| n.parse().ok()).unwrap_or(0)));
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

    /// The columns that one statement would return. It is not run.
    pub async fn describe(&mut self, sql: &str) -> Result<Vec<Described>> {
        self.send(|out| {
            frontend::parse("", sql, [], out)?;
            frontend::describe(b'S', "", out)?;
            frontend::sync(out);
            Ok(())
        })
        .await?;
        let mut columns = Vec::new();
        self.until_ready(|message| {
            if let Message::RowDescription(body) = message {
                columns = described(&body)?;
            }
            Ok(())
        })
        .await?;
        Ok(columns)
    }

    /// Starts a binary COPY of a query's rows.
    pub async fn copy_out(&mut self, query: &str) -> Result<()> {
        let sql = format!("COPY ({query}\n) TO STDOUT (FORMAT binary)");
        log::debug!("SQL: {sql}");
        self.send(|out| frontend::query(&sql, out)).await?;
        match self.receive().await? {
            Message::CopyOutResponse(_) => self.skip_copy_header().await,
            Message::ErrorResponse(body) => Err(server_error(&body)),
            _ => Err(Error::protocol("something other than rows")),
        }
    }

    /// The stream's header shares a message with the first row. This leaves that message as the others are.
    async fn skip_copy_header(&mut self) -> Result<()> {
        let first = match self.receive().await? {
            Message::CopyData(body) => body.into_bytes(),
            Message::ErrorResponse(body) => return Err(server_error(&body)),
            _ => Bytes::new(),
        };
        let row = first.strip_prefix(COPY_HEADER).ok_or_else(|| Error::protocol("an unknown COPY header"))?;
        if !row.is_empty() {
            let mut input = BytesMut::from(&b"d"[..]);
            input.extend_from_slice(&(row.len() as u32 + 4).to_be_bytes());
            input.extend_from_slice(row);
            input.extend_from_slice(&self.socket.input);
            self.socket.input = input;
        }
        Ok(())
    }

    /// Each row of a chunk is a whole CopyData message.
    pub async fn copied_rows(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = self.socket.take_rows(bytes, row_frame).await? {
                return Ok(Some(chunk));
            }
            // Notices may come between rows, and `receive` would take the row after one.
            if matches!(self.socket.input[0], b'N' | b'S' | b'A') {
                let length = message_length(&self.socket.input).ok_or_else(|| Error::protocol("a message"))?;
                self.socket.take(length).await?;
                continue;
            }
            let mut completed = false;
            self.until_ready(|message| {
                match message {
                    Message::CommandComplete(_) => completed = true,
                    Message::CopyData(body) if body.data() != END_OF_COPY => return Err(io::Error::other("a row")),
                    _ => {}
                }
                Ok(())
            })
            .await?;
            return if completed { Ok(None) } else { Err(Error::protocol("rows with no end")) };
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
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
    // Whatever follows a row, it and its successor have this many bytes, so waiting for them is safe.
    match (input.first_chunk::<{ HEADER + 2 }>(), message_length(input)) {
        (None, _) => Frame::Incomplete,
        (Some(head @ [b'd', ..]), Some(length)) if !head.ends_with(END_OF_COPY) => Frame::Row(length),
        _ => Frame::Other,
    }
}

fn described(body: &RowDescriptionBody) -> io::Result<Vec<Described>> {
    body.fields()
        .map(|field| {
            Ok(Described { name: field.name().to_owned(), oid: field.type_oid(), modifier: field.type_modifier() })
        })
        .collect()
}

fn malformed(error: io::Error) -> Error {
    Error::protocol(&format!("a message ({error})"))
}

pub fn server_error(body: &ErrorResponseBody) -> Error {
    let field = |wanted: u8| {
        let found = body.fields().find(|field| Ok(field.type_() == wanted)).ok().flatten();
        found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned())
    };
    let state = field(b'C').unwrap_or_default();
    let mut cause = field(b'M').unwrap_or_else(|| "the server reported an error".to_owned());
    if let Some(detail) = field(b'D') {
        cause = format!("{cause}: {}", detail.trim_end_matches('.').replace('\n', " "));
    }
    if let Some((_, rest)) = field(b'W').as_deref().and_then(|context| context.split_once("portal parameter $")) {
        cause =
            format!("{cause}, in parameter ${}", rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default());
    }
    let (kind, help) = match (state.as_str(), state.get(..2).unwrap_or_default()) {
        ("40001" | "40P01", _) => (ErrorKind::Deadlock, "run the job again"),
        ("3D000", _) => (ErrorKind::NotFound, "check the database's name in --connect"),
        ("42501", _) => (ErrorKind::Other, "grant this account the privilege, or use another"),
        ("57P01" | "57P02" | "57P03" | "25P03" | "08000" | "08003" | "08006", _) => {
            (ErrorKind::ConnectionLost, "see the server's log for more, then run the job again")
        }
        ("53300", _) => (ErrorKind::Busy, "lower -m; sqarrow needs one connection more than that"),
        ("55P03", _) => (
            ErrorKind::Busy,
            "another session, such as a TRUNCATE or an ALTER TABLE, holds or awaits a lock; run the job after it",
        ),
        (_, "28") => (ErrorKind::Other, "check --username and the password"),
        ("21000" | "44000" | "54000" | "P0001", _) | (_, "22" | "23") => {
            (ErrorKind::BadData, "correct the SQL, or the data that it meets")
        }
        (_, "42") => (ErrorKind::Other, "check the SQL in --query, --where, --split-by or --boundary-query"),
        _ => (ErrorKind::Failed, "see the server's log for more, then run the job again"),
    };
    Error::new(format!("{cause} (SQLSTATE {state})")).kind(kind).help(field(b'H').unwrap_or_else(|| help.to_owned()))
}

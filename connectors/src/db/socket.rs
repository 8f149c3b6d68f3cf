//! A connection, by TCP or a Unix socket, whose input is taken in few, large reads.

use std::future::Future;
use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use super::tls::{self, Tls};
use super::{Chunk, Dialect, Endpoint};
use crate::cancel::Cancel;
use crate::{Error, ErrorKind, Result};

const SMALL_READ: usize = 64 << 10;
/// Decoding costs memory for each field, however few bytes it has.
const MAX_CHUNK_ROWS: usize = 32 << 10;

/// Room is made for a long message as it comes, and not on the word of its header.
const MAX_READ: usize = 8 << 20;
pub const MAX_ROW_BYTES: usize = 1 << 30;

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub struct Socket {
    stream: Box<dyn Stream>,
    pub input: BytesMut,
    timeout: Option<Duration>,
    pub address: (String, u16),
    pub is_encrypted: bool,
    /// Whether the server may be at work on what was sent.
    pub is_busy: bool,
    /// Used if the socket is dropped while it is busy.
    pub cancel: Option<Cancel>,
    /// It then stays open until that is done, since a pooler cancels only for a client that it still has.
    pub outlives_cancel: bool,
}

/// What lies at the front of some input.
pub enum Frame {
    /// A row of this many bytes, not all of which need have come.
    Row(usize),
    Other,
    Incomplete,
}

impl Socket {
    /// Logs in to the first of the endpoint's hosts that answers.
    pub async fn connect<T, F>(endpoint: &Endpoint, login: impl Fn(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut failure = Error::new("the URL names no host");
        for (host, port) in &endpoint.hosts {
            let attempt = async { login(Self::open(host, *port, endpoint).await?).await };
            let error = match within(endpoint.connect_timeout, attempt).await.flatten() {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            let place = socket_file(host, *port, endpoint.dialect).unwrap_or(format!("{host}:{port}"));
            failure = error.during(format_args!("cannot connect to {} at {place}", endpoint.dialect));
            if failure.kind != ErrorKind::ConnectionLost {
                return Err(failure);
            }
        }
        Err(failure
            .kind(ErrorKind::Unreachable)
            .help("check the scheme, host and port in [[connect]], and that the server is up and reachable"))
    }

    async fn open(host: &str, port: u16, endpoint: &Endpoint) -> Result<Self> {
        let stream: Box<dyn Stream> = match socket_file(host, port, endpoint.dialect) {
            Some(path) => Box::new(UnixStream::connect(path).await.map_err(Error::lost)?),
            None => Box::new(open_tcp(host, port).await.map_err(Error::lost)?),
        };
        Ok(Self {
            stream,
            input: BytesMut::new(),
            timeout: endpoint.socket_timeout,
            address: (host.to_owned(), port),
            is_encrypted: false,
            is_busy: false,
            cancel: None,
            outlives_cancel: false,
        })
    }

    /// Whether it is a Unix socket, on which nobody can listen in.
    pub fn is_local(&self) -> bool {
        self.address.0.starts_with('/')
    }

    pub async fn start_tls(&mut self, settings: &Tls) -> Result<()> {
        // Anyone on the way could have put them there.
        if !self.input.is_empty() {
            return Err(Error::protocol("plain bytes after it agreed to TLS"));
        }
        let plain = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        let (connector, name) = settings.connector(&self.address.0)?;
        self.stream = Box::new(connector.connect(name, plain).await.map_err(broken)?);
        self.is_encrypted = true;
        Ok(())
    }

    /// The same endpoint, with only the host that this socket reached.
    pub fn pinned(&self, endpoint: &Endpoint) -> Endpoint {
        Endpoint { hosts: vec![self.address.clone()], ..endpoint.clone() }
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.is_busy = true;
        within(self.timeout, write(&mut self.stream, bytes)).await?.map_err(|error| self.give_up(error))
    }

    /// Sends what fits without waiting, as a farewell may.
    pub fn send_now(&mut self, bytes: &[u8]) {
        let _ = write(&mut self.stream, bytes).now_or_never();
    }

    /// The server may have restarted, and given this session's id to another.
    fn give_up(&mut self, error: io::Error) -> Error {
        self.cancel = None;
        broken(error)
    }

    /// Waits until `bytes` of input are at hand.
    pub async fn fill(&mut self, bytes: usize) -> Result<()> {
        while self.input.len() < bytes {
            self.read((bytes - self.input.len()).max(8 << 10)).await?;
        }
        Ok(())
    }

    pub async fn take(&mut self, bytes: usize) -> Result<Bytes> {
        self.fill(bytes).await?;
        Ok(self.input.split_to(bytes).freeze())
    }

    /// Takes about `bytes` of rows, still framed. `None` means that something else is next.
    pub async fn take_rows(&mut self, bytes: usize, frame: impl Fn(&[u8]) -> Frame) -> Result<Option<Chunk>> {
        let (mut end, mut rows) = (0, 0);
        let mut last_read = usize::MAX;
        while end < bytes && rows < MAX_CHUNK_ROWS {
            let rest = &self.input[end..];
            let missing = match frame(rest) {
                Frame::Row(len) if len <= rest.len() => {
                    end += len;
                    rows += 1;
                    continue;
                }
                Frame::Other => break,
                Frame::Row(len) if len > MAX_ROW_BYTES => return Err(too_large()),
                Frame::Row(len) => len - rest.len(),
                Frame::Incomplete => 1,
            };
            // Servers send a few kilobytes at a time. Letting them pile up spares both sides a wake-up for each.
            if last_read < SMALL_READ && rows > 0 && missing < SMALL_READ {
                tokio::time::sleep(Duration::from_micros(200)).await;
            }
            last_read = self.read(missing.max(bytes.saturating_sub(self.input.len()))).await?;
        }
        Ok((rows > 0).then(|| Chunk { data: self.input.split_to(end).freeze(), rows }))
    }

    async fn read(&mut self, room: usize) -> Result<usize> {
        let room = room.min(MAX_READ);
        if self.input.capacity() - self.input.len() < room {
            // The slack lets a chunk's last row end without another move.
            self.input.reserve(room + (16 << 10));
        }
        match within(self.timeout, self.stream.read_buf(&mut self.input)).await? {
            Ok(0) => Err(self.give_up(io::ErrorKind::UnexpectedEof.into())),
            read => read.map_err(|error| self.give_up(error)),
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(cancel) = self.cancel.take().filter(|_| self.is_busy) {
            let stream = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
            cancel.start(self.outlives_cancel.then_some(stream));
        }
    }
}

/// The file of a Unix socket, if the host is a path.
fn socket_file(host: &str, port: u16, dialect: Dialect) -> Option<String> {
    let is_directory = dialect.capabilities().follows_libpq && !host.contains("/.s.PGSQL.");
    host.starts_with('/').then(|| if is_directory { format!("{host}/.s.PGSQL.{port}") } else { host.to_owned() })
}

async fn open_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    // Finds a peer that vanished, and keeps firewalls from dropping the idle planning connection.
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
    SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
    Ok(stream)
}

async fn write(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

pub fn too_large() -> Error {
    Error::new("a row is larger than 1 GiB, which is the limit")
        .kind(ErrorKind::BadData)
        .help("leave it out with [[where]], or its largest column with [[columns]]")
}

pub async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T> {
    let Some(limit) = limit else { return Ok(work.await) };
    tokio::time::timeout(limit, work).await.map_err(|_| {
        Error::new(format!("timed out after {limit:?} with no answer from the server"))
            .kind(ErrorKind::ConnectionLost)
            .help("check the server and the network, or raise socketTimeout in the URL")
    })
}

fn broken(error: io::Error) -> Error {
    if let Some(refusal) = tls::refusal(&error) {
        return refusal;
    }
    let is_closed = error.kind() == io::ErrorKind::UnexpectedEof;
    Error::lost(if is_closed { io::Error::other("the server closed it") } else { error })
        .during("the connection was lost")
        .help("see the server's log for the reason, then run the job again")
}

//! A relay in front of MinIO that tells requests apart, and so can spoil a chosen one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Neither it nor any later request arrives, or is answered.
    Hold,
    /// It alone waits, until [`Gate::release`].
    Stall,
    /// It is carried out, and the connection closes without the answer.
    LoseAnswer,
    /// It is answered with 403.
    Refuse,
    /// It is answered with 503.
    SlowDown,
}

pub struct Gate {
    port: u16,
    state: Arc<State>,
}

/// Is given the first line of each request that changes something.
type Chooser = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

struct State {
    /// Locked while a request is at the server, so that none is under way once one is held.
    chooser: Mutex<Chooser>,
    writes: Mutex<Vec<String>>,
    /// How many more reads of a data file are let through.
    reads_left: AtomicI64,
    has_struck: AtomicBool,
    is_holding: AtomicBool,
    is_released: AtomicBool,
    is_closed: AtomicBool,
}

impl Gate {
    pub fn new(chooser: impl FnMut(&str) -> Option<Fault> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            chooser: Mutex::new(Box::new(chooser)),
            writes: Mutex::default(),
            reads_left: i64::MAX.into(),
            has_struck: false.into(),
            is_holding: false.into(),
            is_released: false.into(),
            is_closed: false.into(),
        });
        let gate = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_closed.load(SeqCst)) {
                let state = state.clone();
                thread::spawn(move || state.carry(&client));
            }
        });
        gate
    }

    /// Spoils one write: that which comes `later` writes after the first whose request line has `text`.
    pub fn striking(fault: Fault, text: &'static str, later: usize) -> Self {
        let mut seen = 0;
        Self::new(move |line| {
            seen += usize::from(seen > 0 || line.contains(text));
            (seen == later + 1).then_some(fault)
        })
    }

    /// Refuses each read of a data file after the first few.
    pub fn refusing_reads_after(reads: i64) -> Self {
        let gate = Self::new(|_| None);
        gate.state.reads_left.store(reads, SeqCst);
        gate
    }

    pub fn before(&self, command: Command) -> Command {
        command.env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", self.port))
    }

    /// Kills the command at the held request. Returns false if it succeeded without coming to one.
    pub fn kills(&self, command: Command) -> bool {
        let mut running = self.before(command).start();
        wait_until("a request is held", || self.has_struck() || running.has_ended());
        if !self.has_struck() {
            running.wait().assert_succeeded();
        }
        self.has_struck()
    }

    pub fn release(&self) {
        self.state.is_released.store(true, SeqCst);
    }

    pub fn has_struck(&self) -> bool {
        self.state.has_struck.load(SeqCst)
    }

    /// The first lines of the writes so far.
    pub fn writes(&self) -> Vec<String> {
        self.state.writes.lock().unwrap().clone()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl State {
    /// One request to a connection.
    fn carry(&self, mut client: &TcpStream) -> io::Result<()> {
        let (line, request) = read_request(client)?;
        let mut chooser = self.chooser.lock().unwrap();
        let fault = if self.is_holding.load(SeqCst) {
            Some(Fault::Hold)
        } else if line.starts_with("GET") && line.contains("/part-") {
            (self.reads_left.fetch_sub(1, SeqCst) <= 0).then_some(Fault::Refuse)
        } else if line.starts_with("GET") || line.starts_with("HEAD") {
            None
        } else {
            self.writes.lock().unwrap().push(line.clone());
            chooser(&line).inspect(|fault| println!("{fault:?}: {line}"))
        };
        self.has_struck.fetch_or(fault.is_some(), SeqCst);
        let answer = match fault {
            None => forward(&request)?,
            Some(Fault::LoseAnswer) => return forward(&request).map(drop),
            Some(Fault::Refuse) => error("403 Forbidden", "AccessDenied"),
            Some(Fault::SlowDown) => error("503 Service Unavailable", "SlowDown"),
            Some(Fault::Stall) => {
                drop(chooser);
                wait_until("the gate opens", || self.is_released.load(SeqCst) || self.is_closed.load(SeqCst));
                return if self.is_released.load(SeqCst) { client.write_all(&forward(&request)?) } else { Ok(()) };
            }
            Some(Fault::Hold) => {
                self.is_holding.store(true, SeqCst);
                drop(chooser);
                return io::copy(&mut client, &mut io::sink()).map(drop);
            }
        };
        drop(chooser);
        client.write_all(&answer)
    }
}

/// Its first line, and all of it with a header added that has the server close the connection.
fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let mut client = BufReader::new(client);
    let lines = (&mut client).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = lines.collect::<io::Result<Vec<_>>>()?;
    let line = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.clone();
    let length = head.iter().find_map(|header| header.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut request = format!("{}\r\nConnection: close\r\n\r\n", head.join("\r\n")).into_bytes();
    let body = request.len();
    request.resize(body + length.unwrap_or(0), 0);
    client.read_exact(&mut request[body..])?;
    Ok((line, request))
}

fn forward(request: &[u8]) -> io::Result<Vec<u8>> {
    let (mut server, mut answer) = (TcpStream::connect(&setting("TEST_S3_URL")["http://".len()..])?, Vec::new());
    server.write_all(request)?;
    server.read_to_end(&mut answer)?;
    Ok(answer)
}

fn error(status: &str, code: &str) -> Vec<u8> {
    let body = format!(r#"<?xml version="1.0"?><Error><Code>{code}</Code><Message>Not this time.</Message></Error>"#);
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len()).into_bytes()
}

//! A TCP relay in front of a test server. It holds a run at a known point, so that no test has to race against it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use super::{Command, Login, Running, wait_until};

/// More than any planning needs, and a small part of a table of [`MANY`](super::MANY) rows.
const MIDWAY: u64 = 256 * 1024;

pub struct Relay {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// How many bytes each connection may get from the server before it stalls.
    allowance: AtomicU64,
    delay_millis: AtomicU64,
    stalled: AtomicU64,
    received: AtomicU64,
    is_cutting: AtomicBool,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn to(login: &Login) -> Self {
        Self::to_address(format!("{}:{}", login.host, login.port))
    }

    pub fn to_address(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { allowance: u64::MAX.into(), ..State::default() });
        let relay = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_closed.load(SeqCst)) {
                thread::sleep(Duration::from_millis(state.delay_millis.load(SeqCst)));
                let (server, state) = (TcpStream::connect(&server).unwrap(), state.clone());
                thread::spawn(move || state.carry(&client, &server));
            }
        });
        relay
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Lets connections in one by one, so that the database changes between them.
    pub fn stagger_connections(&self) {
        self.state.delay_millis.store(100, SeqCst);
    }

    /// Starts a command, and returns once this many of its connections are stalled in the middle of their rows.
    pub fn hold_midway(&self, command: Command, connections: u64) -> Running {
        self.state.allowance.store(MIDWAY, SeqCst);
        let mut running = command.start();
        wait_until("the readers are midway", || {
            assert!(!running.has_ended(), "it ended before it could be held:\n{}", running.output("stderr"));
            self.stalled() >= connections
        });
        running
    }

    /// Passes nothing more from the server.
    pub fn hold(&self) {
        self.state.allowance.store(0, SeqCst);
    }

    pub fn release(&self) {
        self.state.allowance.store(u64::MAX, SeqCst);
    }

    /// Closes the stalled connections, and lets all others run.
    pub fn cut(&self) {
        self.state.is_cutting.store(true, SeqCst);
        wait_until("the connections are cut", || self.stalled() == 0);
        self.release();
    }

    pub fn stalled(&self) -> u64 {
        self.state.stalled.load(SeqCst)
    }

    /// Bytes passed from the server, over all connections.
    pub fn received(&self) -> u64 {
        self.state.received.load(SeqCst)
    }

    pub fn has_passed_many_rows(&self) -> bool {
        self.received() > MIDWAY
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        self.release();
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl State {
    fn carry(&self, client: &TcpStream, server: &TcpStream) {
        let mut passed = 0;
        thread::scope(|scope| {
            scope.spawn(|| pump(client, server, |_| true));
            pump(server, client, |bytes| {
                passed += bytes;
                self.admit(bytes, passed)
            });
        });
    }

    fn admit(&self, bytes: u64, total: u64) -> bool {
        let is_over = || total > self.allowance.load(SeqCst);
        if is_over() {
            self.stalled.fetch_add(1, SeqCst);
            while is_over() && !self.is_cutting.load(SeqCst) {
                thread::sleep(Duration::from_millis(5));
            }
            let is_cut = is_over();
            self.stalled.fetch_sub(1, SeqCst);
            if is_cut {
                return false;
            }
        }
        self.received.fetch_add(bytes, SeqCst);
        true
    }
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, mut admit: impl FnMut(u64) -> bool) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !admit(length as u64) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = from.shutdown(Shutdown::Both);
    let _ = to.shutdown(Shutdown::Both);
}

/// A port that refuses connections. It is the near end of a connection, so no other program can come to listen there.
pub struct UnusedPort {
    near_end: TcpStream,
    _far_end: TcpListener,
}

impl UnusedPort {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { near_end: TcpStream::connect(listener.local_addr().unwrap()).unwrap(), _far_end: listener }
    }

    pub fn number(&self) -> u16 {
        self.near_end.local_addr().unwrap().port()
    }
}

//! A proxy in front of test servers that counts what passes, and brings about one fault at a chosen count.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use super::{Login, MariaDb, MySql, Postgres, Running, wait_until};

/// Whether a packet counts. The second argument is true if it comes from the client.
pub type Counts = fn(&[u8], bool) -> bool;

pub fn any_packet(_: &[u8], _: bool) -> bool {
    true
}

pub fn any_request(_: &[u8], is_request: bool) -> bool {
    is_request
}

/// A request for the rows of a split, which is the only one in an import that has an Execute message.
pub fn reads(packet: &[u8], is_request: bool) -> bool {
    is_request && has(packet, "E\0\0\0\x15sqarrow_rows\0\0\0\0\0")
}

pub fn commits(packet: &[u8], is_request: bool) -> bool {
    is_request && packet.split(|byte| !byte.is_ascii_alphabetic()).any(|word| word == b"COMMIT")
}

pub fn has(packet: &[u8], text: &str) -> bool {
    packet.windows(text.len()).any(|window| window == text.as_bytes())
}

/// What becomes of the packet that trips the wire.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It is lost, and its connection is closed.
    Cut,
    /// It arrives, and its connection is closed in place of the answer.
    LoseAnswer,
    /// It is lost, and so is all that follows on its connection, which stays open.
    Stall,
    /// It arrives, and then its connection stalls.
    StallAnswer,
    /// It waits for [`Tripwire::release`].
    Hold,
}

#[derive(Default)]
pub struct Tripwire(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    trap: Option<(Counts, usize, Effect)>,
    /// Whether each later packet that counts meets the same fate.
    repeats: bool,
    counted: usize,
    trips: usize,
    releases: usize,
    is_closed: bool,
    open: usize,
    ports: Vec<u16>,
}

impl Tripwire {
    pub fn new() -> Self {
        Self::default()
    }

    /// The same database through this wire, and in the clear, so that its packets can be told apart.
    pub fn before(&self, db: &Login) -> Login {
        let plain = match db.engine {
            Postgres => "sslmode=disable",
            MariaDb | MySql => "useSSL=false",
            _ => return db.clone(),
        };
        let parameters = format!("{plain}&{}", db.parameters).trim_end_matches('&').to_owned();
        Login { port: self.listen(format!("{}:{}", db.host, db.port)), parameters, ..db.clone() }
    }

    /// The same `host:port` or `scheme://host:port` through this wire.
    pub fn before_url(&self, url: &str) -> String {
        let (scheme, server) = url.split_at(url.find("://").map_or(0, |end| end + 3));
        format!("{scheme}127.0.0.1:{}", self.listen(server.to_owned()))
    }

    fn listen(&self, server: String) -> u16 {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.0.clone());
        let port = listener.local_addr().unwrap().port();
        shared.state().ports.push(port);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state().is_closed) {
                // If the server is down, so is the client's connection.
                let Ok(server) = TcpStream::connect(&server) else { continue };
                let shared = shared.clone();
                shared.state().open += 1;
                thread::spawn(move || {
                    shared.carry(&client, &server);
                    shared.state().open -= 1;
                });
            }
        });
        port
    }

    /// Counts anew, over all connections, and trips at the `nth` packet, from 1.
    pub fn arm(&self, counts: Counts, nth: usize, effect: Effect) {
        let mut state = self.0.state();
        state.trap = Some((counts, nth, effect));
        (state.counted, state.trips, state.repeats) = (0, 0, false);
    }

    /// Trips at the `nth` packet and at each later one.
    pub fn arm_from(&self, counts: Counts, nth: usize, effect: Effect) {
        self.arm(counts, nth, effect);
        self.0.state().repeats = true;
    }

    /// Lets the held packets go on, and trips no more.
    pub fn release(&self) {
        self.0.state().trap = None;
        self.pass_on();
    }

    /// Lets the held packets go on, and stays armed.
    pub fn pass_on(&self) {
        self.0.state().releases += 1;
        self.0.released.notify_all();
    }

    pub fn counted(&self) -> usize {
        self.0.state().counted
    }

    pub fn trips(&self) -> usize {
        self.0.state().trips
    }

    /// Waits for the wire to trip, or for the run to end first.
    pub fn catches(&self, running: &mut Running) -> bool {
        wait_until("the wire trips", || self.trips() > 0 || running.has_ended());
        self.trips() > 0
    }

    #[track_caller]
    pub fn must_catch(&self, running: &mut Running) {
        assert!(self.catches(running), "it ended before the fault:\n{}", running.output("stderr"));
    }

    /// Waits until the servers have closed each connection, and so are done with all that they were sent.
    pub fn wait_until_quiet(&self) {
        wait_until("the server has closed its connections", || self.0.state().open == 0);
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        self.release();
        self.0.state().is_closed = true;
        let ports = std::mem::take(&mut self.0.state().ports);
        // Wakes the listeners, so that they see the flag.
        ports.into_iter().for_each(|port| drop(TcpStream::connect(("127.0.0.1", port))));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Returns once the packet may go on.
    fn effect_on(&self, packet: &[u8], is_request: bool) -> Option<Effect> {
        let mut state = self.state();
        let (_, nth, effect) = state.trap.filter(|(counts, ..)| counts(packet, is_request))?;
        state.counted += 1;
        let trips = state.counted == nth || (state.repeats && state.counted > nth);
        state.trips += usize::from(trips);
        if trips && effect == Effect::Hold {
            let releases = state.releases;
            drop(self.released.wait_while(state, |state| state.releases == releases));
            return None;
        }
        trips.then_some(effect)
    }

    fn carry(&self, client: &TcpStream, server: &TcpStream) {
        let (is_silent, loses_answer) = (AtomicBool::new(false), AtomicBool::new(false));
        let pump = |mut from: &TcpStream, mut to: &TcpStream, is_request: bool| {
            let (_, mut buffer) = (to.set_nodelay(true), vec![0; 16 * 1024]);
            // The server is read to its end, even once the client has gone.
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if !is_request && loses_answer.load(SeqCst) {
                    let _ = client.shutdown(Shutdown::Both);
                }
                if is_silent.load(SeqCst) {
                    // A request may take several packets, and its answer comes only after the last.
                    if is_request && loses_answer.load(SeqCst) {
                        let _ = to.write_all(&buffer[..length]);
                    }
                    continue;
                }
                let effect = self.effect_on(&buffer[..length], is_request);
                is_silent.fetch_or(effect.is_some(), SeqCst);
                match effect {
                    Some(Effect::Cut) => drop(client.shutdown(Shutdown::Both)),
                    Some(Effect::LoseAnswer) => loses_answer.store(true, SeqCst),
                    _ => {}
                }
                if !matches!(effect, Some(Effect::Cut | Effect::Stall)) {
                    let _ = to.write_all(&buffer[..length]);
                }
            }
            let _ = to.shutdown(if is_request { Shutdown::Write } else { Shutdown::Both });
        };
        thread::scope(|scope| {
            scope.spawn(|| pump(client, server, true));
            pump(server, client, false);
        });
    }
}

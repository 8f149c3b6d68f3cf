//! Calls to a Thrift service. They block, and tell tokio so.

mod transport;
mod value;

use std::time::Duration;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TCompactInputProtocol, TCompactOutputProtocol, TInputProtocol,
    TMessageIdentifier, TMessageType, TOutputProtocol,
};
use tokio::task::block_in_place;

pub use value::{Struct, Value};

use crate::security::Login;
use crate::{Error, ErrorKind, Result};
use transport::Transport;

/// A server that speaks otherwise may just wait for more.
const GREETING_LIMIT: Duration = Duration::from_secs(20);
/// Hive's own clients wait as long.
const CALL_LIMIT: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Wire {
    pub framed: bool,
    pub compact: bool,
    pub sasl: bool,
}

#[derive(Clone)]
pub struct Service {
    pub host: String,
    pub port: u16,
    /// Tried in order. The one that works moves to the front.
    pub wires: Vec<Wire>,
    pub login: Login,
}

pub struct Client {
    transport: Transport,
    wire: Wire,
}

impl Service {
    /// `HOST`, `HOST:PORT`, or either after `thrift://`.
    pub fn at(address: &str, usual_port: u16, wires: Vec<Wire>, login: Login) -> Result<Self> {
        let place = address.trim().split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("thrift"));
        let place = place.map_or(address.trim(), |(_, place)| place).trim_end_matches('/');
        let (host, port) = place
            .rsplit_once(':')
            .filter(|_| !place.ends_with(']'))
            .map_or((place, Some(usual_port)), |(host, port)| (host, port.parse().ok()));
        match port.filter(|_| !host.is_empty() && !host.contains(['/', '@'])) {
            Some(port) => Ok(Self { host: host.trim_matches(['[', ']']).to_owned(), port, wires, login }),
            None => Err(Error::new(format!("`{}` is not the address of a Thrift server", crate::redact(address)))
                .help("write thrift://HOST:PORT")),
        }
    }

    /// Finds the wire on which the server answers `greet`, and logs in if it asks for that.
    pub fn connect(&mut self, greet: impl Fn(&mut Client) -> Result<()>) -> Result<Client> {
        let (mut wires, mut first_failure) = (self.wires.clone(), None);
        while !wires.is_empty() {
            let wire = wires.remove(0);
            let mut client = block_in_place(|| self.open(wire))?;
            match greet(&mut client) {
                Err(_) if !wire.sasl && client.transport.was_asked_to_log_in() => {
                    wires = vec![Wire { sasl: true, framed: false, ..wire }]
                }
                Err(error) if error.kind == ErrorKind::ConnectionLost => first_failure = first_failure.or(Some(error)),
                outcome => {
                    self.wires = vec![wire];
                    return outcome.and_then(|()| client.transport.set_timeout(CALL_LIMIT)).map(|()| client);
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| Error::lost("there is no way to reach it")))
    }

    fn open(&self, wire: Wire) -> Result<Client> {
        let mut transport = Transport::connect(&self.host, self.port, wire.framed)?;
        transport.set_timeout(GREETING_LIMIT)?;
        if wire.sasl {
            transport.log_in(self.login.mechanism(&self.host)?)?;
        }
        Ok(Client { transport, wire })
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Client {
    pub fn has_logged_in(&self) -> bool {
        self.wire.sasl
    }

    /// The reply may be one of the method's own exceptions. A method that the server lacks is `NotFound`.
    pub fn call(&mut self, method: &str, arguments: &Struct) -> Result<Struct> {
        log::debug!("Thrift: {method}");
        block_in_place(|| {
            let mut message = Vec::new();
            let written = match self.wire.compact {
                true => write_call(&mut TCompactOutputProtocol::new(&mut message), method, arguments),
                false => write_call(&mut TBinaryOutputProtocol::new(&mut message, true), method, arguments),
            };
            written.map_err(failure)?;
            self.transport.send(&message)?;
            let reply = match self.wire.compact {
                true => read_reply(&mut TCompactInputProtocol::new(&mut self.transport)),
                false => read_reply(&mut TBinaryInputProtocol::new(&mut self.transport, true)),
            };
            reply.map_err(failure)
        })
    }
}

fn write_call(out: &mut dyn TOutputProtocol, method: &str, arguments: &Struct) -> thrift::Result<()> {
    out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
    arguments.write(out)?;
    out.write_message_end()
}

fn read_reply(input: &mut dyn TInputProtocol) -> thrift::Result<Struct> {
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Err(thrift::Error::read_application_error_from_in_protocol(input)?.into());
    }
    let reply = Struct::read(input, 0)?;
    input.read_message_end().map(|()| reply)
}

/// The [`Error::code`] of a call that the server does not have.
pub const UNKNOWN_METHOD: i32 = thrift::ApplicationErrorKind::UnknownMethod as i32;

fn failure(error: thrift::Error) -> Error {
    match error {
        thrift::Error::Application(error) if error.kind == thrift::ApplicationErrorKind::UnknownMethod => {
            Error { code: Some(UNKNOWN_METHOD), ..Error::new(error.message).kind(ErrorKind::NotFound) }
        }
        thrift::Error::Application(error) => Error::new(error.message).help("see the server's log"),
        thrift::Error::Transport(error) => Error::lost(format_args!("the connection was lost: {}", error.message)),
        thrift::Error::Protocol(error) => {
            Error::lost(format_args!("the answer is not in Thrift's protocol: {}", error.message))
        }
        other => Error::lost(other),
    }
}

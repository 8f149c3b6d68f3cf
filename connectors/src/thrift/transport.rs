//! The bytes under Thrift's calls: bare, in frames, or in SASL's frames after a login.

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::security::{Mechanism, Protection};
use crate::{Error, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 256 << 20;
/// Java's SASL takes 64 KiB at a time.
const SASL_PIECE_BYTES: usize = 60_000;

const START: u8 = 1;
const OK: u8 = 2;
const BAD: u8 = 3;
const ERROR: u8 = 4;
const COMPLETE: u8 = 5;

pub struct Transport {
    stream: BufReader<TcpStream>,
    is_framed: bool,
    protection: Option<Box<dyn Protection>>,
    frame: Cursor<Vec<u8>>,
    first_byte: Option<u8>,
}

impl Transport {
    pub fn connect(host: &str, port: u16, is_framed: bool) -> Result<Self> {
        let mut stream = Err(io::Error::other("the name has no address"));
        for address in (host, port).to_socket_addrs().map_err(Error::lost)? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_LIMIT));
        }
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream)).map_err(Error::lost)?;
        let stream = BufReader::with_capacity(64 << 10, stream);
        Ok(Self { stream, is_framed, protection: None, frame: Cursor::default(), first_byte: None })
    }

    pub fn set_timeout(&self, limit: Duration) -> Result<()> {
        let stream = self.stream.get_ref();
        stream.set_read_timeout(Some(limit)).and_then(|()| stream.set_write_timeout(Some(limit))).map_err(Error::lost)
    }

    /// Whether the server answered a call as one that expected SASL.
    pub fn was_asked_to_log_in(&self) -> bool {
        matches!(self.first_byte, Some(BAD | ERROR))
    }

    pub fn log_in(&mut self, mut mechanism: Box<dyn Mechanism>) -> Result<()> {
        self.send_step(START, mechanism.name().as_bytes())?;
        let (mut challenge, mut status) = (Vec::new(), OK);
        while !mechanism.is_complete() {
            let response = mechanism.respond(&challenge)?;
            if status == COMPLETE {
                break;
            }
            self.send_step(if mechanism.is_complete() { COMPLETE } else { OK }, &response)?;
            let mut head = [0];
            self.stream.read_exact(&mut head).map_err(Error::lost)?;
            if !(OK..=COMPLETE).contains(&head[0]) {
                return Err(Error::protocol("an answer to a SASL login"));
            }
            (status, challenge) = (head[0], self.read_frame().map_err(Error::lost)?);
            if matches!(status, BAD | ERROR) {
                let reason = String::from_utf8_lossy(&challenge);
                return Err(Error::new(format!("the server refused the {} login: {reason}", mechanism.name()))
                    .help(mechanism.remedy()));
            }
        }
        if !mechanism.is_complete() || status != COMPLETE {
            return Err(Error::protocol("an unfinished SASL login"));
        }
        (self.is_framed, self.protection) = (true, mechanism.into_protection());
        Ok(())
    }

    fn send_step(&mut self, status: u8, payload: &[u8]) -> Result<()> {
        self.stream.get_mut().write_all(&[&[status][..], &framed(payload)].concat()).map_err(Error::lost)
    }

    pub fn send(&mut self, message: &[u8]) -> Result<()> {
        let stream = self.stream.get_mut();
        match &mut self.protection {
            Some(protection) => message
                .chunks(SASL_PIECE_BYTES)
                .try_for_each(|piece| stream.write_all(&framed(&protection.wrap(piece)?)).map_err(Error::lost)),
            None if self.is_framed => stream.write_all(&framed(message)).map_err(Error::lost),
            None => stream.write_all(message).map_err(Error::lost),
        }
    }

    fn read_frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let (length, mut frame) = (u32::from_be_bytes(length) as usize, Vec::new());
        if length > MAX_FRAME_BYTES || self.stream.by_ref().take(length as u64).read_to_end(&mut frame)? < length {
            return Err(io::Error::other("a frame is cut short, or longer than 256 MiB"));
        }
        Ok(frame)
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_framed {
            let bytes = self.stream.read(buffer)?;
            self.first_byte = self.first_byte.or(buffer[..bytes].first().copied());
            return Ok(bytes);
        }
        while !buffer.is_empty() && self.frame.position() == self.frame.get_ref().len() as u64 {
            let frame = self.read_frame()?;
            self.frame = Cursor::new(match &mut self.protection {
                Some(protection) => protection.unwrap(&frame).map_err(io::Error::other)?,
                None => frame,
            });
        }
        self.frame.read(buffer)
    }
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}

//! What the submitting process and a worker say to each other: a line of JSON each time.

use std::collections::HashMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqarrow_connectors::channel::Channel;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use crate::Result;
use crate::error::Sent;

/// The second number rises whenever a message changes.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+3");

/// A worker's standard input.
#[derive(Deserialize)]
pub struct Invitation {
    pub host: String,
    pub port: u16,
    pub key: String,
    pub task: usize,
}

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    Settings {
        hadoop: HashMap<String, String>,
        is_verbose: bool,
    },
    /// An order, which the parts that follow belong to.
    Order(Value),
    Part(Value),
    Cancel,
    End,
}

#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    Hello {
        task: usize,
    },
    /// Of the part at hand. It also shows that the worker is alive.
    Counts(Counts),
    Log {
        level: String,
        message: String,
    },
    Done(Result<Value, Sent>),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub rows: u64,
    pub bytes: u64,
    pub retries: u64,
}

pub struct Link(Lines<BufReader<Channel>>);

impl Link {
    pub fn new(channel: Channel) -> Self {
        Self(BufReader::new(channel).lines())
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line).await?;
        self.0.get_mut().flush().await
    }

    /// Nothing is lost if the future is dropped.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_str(&self.0.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?)?)
    }
}

//! Standard output, which never looks complete before it is.
//!
//! The last bytes are always held back until the commit, so what has been written ends inside a record, a block or a
//! message. A run that fails adds a line that no reader of text accepts.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use sqarrow_connectors::store::FileWriter;

use crate::runtime::mutex::Locked;
use crate::{Codec, Error, Format, Output, Result};

/// Its quote is never closed.
const LAST_LINE: &str = "\n\"sqarrow failed, and these rows are incomplete\n";
/// The closing brace and the line end of JSON. Any block or message is broken without as many.
const HELD_BYTES: usize = 2;

#[derive(Clone)]
pub struct StandardOutput {
    /// It is text that no codec wraps.
    is_plain: bool,
    /// What divides its fields. A record is cut before the last, since a part of a field looks like a whole one.
    separator: Option<u8>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    held: Vec<u8>,
    has_written: bool,
    is_complete: bool,
}

impl StandardOutput {
    pub fn new(output: &Output) -> Result<Self> {
        let format = output.format.capabilities();
        let is_plain = format.is_text && output.codec.unwrap_or(format.default_codec) == Codec::None;
        if !is_plain && io::stdout().is_terminal() {
            let cause = "standard output is a terminal, and these bytes are not text";
            return Err(Error::new(cause, "redirect it, or use [[format]] csv or jsonl with no codec"));
        }
        let separator = match &output.format {
            Format::Text(layout) if is_plain => u8::try_from(layout.field_terminator).ok().filter(u8::is_ascii),
            _ => None,
        };
        Ok(Self { is_plain, separator, state: Arc::default() })
    }

    pub async fn complete(&self) -> Result<()> {
        let held = std::mem::take(&mut self.state.locked().held);
        self.state.locked().has_written = true;
        send(held).await.map_err(|error| Error::from(error).during("cannot write to standard output"))?;
        self.state.locked().is_complete = true;
        Ok(())
    }

    /// Drops what is held, if that is all. Returns whether another try can then start afresh.
    pub fn take_back(&self) -> bool {
        let mut state = self.state.locked();
        if !state.has_written {
            state.held.clear();
        }
        !state.has_written
    }

    /// Ends the output of a run that has failed. Even no bytes at all could pass for no rows.
    pub async fn break_off(&self) {
        let State { held, has_written, is_complete } = std::mem::take(&mut *self.state.locked());
        if !is_complete && (self.is_plain || !has_written) && !io::stdout().is_terminal() {
            let is_in_quotes = held.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
            let line = format!("{}{LAST_LINE}", if is_in_quotes { "\"" } else { "" });
            // The reader may have stopped, or gone.
            let _ = tokio::time::timeout(Duration::from_secs(1), send(line.into())).await;
        }
    }
}

#[async_trait]
impl FileWriter for StandardOutput {
    async fn write(&mut self, bytes: Bytes) -> sqarrow_connectors::Result<()> {
        let ready = {
            let mut state = self.state.locked();
            state.held.extend_from_slice(&bytes);
            let last_field =
                self.separator.and_then(|separator| state.held.iter().rposition(|&byte| byte == separator));
            let cut = last_field.unwrap_or(state.held.len().saturating_sub(HELD_BYTES));
            let held = state.held.split_off(cut);
            state.has_written |= cut > 0;
            std::mem::replace(&mut state.held, held)
        };
        send(ready).await
    }

    async fn close(self: Box<Self>) -> sqarrow_connectors::Result<()> {
        Ok(())
    }
}

async fn send(bytes: Vec<u8>) -> sqarrow_connectors::Result<()> {
    let write = move || io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
    let written = tokio::task::spawn_blocking(write).await.unwrap_or_else(|error| Err(error.into()));
    written.map_err(|error| sqarrow_connectors::Error::of_output(&error))
}

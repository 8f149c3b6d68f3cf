//! Starting a load again by a slower way, which can do what the faster one could not. Nothing is committed before that.

use super::Context;
use crate::Error;
use crate::runtime::mutex::Locked;

/// A slower way to load a table. Each also rules out what those before it do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fallback {
    #[default]
    None,
    /// One connection writes, with no staging table but its own temporary one.
    OneConnection,
    /// Each batch is applied and checked by itself, so that a bad record can be named.
    ByBatch,
    /// So are the constraints that the table defers.
    Immediate,
}

impl Context {
    pub fn fallback(&self) -> Fallback {
        *self.fallback.locked()
    }

    /// The error that has the run start again. It is `cause` itself if this try has gone that way already.
    pub fn fall_back(&self, tried: Fallback, next: Fallback, cause: Error) -> Error {
        if tried >= next {
            return cause;
        }
        let mut own = self.fallback.locked();
        if *own < next {
            *own = next;
            let way = match next {
                Fallback::ByBatch | Fallback::Immediate => {
                    "straight to the target, a batch at a time, to find the record at fault"
                }
                _ => "straight to the target, in order and on one connection",
            };
            log::info!("Starting again, {way}: {cause}.");
        }
        cause.restarting()
    }
}

//! SQL over Arrow batches in flight. This is the only crate that sees DataFusion, which keeps it out of the build
//! of everything else.
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

mod analysis;
mod checked;
mod error;
mod exact;
mod finite;
mod joins;
mod json;
mod marks;
mod memory;
mod mixed;
mod parse;
mod pushdown;
mod query;
mod refuse;
mod tables;
mod text_casts;
mod text_numbers;
mod text_order;
mod window;

pub use error::Error;
pub use json::mark_as_json;
pub use pushdown::Condition;
pub use query::{Query, Settings};
pub use text_casts::NOTATION_MARKER;
pub use text_order::refusal as text_order_refusal;

//! What the [`Engine`](crate::Engine) offers: transfers, and the tools that use a part of the pipeline.

mod codegen;
pub mod cursor;
mod inspect;
pub mod stream;
mod tables;
mod transfers;
pub mod verify;

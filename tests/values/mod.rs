//! Each value arrives exactly, or its loss is asked for and counted.

mod exactness;
mod losses;
mod names;
mod other_writers;
mod types;

//! Other programs' files and real servers' values mean what their owners mean.

mod csv;
mod files;
mod mysql;
mod postgres;
mod values;

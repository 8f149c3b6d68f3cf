//! SQL Server. Its SQL is also used through ODBC, and so needs no feature.

pub mod dialect;
#[cfg(feature = "odbc")]
mod odbc;
#[cfg(feature = "sqlserver")]
mod session;
#[cfg(any(feature = "sqlserver", feature = "odbc"))]
pub mod sql;
#[cfg(feature = "sqlserver")]
mod values;

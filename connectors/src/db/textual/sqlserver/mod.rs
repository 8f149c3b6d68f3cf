//! SQL Server. Its SQL is also used through ODBC, and so needs no feature.

#[cfg(feature = "sqlserver")]
mod session;
#[cfg(any(feature = "sqlserver", feature = "odbc"))]
pub mod sql;
#[cfg(feature = "sqlserver")]
mod values;

#[cfg(feature = "sqlserver")]
pub use session::SqlServer;

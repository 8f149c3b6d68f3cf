//! SQL Server. Its SQL is also used through ODBC, and so needs no feature.

#[cfg(feature = "sqlserver")]
mod session;
#[cfg(any(feature = "sqlserver", feature = "odbc"))]
pub mod sql;
#[cfg(feature = "sqlserver")]
mod values;

#[cfg(feature = "sqlserver")]
pub use session::SqlServer;

/// SQL for a string parameter, which fails if the collation's code page would replace one of its characters.
pub fn within_code_page(collation: &str) -> String {
    let stored = format!("CONVERT(nvarchar(max), CONVERT(varchar(max), ? COLLATE {collation}))");
    let differs = format!("{stored} COLLATE Latin1_General_BIN2 <> ?");
    // An expression can fail only by a conversion, whose error quotes the text.
    let complaint = format!("N'the code page of {collation} lacks one of the characters'");
    format!("CASE WHEN CONVERT(int, CASE WHEN {differs} THEN {complaint} ELSE N'0' END) = 0 THEN ? END")
}

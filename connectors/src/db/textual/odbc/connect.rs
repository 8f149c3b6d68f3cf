//! Connection strings, and what each known product needs to give and take values exactly.

use odbc_api::{Connection, ConnectionOptions, Cursor, Environment, Nullable};

use super::failure::Explain;
use crate::db::dialect::Product;
use crate::db::textual::oracle;
use crate::db::{Dialect, Endpoint, mysql};
use crate::{Error, Result, Secret};

pub fn connect(endpoint: &Endpoint) -> Result<(Connection<'static>, Dialect)> {
    let environment = odbc_api::environment().explain(endpoint.dialect)?;
    let driver = match (endpoint.dialect, endpoint.parameter("odbcdriver")) {
        (Dialect::Odbc(_), _) => String::new(),
        (_, Some(named)) => named.to_owned(),
        (dialect, None) => newest_driver(environment, dialect)?,
    };
    let login_timeout_sec = endpoint.connect_timeout.and_then(|limit| limit.as_secs().try_into().ok());
    let options = ConnectionOptions { login_timeout_sec, ..ConnectionOptions::default() };
    let attributes = connection_string(endpoint, &driver)?;
    let open = |more: &str| {
        environment.connect_with_connection_string(&format!("{attributes}{more}"), options).explain(endpoint.dialect)
    };
    let connection = open("")?;
    let product = connection.database_management_system_name().explain(endpoint.dialect)?.to_lowercase();
    let is = |name| product.contains(name);
    let (dialect, more) = match () {
        // A cursor, and no values changed or sizes guessed. It is sqarrow that rolls back after an error.
        () if is("postgresql") => (
            Dialect::Odbc(Product::Postgres),
            "UseDeclareFetch=1;Fetch=2000;BoolsAsChar=0;LFConversion=0;ByteaAsLongVarBinary=1;TextAsLongVarchar=1;\
             UnknownsAsLongVarchar=1;UnknownSizes=1;NumericAs=-1;UseServerSidePrepare=1;Protocol=7.4-0",
        ),
        // The option counts the rows that an update matches, and not those that it changes.
        () if is("mariadb") || is("mysql") => (Dialect::Odbc(Product::MySql), "OPTION=2;CHARSET=utf8mb4"),
        () if is("oracle") => (Dialect::Oracle, ""),
        () if is("microsoft sql server") => (Dialect::SqlServer, ""),
        () => {
            let quote = connection.identifier_quote_char().explain(endpoint.dialect)?;
            (Dialect::Odbc(Product::Other(quote.unwrap_or('"'))), "")
        }
    };
    crate::db::note_if_unproven(dialect);
    if product.starts_with("db2") {
        check_width_of_lengths(&connection, dialect)?;
    }
    if more.is_empty() {
        return Ok((connection, dialect));
    }
    // A data source's name does not tell the product, so its attributes need a second login.
    drop(connection);
    Ok((open(more)?, dialect))
}

/// Db2's usual library writes lengths of 32 bits where 64 are expected, which turns NULL into a value.
fn check_width_of_lengths(connection: &Connection<'_>, dialect: Dialect) -> Result<()> {
    let mut value = Nullable::new(0_i32);
    if let Some(mut cursor) =
        connection.execute("SELECT CAST(NULL AS INTEGER) FROM SYSIBM.SYSDUMMY1", (), None).explain(dialect)?
        && let Some(mut row) = cursor.next_row().explain(dialect)?
    {
        row.get_data(1, &mut value).explain(dialect)?;
    }
    match value.into_opt() {
        Some(_) => {
            Err(Error::new("this driver has 32-bit lengths, and would change values")
                .help("name libdb2o.so as the driver"))
        }
        None => Ok(()),
    }
}

/// Statements for the start of a session. Instants travel in UTC.
pub fn settings(endpoint: &Endpoint, dialect: Dialect) -> Vec<String> {
    match dialect {
        Dialect::Oracle => vec![oracle::sql::settings(endpoint)],
        Dialect::Odbc(Product::Postgres) => {
            vec!["SET TIME ZONE 'UTC'".to_owned(), "SET extra_float_digits = 3".to_owned()]
        }
        Dialect::Odbc(Product::MySql) => vec![format!("SET time_zone = '+00:00', {}", mysql::SETTINGS)],
        _ => Vec::new(),
    }
}

fn connection_string(endpoint: &Endpoint, driver: &str) -> Result<String> {
    let yes_no = |name, usual| Ok::<_, Error>(if endpoint.flag(name)?.unwrap_or(usual) { "yes" } else { "no" });
    let server = endpoint.hosts.first().map(|(host, port)| format!("tcp:{host},{port}")).unwrap_or_default();
    let mut attributes = match endpoint.dialect {
        Dialect::Oracle => vec![("Driver", driver), ("DBQ", &endpoint.database)],
        Dialect::SqlServer => vec![
            ("Driver", driver),
            ("Server", &server),
            ("Database", &endpoint.database),
            ("Encrypt", yes_no("encrypt", true)?),
            ("TrustServerCertificate", yes_no("trustservercertificate", false)?),
        ],
        _ => endpoint.parameters.iter().map(|(name, value)| (name.as_str(), value.expose())).collect(),
    };
    attributes.retain(|(name, _)| !["tablehints", "identityinsert"].contains(&name.to_ascii_lowercase().as_str()));
    attributes.extend(endpoint.user.as_deref().map(|user| ("UID", user)));
    attributes.extend(endpoint.password.as_ref().map(Secret::expose).map(|password| ("PWD", password)));
    let spell = |(name, value): &(&str, &str)| {
        // Some drivers take braces for a part of the value, so they stand only where they must.
        let needs_braces =
            name.eq_ignore_ascii_case("driver") || value.contains([';', '{', '}']) || value.trim() != *value;
        if needs_braces { format!("{name}={{{}}};", value.replace('}', "}}")) } else { format!("{name}={value};") }
    };
    Ok(attributes.iter().filter(|(_, value)| !value.is_empty()).map(spell).collect())
}

fn newest_driver(environment: &Environment, dialect: Dialect) -> Result<String> {
    let wanted = dialect.to_string().to_lowercase();
    let version =
        |name: &String| name.split(|c: char| !c.is_ascii_digit()).find_map(|number| number.parse::<u32>().ok());
    let names = environment.drivers().explain(dialect)?.into_iter().map(|driver| driver.description);
    names.filter(|name| name.to_lowercase().contains(&wanted)).max_by_key(version).ok_or_else(|| {
        Error::new(format!("an export needs an ODBC driver for {dialect}, and none is installed"))
            .help("install the vendor's, and add it to odbcinst.ini; the parameter odbcDriver gives it by another name")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keywords of Oracle's "Using the Oracle ODBC Driver", and of Microsoft's "DSN and connection string keywords".
    #[test]
    fn jdbc_urls_become_connection_strings_in_which_a_password_stays_text() {
        let spelled = |url| connection_string(&Endpoint::parse(url).unwrap(), "D 18").unwrap();
        assert_eq!(spelled("jdbc:oracle:thin:hr/a;b}@//db/shop"), "Driver={D 18};DBQ=//db/shop;UID=hr;PWD={a;b}}};");
        assert_eq!(
            spelled("jdbc:sqlserver://db;databaseName=shop;user=etl;trustServerCertificate=true"),
            "Driver={D 18};Server=tcp:db,1433;Database=shop;Encrypt=yes;TrustServerCertificate=yes;UID=etl;"
        );
    }
}

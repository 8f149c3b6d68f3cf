//! Connection strings, and finding out which product is behind a driver.

use odbc_api::{Connection, ConnectionOptions, Cursor, Environment, Nullable};

use super::failure::Explain;
use crate::db::{Access, Dialect, Endpoint};
use crate::odbc::ODBC;
use crate::{Error, Result, Secret};

pub fn connect(endpoint: &Endpoint) -> Result<(Connection<'static>, Dialect)> {
    let environment = odbc_api::environment().explain(endpoint.dialect)?;
    let driver = match (endpoint.dialect, endpoint.parameter("odbcdriver")) {
        (dialect, _) if dialect.capabilities().access == Access::Odbc => String::new(),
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
    let dialect = match endpoint.known_dialects.iter().find(|dialect| dialect.odbc().has_name(&product)) {
        Some(&known) => known,
        None => {
            let quote = connection.identifier_quote_char().explain(endpoint.dialect)?;
            ODBC.with_quote(quote)
        }
    };
    let more = dialect.odbc().quirks().attributes;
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

fn connection_string(endpoint: &Endpoint, driver: &str) -> Result<String> {
    let address = endpoint.dialect.odbc().address(endpoint)?;
    let mut attributes = vec![("Driver", driver)];
    attributes.extend(address.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    attributes.retain(|(name, _)| !["tablehints", "identityinsert"].contains(&name.to_ascii_lowercase().as_str()));
    attributes.extend(endpoint.user.as_deref().map(|user| ("UID", user)));
    attributes.extend(endpoint.password.as_ref().map(Secret::expose).map(|password| ("PWD", password)));
    let attribute = |(name, value): &(&str, &str)| {
        // Some drivers take braces for a part of the value, so they stand only where they must.
        let needs_braces =
            name.eq_ignore_ascii_case("driver") || value.contains([';', '{', '}']) || value.trim() != *value;
        if needs_braces { format!("{name}={{{}}};", value.replace('}', "}}")) } else { format!("{name}={value};") }
    };
    Ok(attributes.iter().filter(|(_, value)| !value.is_empty()).map(attribute).collect())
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
        let formatted = |url| connection_string(&Endpoint::parse(url).unwrap(), "D 18").unwrap();
        assert_eq!(formatted("jdbc:oracle:thin:hr/a;b}@//db/shop"), "Driver={D 18};DBQ=//db/shop;UID=hr;PWD={a;b}}};");
        assert_eq!(
            formatted("jdbc:sqlserver://db;databaseName=shop;user=etl;trustServerCertificate=true"),
            "Driver={D 18};Server=tcp:db,1433;Database=shop;Encrypt=yes;TrustServerCertificate=yes;UID=etl;"
        );
    }
}

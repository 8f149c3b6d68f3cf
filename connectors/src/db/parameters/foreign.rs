//! The connection parameters that belong to one foreign driver each.

use crate::db::{Dialect, Endpoint};
use crate::{Error, Result, Secret};

/// Returns whether the parameter is dealt with. If not, it is one that all drivers share, or an unknown one.
pub fn set(endpoint: &mut Endpoint, name: &str, value: &str) -> Result<bool> {
    let refused = |cause: &str, help| Err(Error::new(format!("the connection parameter `{name}` {cause}")).help(help));
    let word = value.to_ascii_lowercase();
    match (endpoint.dialect, name.to_ascii_lowercase().as_str()) {
        (Dialect::SqlServer | Dialect::Odbc(_), "tablehints" | "identityinsert") => {}
        (_, "tablehints" | "identityinsert") => {
            return Err(Error::new("[[table-hints]] and [[identity-insert]] are for SQL Server").help("remove them"));
        }
        (Dialect::Oracle, "oracle.sessiontimezone") => return Ok(false),
        (_, "oracle.sessiontimezone") => return Ok(true),
        (Dialect::Odbc(_), "user" | "password") => return Ok(false),
        (Dialect::Odbc(_), "uid") => {
            return endpoint.apply_parameter("user", value).map(|()| true);
        }
        (Dialect::Odbc(_), "pwd") => return endpoint.apply_parameter("password", value).map(|()| true),
        (Dialect::Odbc(_), _) if name.contains([';', '=', '{', '}']) => {
            return refused("is no attribute's name", "remove it");
        }
        (Dialect::Odbc(_), _) | (Dialect::Oracle | Dialect::SqlServer, "odbcdriver") => {}
        (Dialect::Oracle, "tns_admin") => return refused("has no effect here", "set TNS_ADMIN in the environment"),
        (Dialect::SqlServer, "encrypt" | "trustservercertificate") => {}
        (Dialect::SqlServer, "integratedsecurity" | "authentication" | "domain" | "accesstoken") => {
            return match word.as_str() {
                "false" | "sqlpassword" | "notspecified" => Ok(true),
                _ => refused("asks for another login than SQL Server's own", "use a SQL login, or an odbc: URL"),
            };
        }
        (Dialect::Trino, "ssl" | "sslverification" | "source" | "clienttags" | "sessionproperties") => {}
        (Dialect::Trino, "ssltruststorepath" | "ssltruststorepassword" | "sslkeystorepath" | "sslkeystorepassword") => {
            let shared = name.to_ascii_lowercase().replace("ssl", "").replace("path", "");
            return endpoint.apply_parameter(&shared, value).map(|()| true);
        }
        (Dialect::Mainframe, "datasettype" | "binary" | "recordlength" | "codepage") => {}
        (Dialect::Oracle | Dialect::SqlServer, other)
            if ["ssl", "truststore", "encryption"].iter().any(|part| other.contains(part)) =>
        {
            return refused(
                "asks for a protection that this driver does not have",
                "remove it, and see docs/databases.md",
            );
        }
        _ => return Ok(false),
    }
    endpoint.parameters.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
    endpoint.parameters.push((name.to_owned(), Secret::new(value)));
    // Some ODBC drivers have it too, so both obey it.
    Ok(!name.eq_ignore_ascii_case("sockettimeout"))
}

impl Endpoint {
    pub(in crate::db) fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.expose())
    }

    pub(in crate::db) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let read =
            |value: &str| match value.to_ascii_lowercase().as_str() {
                "true" | "yes" | "mandatory" | "" => Ok(true),
                "false" | "no" | "optional" => Ok(false),
                _ => Err(Error::new(format!("the connection parameter `{name}` cannot be {value:?}"))
                    .help("use true or false")),
            };
        self.parameter(name).map(read).transpose()
    }
}

//! The URLs of Oracle, SQL Server and ODBC, which are not shaped like others, and the parameters of these drivers.

use crate::db::dialect::Product;
use crate::db::{Dialect, Endpoint};
use crate::{Error, Result, Secret};

const ORACLE_FORMS: &str =
    "use jdbc:oracle:thin:@HOST:PORT:SID, @//HOST:PORT/SERVICE, @(DESCRIPTION=...) or @TNS_ALIAS";
const SQL_SERVER_FORM: &str = "use jdbc:sqlserver://HOST:PORT;databaseName=NAME";

/// `rest` follows `oracle:`. The endpoint's database is a connect string as Oracle's client takes it.
pub fn oracle(rest: &str) -> Result<Endpoint> {
    let malformed = || Error::new("the Oracle URL names no database").help(ORACLE_FORMS);
    let (login, place) =
        rest.split_once(':').and_then(|(_driver, rest)| rest.rsplit_once('@')).ok_or_else(malformed)?;
    let (place, parameters) = place.split_once('?').unwrap_or((place, ""));
    let is_plain = !place.contains(['/', '(']);
    let database = match place.rsplitn(3, ':').collect::<Vec<_>>()[..] {
        [""] => return Err(malformed()),
        [sid, port, host] if is_plain && port.parse::<u16>().is_ok() => {
            let host = host.trim_matches(['[', ']']);
            format!("(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST={host})(PORT={port}))(CONNECT_DATA=(SID={sid})))")
        }
        _ => place.trim().to_owned(),
    };
    let mut endpoint = Endpoint::new(Dialect::Oracle, Vec::new(), database);
    let (user, password) = login.split_once('/').unwrap_or((login, ""));
    let password = password.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(password);
    endpoint.user = Some(user.to_owned()).filter(|user| !user.is_empty());
    endpoint.password = (!password.is_empty()).then(|| Secret::new(password));
    for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        endpoint.set_parameter(name, value)?;
    }
    Ok(endpoint)
}

/// `rest` follows `sqlserver:`.
pub fn sql_server(rest: &str, is_jtds: bool) -> Result<Endpoint> {
    let malformed = |cause| Error::new(format!("the SQL Server URL {cause}")).help(SQL_SERVER_FORM);
    let rest = rest.strip_prefix("//").ok_or_else(|| malformed("has no `//` before its host"))?;
    let (address, properties) = rest.split_once(';').unwrap_or((rest, ""));
    if address.contains(['@', '?']) {
        return Err(malformed("takes its login and its properties after semicolons"));
    }
    let (address, database) = address.split_once('/').unwrap_or((address, ""));
    let (server, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unzip();
    let (host, instance) = split_instance(server.unwrap_or(address));
    let mut has_instance = instance.is_some();
    let mut endpoint = Endpoint::new(Dialect::SqlServer, vec![("localhost".to_owned(), 1433)], String::new());
    for (name, value) in [("host", host), ("port", port.unwrap_or_default()), ("dbname", database)] {
        if !value.is_empty() {
            endpoint.set_parameter(name, value)?;
        }
    }
    if is_jtds {
        endpoint.apply_parameter("encrypt", "false")?;
    }
    for (name, value) in attributes(properties)? {
        match name.to_ascii_lowercase().as_str() {
            "servername" => {
                let (host, instance) = split_instance(&value);
                has_instance |= instance.is_some();
                endpoint.set_parameter(&name, host)?;
            }
            "instancename" | "instance" => has_instance = true,
            "ssl" if is_jtds => {
                let value = value.to_ascii_lowercase();
                endpoint.set_parameter("encrypt", &(value != "off").to_string())?;
                endpoint.set_parameter("trustServerCertificate", &(value != "authenticate").to_string())?;
            }
            // jTDS counts in seconds, and Microsoft's driver in milliseconds.
            "sockettimeout" if is_jtds => {
                endpoint.set_parameter(&name, &value)?;
                endpoint.socket_timeout = endpoint.socket_timeout.map(|limit| limit.saturating_mul(1000));
            }
            _ => endpoint.set_parameter(&name, &value)?,
        }
    }
    // As in Microsoft's driver, a port wins over the name of an instance.
    if has_instance && !endpoint.given.contains_key("port") {
        return Err(Error::new("sqarrow cannot ask SQL Server Browser for the port of a named instance")
            .help("add the instance's port, as in HOST\\INSTANCE:1433"));
    }
    Ok(endpoint)
}

fn split_instance(server: &str) -> (&str, Option<&str>) {
    let (host, instance) = server.split_once('\\').unzip();
    (host.unwrap_or(server).trim_matches(['[', ']']), instance)
}

/// `rest` follows `odbc:`.
pub fn odbc(rest: &str) -> Result<Endpoint> {
    let mut endpoint = Endpoint::new(Dialect::Odbc(Product::Other('"')), Vec::new(), String::new());
    let named = if rest.split(';').next().is_some_and(|first| first.contains('=')) { "" } else { "DSN=" };
    for (name, value) in attributes(&format!("{named}{rest}"))? {
        endpoint.set_parameter(&name, &value)?;
    }
    Ok(endpoint)
}

/// Cuts at semicolons, but for those in braces, where a closing brace is written twice.
pub fn split_attributes(text: &str) -> impl Iterator<Item = &str> {
    let (mut in_braces, mut has_closed, mut at_value) = (false, false, false);
    text.split(move |c: char| {
        let closes = in_braces && c == '}';
        in_braces = if in_braces { !closes } else { (c == '{' && at_value) || (c == '}' && has_closed) };
        (has_closed, at_value) = (closes, c == '=' || (at_value && c == ' '));
        c == ';' && !in_braces
    })
}

fn attributes(text: &str) -> Result<Vec<(String, String)>> {
    let attribute = |attribute: &str| {
        let (name, value) = attribute.split_once('=')?;
        let value = match value.trim().strip_prefix('{') {
            Some(braced) => braced.strip_suffix('}')?.replace("}}", "}"),
            None => value.trim().to_owned(),
        };
        Some((name.trim().to_owned(), value))
    };
    let all = split_attributes(text).filter(|attribute| !attribute.trim().is_empty()).map(attribute);
    all.collect::<Option<_>>().ok_or_else(|| {
        Error::new("the connection URL has a part that is not NAME=VALUE")
            .help("put a value that has a semicolon in braces, and write a closing brace within it twice")
    })
}

/// Whether a parameter may hold what must be neither shown nor stored.
pub fn is_secret(name: &str) -> bool {
    let name = name.trim().to_ascii_lowercase();
    ["password", "pwd", "passphrase", "secret", "token", "credential"].iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use crate::Secret;
    use crate::db::{Endpoint, redact, without_password};

    /// The forms of Oracle's JDBC Developer's Guide, "Database URLs and Database Specifiers".
    #[test]
    fn oracles_forms_become_connect_strings() {
        let descriptor = "(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=db)(PORT=1521))(CONNECT_DATA=(SID=ORCL)))";
        for (place, expected) in [
            ("db:1521:ORCL", descriptor),
            (descriptor, descriptor),
            ("//db:1521/shop.example.com", "//db:1521/shop.example.com"),
            ("db:1521/shop:pooled", "db:1521/shop:pooled"),
            ("tcps://db:2484/shop", "tcps://db:2484/shop"),
            ("SHOP", "SHOP"),
        ] {
            for driver in ["thin", "oci"] {
                let endpoint = Endpoint::parse(&format!("jdbc:oracle:{driver}:hr/\"a@b/c\"@{place}")).unwrap();
                assert_eq!(endpoint.database, expected);
                assert_eq!((endpoint.user.unwrap(), endpoint.password.unwrap()), ("hr".into(), Secret::new("a@b/c")));
            }
        }
        assert_eq!(Endpoint::parse("jdbc:oracle:thin:/@WALLET").unwrap().user, None);
    }

    /// The forms of Microsoft's "Building the connection URL", and of jTDS's FAQ.
    #[test]
    fn sql_servers_forms_name_the_same_database() {
        for url in [
            "jdbc:sqlserver://db;databaseName=shop",
            r"jdbc:sqlserver://db\ONE:1433;DATABASE=shop;",
            "jdbc:sqlserver://;serverName=db;portNumber=1433;instanceName=ONE;databaseName={shop}",
            "jdbc:jtds:sqlserver://db:1433/shop;instance=ONE",
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().to_string(), "sqlserver://db:1433/shop", "{url}");
        }
        let endpoint = Endpoint::parse("jdbc:sqlserver://db;password={a;}}b{};user=etl").unwrap();
        assert_eq!((endpoint.user.unwrap(), endpoint.password.unwrap()), ("etl".into(), Secret::new("a;}b{")));
        for url in [r"jdbc:sqlserver://db\ONE", "jdbc:sqlserver://db;integratedSecurity=true", "sqlserver://db;x"] {
            assert!(Endpoint::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_socket_time_out_is_in_its_own_drivers_unit() {
        for url in [
            "jdbc:sqlserver://db;socketTimeout=5000",
            "jdbc:jtds:sqlserver://db;socketTimeout=5",
            "odbc:DSN=shop;SocketTimeout=5",
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().socket_timeout.unwrap().as_secs(), 5, "{url}");
        }
    }

    #[test]
    fn passwords_are_neither_shown_nor_stored() {
        for (url, stored) in [
            ("jdbc:oracle:thin:hr/hunter2@db:1521:ORCL", "jdbc:oracle:thin:hr@db:1521:ORCL"),
            ("jdbc:oracle:thin:hr/hunter2@(DESCRIPTION=(X=1))", "jdbc:oracle:thin:hr@(DESCRIPTION=(X=1))"),
            ("jdbc:sqlserver://db;password={hunter2;?@};user=etl", "jdbc:sqlserver://db;user=etl"),
            ("odbc:DSN=shop;PWD=hunter2;Auth_AccessToken=hunter2", "odbc:DSN=shop"),
            ("odbc:PWD=hunter2;DSN=shop", "odbc:DSN=shop"),
        ] {
            assert_eq!(without_password(url), stored);
            let endpoint = Endpoint::parse(url).unwrap();
            assert!(!format!("{} {endpoint} {endpoint:?}", redact(url)).contains("hunter2"), "{url}");
        }
    }
}

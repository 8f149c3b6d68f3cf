//! JDBC URLs and plain ones.

use percent_encoding::percent_decode_str;

use super::textual::url as foreign;
use super::{Dialect, Endpoint};
use crate::{Error, Result, Secret};

const FORMS: &str = "use jdbc:postgresql://HOST:PORT/DATABASE, jdbc:mysql://HOST:PORT/DATABASE or sqlite:FILE; \
                     docs/databases.md has the URLs of Oracle, SQL Server, Trino and ODBC";

impl Endpoint {
    /// No error repeats the URL, since a password may stand anywhere in a malformed one.
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        let url = strip_prefix_ignoring_case(url, "jdbc:").unwrap_or(url);
        let (scheme, rest) =
            url.split_once(':').ok_or_else(|| Error::new("the connection URL has no scheme").help(FORMS))?;
        let (dialect, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "postgresql" | "postgres" => (Dialect::Postgres, 5432),
            "mysql" | "mariadb" => (Dialect::MySql, 3306),
            "sqlite" => (Dialect::Sqlite, 0),
            "trino" => (Dialect::Trino, 8080),
            "ftp" | "ftps" => (Dialect::Mainframe, 21),
            "oracle" => return foreign::oracle(rest),
            "sqlserver" => return foreign::sql_server(rest, false),
            "jtds" if let Some(rest) = strip_prefix_ignoring_case(rest, "sqlserver:") => {
                return foreign::sql_server(rest, true);
            }
            "odbc" => return foreign::odbc(rest),
            other => {
                let help = format!("reach that database through its ODBC driver, as odbc:DSN=NAME; or {FORMS}");
                return Err(Error::new(format!("sqarrow has no connector for `{other}` URLs")).help(help));
            }
        };
        let (address, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        let mut endpoint = match (dialect, address.strip_prefix("//")) {
            (Dialect::Sqlite, path) => {
                let path = path.or(address.strip_prefix("file:")).unwrap_or(address);
                Self::new(dialect, Vec::new(), path.to_owned())
            }
            (_, Some(address)) => parse_address(dialect, address, default_port)?,
            (Dialect::Postgres, None) if !address.contains([':', '@', '/']) => {
                parse_address(dialect, &format!("/{address}"), default_port)?
            }
            _ => return Err(Error::new("the connection URL has no `//` before its host").help(FORMS)),
        };
        if scheme.eq_ignore_ascii_case("ftps") {
            endpoint.apply_parameter("sslmode", "verify-full")?;
        }
        for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            endpoint.set_parameter(&decode(name)?, &decode(value)?)?;
        }
        if scheme.eq_ignore_ascii_case("ftps") && endpoint.tls.mode()? < super::tls::Mode::Require {
            return Err(Error::new("ftps:// needs TLS").help("use sslmode=require or a stronger one, or ftp://"));
        }
        Ok(endpoint)
    }
}

pub(super) fn address(host: &str, port: u16) -> String {
    let host = host.replace('/', "%2F");
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn parse_address(dialect: Dialect, address: &str, default_port: u16) -> Result<Endpoint> {
    let (login, address) = address.rsplit_once('@').unwrap_or(("", address));
    let (hosts, database) = address.split_once('/').unwrap_or((address, ""));
    if database.contains([';', '&', '=']) {
        return Err(Error::new("the connection URL's parameters do not follow a `?`")
            .help("write them as DATABASE?name=value&name=value"));
    }
    let hosts: Vec<_> = hosts.split(',').map(parse_host).collect::<Result<_>>()?;
    // The path of a Unix socket has its slashes escaped.
    let name = |host: &str| if host.starts_with('%') { decode(host) } else { Ok(host.to_owned()) };
    let with_defaults =
        hosts.iter().map(|(host, port)| Ok((name(host.unwrap_or("localhost"))?, port.unwrap_or(default_port))));
    let mut endpoint = Endpoint::new(dialect, with_defaults.collect::<Result<_>>()?, decode(database)?);
    let (names, mut ports): (Vec<_>, Vec<_>) =
        endpoint.hosts.iter().map(|(host, port)| (host.clone(), port.to_string())).unzip();
    if ports.iter().all(|port| *port == ports[0]) {
        ports.truncate(1);
    }
    let (user, password) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
    endpoint.user = Some(decode(user)?).filter(|user| !user.is_empty());
    endpoint.password = password.map(decode).transpose()?.map(Secret::new);
    // A parameter may supply what the address leaves out, and must not contradict the rest.
    let given = [
        ("host", hosts.iter().any(|(host, _)| host.is_some()).then(|| names.join(","))),
        ("port", hosts.iter().any(|(_, port)| port.is_some()).then(|| ports.join(","))),
        ("dbname", Some(endpoint.database.clone()).filter(|name| !name.is_empty())),
        ("user", endpoint.user.clone()),
        ("password", endpoint.password.as_ref().map(|password| password.expose().to_owned())),
    ];
    for (name, value) in given {
        value.map_or(Ok(()), |value| endpoint.note_given(name, &value))?;
    }
    Ok(endpoint)
}

fn parse_host(text: &str) -> Result<(Option<&str>, Option<u16>)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => {
            let not_a_port = |_| {
                Error::new("the connection URL's port is not a number from 0 to 65535")
                    .help(format!("{FORMS}; in a password, write `?` as %3F"))
            };
            (host, Some(port.parse().map_err(not_a_port)?))
        }
        None => (text, None),
    };
    Ok((Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty()), port))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| Error::new("the connection URL has a %-escape that is not UTF-8").help(FORMS))
}

fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(head, _)| head.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// Makes a word that may be a URL fit to show: everything after the scheme goes if it could hold a password.
pub fn redact(word: &str) -> String {
    match own_scheme(word).map(|(_, end)| end).or(word.find("://")).or(word.find('=')) {
        Some(end) if word.contains('@') || foreign::is_secret(word) => {
            format!("{}...", &word[..end])
        }
        _ => word.to_owned(),
    }
}

/// The same URL, less a password in its login or among its parameters.
pub fn without_password(url: &str) -> String {
    match own_scheme(url).map(|(scheme, end)| (scheme, url.split_at(end))) {
        Some(("oracle:", (scheme, rest))) => {
            let Some((login, place)) = rest.rsplit_once('@') else { return url.to_owned() };
            let user = login.split('/').next().unwrap_or(login);
            // A lone slash asks for the login of the operating system, or of a wallet.
            format!("{scheme}{}@{}", if login.ends_with('/') { login } else { user }, without_secret_parameters(place))
        }
        Some((_, (scheme, rest))) => {
            let is_kept =
                |attribute: &&str| !attribute.split_once('=').is_some_and(|(name, _)| foreign::is_secret(name));
            scheme.to_owned() + &foreign::split_attributes(rest).filter(is_kept).collect::<Vec<_>>().join(";")
        }
        None => without_secret_parameters(url),
    }
}

/// The scheme of a URL that has a grammar of its own, and where it ends.
fn own_scheme(url: &str) -> Option<(&'static str, usize)> {
    let (lower, head) = (url.to_ascii_lowercase(), url.find(['/', '@', ';']).unwrap_or(url.len()));
    ["oracle:", "sqlserver:", "odbc:"]
        .into_iter()
        .find_map(|scheme| Some((scheme, lower[..head].find(scheme)? + scheme.len())))
}

fn without_secret_parameters(url: &str) -> String {
    let (address, parameters) = url.split_once('?').unwrap_or((url, ""));
    let stripped = address.split_once("//").and_then(|(scheme, rest)| {
        let (login, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}//{}@{place}", login.split_once(':')?.0))
    });
    let is_secret = |name: &str| decode(name).is_ok_and(|name| foreign::is_secret(&name));
    let kept: Vec<_> = parameters
        .split('&')
        .filter(|pair| !pair.is_empty() && !is_secret(pair.split('=').next().unwrap_or(pair)))
        .collect();
    format!("{}{}{}", stripped.as_deref().unwrap_or(address), if kept.is_empty() { "" } else { "?" }, kept.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jdbc_and_plain_urls_name_the_same_database() {
        for url in ["jdbc:postgresql://db/shop", "POSTGRES://u:p%40@db:5432/shop", "JDBC:PostgreSQL://db/shop?ssl=no"] {
            assert_eq!(Endpoint::parse(url).unwrap().to_string(), "postgresql://db:5432/shop");
        }
        assert_eq!(Endpoint::parse("mysql://[::1],b:7/x").unwrap().to_string(), "mysql://[::1]:3306,b:7/x");
        assert_eq!(Endpoint::parse("jdbc:sqlite:/a/b.db").unwrap().database, "/a/b.db");
    }

    #[test]
    fn a_password_may_hold_the_characters_that_divide_a_url() {
        let endpoint = Endpoint::parse("mysql://u:a@b/c:d@db/shop").unwrap();
        assert_eq!(endpoint.password, Some(Secret::new("a@b/c:d")));
    }

    #[test]
    fn no_error_shows_the_password() {
        for url in ["mysql://u:hunter2?@db/x", "oracle:thin:u/hunter2", "mysql://db/x;password=hunter2"] {
            assert!(!format!("{:?}", Endpoint::parse(url).unwrap_err()).contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn each_drivers_words_for_tls_give_its_mode() {
        use crate::db::tls::Mode::*;
        for (url, mode) in [
            ("postgresql://db/x?ssl", VerifyFull),
            ("postgresql://db/x?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", Require),
            ("postgresql://db/x?sslmode=require&sslrootcert=ca.pem", VerifyCa),
            ("mysql://db/x", Prefer),
            ("mysql://db/x?useSSL=false&verifyServerCertificate=true", Disable),
            ("mysql://db/x?useSSL=true&verifyServerCertificate=false", Require),
            ("mysql://db/x?verifyServerCertificate=true&useSSL=true", VerifyCa),
            ("mysql://db/x?sslMode=VERIFY_IDENTITY&useSSL=false", VerifyFull),
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().tls.mode().unwrap(), mode, "{url}");
        }
    }
}

//! The shapes that several databases' URLs share.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::{Dialect, Endpoint};
use crate::{Error, Result, Secret};

pub const FORMS: &str = "use jdbc:postgresql://HOST:PORT/DATABASE, jdbc:mysql://HOST:PORT/DATABASE or sqlite:FILE; \
                     docs/databases.md has the URLs of Oracle, SQL Server, Trino and ODBC";

/// Reads `//LOGIN@HOSTS/DATABASE?PARAMETERS`.
pub fn parse_regular(dialect: Dialect, rest: &str, default_port: u16) -> Result<Endpoint> {
    with_parameters(rest, |address| parse_address(dialect, without_slashes(address)?, default_port))
}

pub fn without_slashes(address: &str) -> Result<&str> {
    address.strip_prefix("//").ok_or_else(|| Error::new("the connection URL has no `//` before its host").help(FORMS))
}

/// Has `parse` read what stands before the `?`, and applies the parameters after it.
pub fn with_parameters(rest: &str, parse: impl FnOnce(&str) -> Result<Endpoint>) -> Result<Endpoint> {
    let (address, parameters) = rest.split_once('?').unwrap_or((rest, ""));
    let mut endpoint = parse(address)?;
    for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        endpoint.set_parameter(&decode(name)?, &decode(value)?)?;
    }
    Ok(endpoint)
}

/// Writes `SCHEME://HOSTS/DATABASE`.
pub fn format_regular(scheme: &str, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let hosts: Vec<_> = endpoint.hosts.iter().map(|(host, port)| address(host, *port)).collect();
    write!(f, "{scheme}://{}/{}", hosts.join(","), endpoint.database)
}

pub(crate) fn address(host: &str, port: u16) -> String {
    let host = host.replace('/', "%2F");
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Reads `LOGIN@HOSTS/DATABASE`.
pub fn parse_address(dialect: Dialect, address: &str, default_port: u16) -> Result<Endpoint> {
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

pub fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(head, _)| head.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

pub fn without_secret_parameters(url: &str) -> String {
    let (address, parameters) = url.split_once('?').unwrap_or((url, ""));
    let stripped = address.split_once("//").and_then(|(scheme, rest)| {
        let (login, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}//{}@{place}", login.split_once(':')?.0))
    });
    let is_hidden = |name: &str| decode(name).is_ok_and(|name| is_secret(&name));
    let kept: Vec<_> = parameters
        .split('&')
        .filter(|pair| !pair.is_empty() && !is_hidden(pair.split('=').next().unwrap_or(pair)))
        .collect();
    format!("{}{}{}", stripped.as_deref().unwrap_or(address), if kept.is_empty() { "" } else { "?" }, kept.join("&"))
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

/// Reads `NAME=VALUE;NAME={VALUE}`.
pub fn attributes(text: &str) -> Result<Vec<(String, String)>> {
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

pub fn without_secret_attributes(text: &str) -> String {
    let is_kept = |attribute: &&str| !attribute.split_once('=').is_some_and(|(name, _)| is_secret(name));
    split_attributes(text).filter(is_kept).collect::<Vec<_>>().join(";")
}

/// Whether a parameter may hold what must be neither shown nor stored.
pub fn is_secret(name: &str) -> bool {
    let name = name.trim().to_ascii_lowercase();
    ["password", "pwd", "passphrase", "secret", "token", "credential"].iter().any(|word| name.contains(word))
}

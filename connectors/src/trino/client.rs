//! Requests to a coordinator, and what its failures mean.

use std::error::Error as _;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::runtime::Handle;

use crate::db::tls::Mode;
use crate::db::{Endpoint, url};
use crate::{Error, ErrorKind, Result};

/// The protocol asks for a request to be repeated while a server or its gateway is busy.
const TRIES_WHILE_BUSY: u32 = 8;

pub struct Client {
    http: reqwest::Client,
    origin: String,
}

impl Client {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        let (host, port) = endpoint.hosts.first().ok_or_else(|| Error::new("the URL names no host"))?;
        let has_tls = endpoint.flag("ssl")?.unwrap_or(*port == 443);
        let mode = match endpoint.parameter("sslverification").map(str::to_ascii_lowercase).as_deref() {
            _ if !has_tls => Mode::Require,
            None | Some("full") => Mode::VerifyFull,
            Some("ca") => Mode::VerifyCa,
            Some("none") => Mode::Require,
            Some(_) => return Err(Error::new("SSLVerification has an unknown value").help("use FULL, CA or NONE")),
        };
        let (tls, _) = endpoint.tls.with_mode(mode).connector(host)?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(rustls::ClientConfig::clone(tls.config()))
            .default_headers(headers(endpoint, has_tls)?)
            .redirect(reqwest::redirect::Policy::none())
            .https_only(has_tls)
            .no_proxy();
        if let Some(limit) = endpoint.connect_timeout {
            builder = builder.connect_timeout(limit);
        }
        if let Some(limit) = endpoint.socket_timeout {
            builder = builder.read_timeout(limit);
        }
        let origin = format!("{}://{}", if has_tls { "https" } else { "http" }, url::address(host, *port));
        Ok(Self { http: builder.build().map_err(failure)?, origin })
    }

    pub fn statement(&self, sql: &str) -> RequestBuilder {
        self.http.post(format!("{}/v1/statement", self.origin)).body(sql.to_owned())
    }

    pub fn request(&self, method: Method, uri: &str) -> RequestBuilder {
        self.http.request(method, uri)
    }
}

/// Waits for the body of the reply.
pub fn send(request: &RequestBuilder) -> Result<bytes::Bytes> {
    let mut tries = 0;
    loop {
        let request = request.try_clone().ok_or_else(|| Error::protocol("a malformed address"))?;
        let (status, body) = Handle::current()
            .block_on(async {
                let response = request.send().await?;
                Ok((response.status(), response.bytes().await?))
            })
            .map_err(failure)?;
        let (kind, help) = match status.as_u16() {
            200 => return Ok(body),
            429 | 502..=504 if tries < TRIES_WHILE_BUSY => {
                std::thread::sleep(Duration::from_millis(50 << tries));
                tries += 1;
                continue;
            }
            401 | 403 => (ErrorKind::Other, "check [[username]] and the password, and that the URL has SSL=true"),
            410 | 429 | 500.. => (ErrorKind::ConnectionLost, "see the coordinator's log, then run the job again"),
            _ => (ErrorKind::Other, "check that the URL names a coordinator"),
        };
        return Err(refusal(status, &body).kind(kind).help(help));
    }
}

fn refusal(status: StatusCode, body: &[u8]) -> Error {
    let reason: String = String::from_utf8_lossy(body).lines().next().unwrap_or_default().chars().take(200).collect();
    Error::new(format!("Trino answered {status}: {reason}"))
}

fn headers(endpoint: &Endpoint, has_tls: bool) -> Result<HeaderMap> {
    let user = endpoint.login_name();
    let (catalog, schema) = endpoint.database.split_once('/').unwrap_or((&endpoint.database, ""));
    let zone = endpoint.session_zone_names().map(|(name, offset)| name.map_or(offset, str::to_owned));
    let property = |property: &str| {
        let (name, value) = property.split_once(':').unwrap_or((property, ""));
        format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
    };
    let properties = endpoint.parameter("sessionproperties").unwrap_or_default().split_terminator(';').map(property);
    let login = endpoint.password.as_ref().map(|password| format!("{user}:{}", password.expose()));
    if login.is_some() && !has_tls {
        log::debug!("the password is not sent, as Trino takes one only with SSL=true");
    }
    let login = login.filter(|_| has_tls).map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("x-trino-user", user.as_str()),
        ("x-trino-catalog", catalog),
        ("x-trino-schema", endpoint.schema.as_deref().unwrap_or(schema)),
        ("x-trino-source", endpoint.parameter("source").unwrap_or(&endpoint.application_name)),
        ("x-trino-client-tags", endpoint.parameter("clienttags").unwrap_or_default()),
        ("x-trino-session", &properties.collect::<Vec<_>>().join(",")),
        ("x-trino-time-zone", zone.as_deref().unwrap_or("UTC")),
        // Without it, times are rounded to milliseconds.
        ("x-trino-client-capabilities", "PARAMETRIC_DATETIME"),
        ("authorization", login.as_deref().unwrap_or_default()),
    ] {
        let mut header = HeaderValue::from_str(value)
            .map_err(|_| Error::new(format!("the value for {name} has a control character")).help("remove it"))?;
        header.set_sensitive(name == AUTHORIZATION);
        if !value.is_empty() {
            headers.insert(name, header);
        }
    }
    Ok(headers)
}

fn failure(error: reqwest::Error) -> Error {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
    let cause = cause.unwrap_or_else(|| error.to_string());
    let (kind, help) = match () {
        () if cause.contains("certificate") => (ErrorKind::Other, "name its authority with SSLTrustStorePath=FILE"),
        () if error.is_connect() => (ErrorKind::Unreachable, "check the host, the port and SSL in [[connect]]"),
        () => (ErrorKind::ConnectionLost, "check the coordinator and the network, then run the job again"),
    };
    Error::new(cause).kind(kind).help(help)
}

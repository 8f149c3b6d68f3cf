//! Opening a session, with the settings that make values independent of the server's.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::wire::{Session, server_error};
use crate::db::socket::Socket;
use crate::db::{Dialect, Endpoint};
use crate::{Error, Result};

/// `lc_monetary` is left alone: it decides how many decimal places stored `money` has.
const SETTINGS: [(&str, &str); 5] = [
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

pub async fn open(endpoint: &Endpoint) -> Result<Session> {
    let mut session = Socket::connect(endpoint, |socket| authenticate(Session::new(socket), endpoint)).await?;
    // Set after login, as connection poolers refuse most settings in it.
    let mut statements: Vec<_> = SETTINGS.iter().map(|(name, value)| format!("SET {name} = '{value}'")).collect();
    statements.push(match endpoint.session_zone_names() {
        None => "SET TIME ZONE 'UTC'".to_owned(),
        Some((Some(name), _)) => format!("SET TIME ZONE {}", Dialect::Postgres.string(name)),
        Some((None, offset)) => format!("SET TIME ZONE INTERVAL '{offset}' HOUR TO MINUTE"),
    });
    let search_path = endpoint.search_path.iter().map(|path| Dialect::Postgres.string(path));
    statements.extend(search_path.map(|path| format!("SELECT pg_catalog.set_config('search_path', {path}, false)")));
    session.answer(&statements.join("; ")).await?;
    // The server then ends a statement whose client has gone. It can from version 14, and not on Windows.
    if session.version >= 14 {
        let _ = session.answer("SET client_connection_check_interval = 1000").await;
    }
    Ok(session)
}

async fn authenticate(mut session: Session, endpoint: &Endpoint) -> Result<Session> {
    let user = endpoint.login_name();
    let mut parameters = vec![("user", user.as_str()), ("application_name", &endpoint.application_name)];
    parameters.push(("client_encoding", "UTF8"));
    parameters.extend(Some(("database", endpoint.database.as_str())).filter(|(_, name)| !name.is_empty()));
    parameters.extend(endpoint.session_options.as_deref().map(|options| ("options", options)));
    session.send(|out| frontend::startup_message(parameters, out)).await?;

    let password = || {
        endpoint.password.as_ref().map(|password| password.expose().as_bytes()).ok_or_else(|| {
            Error::new(format!("the server wants a password for `{user}`"))
                .help("give one with --password-file, -P or the variable SQARROW_PASSWORD")
        })
    };
    let impostor = |error| Error::new(format!("the server failed the SCRAM exchange: {error}"));
    let mut scram: Option<ScramSha256> = None;
    loop {
        match (session.receive().await?, scram.as_mut()) {
            (Message::AuthenticationOk, None) => break,
            (Message::AuthenticationCleartextPassword, None) => {
                let password = password()?;
                session.send(|out| frontend::password_message(password, out)).await?;
            }
            (Message::AuthenticationMd5Password(body), None) => {
                let hash = md5_hash(user.as_bytes(), password()?, body.salt());
                session.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
            }
            (Message::AuthenticationSasl(_), None) => {
                let exchange = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                session.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), out)).await?;
            }
            (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                exchange.update(body.data()).map_err(impostor)?;
                session.send(|out| frontend::sasl_response(exchange.message(), out)).await?;
            }
            (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                exchange.finish(body.data()).map_err(impostor)?;
                scram = None;
            }
            (Message::ErrorResponse(body), _) => return Err(server_error(&body)),
            (Message::AuthenticationGss | Message::AuthenticationSspi | Message::AuthenticationKerberosV5, _) => {
                return Err(Error::new("the server asks for a kind of login that sqarrow does not have")
                    .help("allow scram-sha-256, md5 or password for this account in pg_hba.conf"));
            }
            _ => return Err(Error::protocol("a greeting")),
        }
    }
    session.until_ready(|_| Ok(())).await?;
    Ok(session)
}

//! Opening a session, with the settings that make values independent of the server's.

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::pgpass;
use super::wire::{Session, server_error};
use crate::cancel::Cancel;
use crate::db::socket::Socket;
use crate::db::tls::Mode;
use crate::db::{Dialect, Endpoint};
use crate::{Error, ErrorKind, Result};

/// `lc_monetary` is left alone: it decides how many decimal places stored `money` has.
const SETTINGS: [(&str, &str); 5] = [
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

pub async fn open(endpoint: &Endpoint) -> Result<Session> {
    let mut session = match Socket::connect(endpoint, |socket| authenticate(socket, endpoint)).await {
        Err(error) if endpoint.tls.mode()? == Mode::Allow && error.cause.ends_with("(SQLSTATE 28000)") => {
            let encrypted = Endpoint { tls: endpoint.tls.with_mode(Mode::Require), ..endpoint.clone() };
            Socket::connect(&encrypted, |socket| authenticate(socket, &encrypted)).await?
        }
        session => session?,
    };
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

async fn negotiate_tls(socket: &mut Socket, endpoint: &Endpoint) -> Result<()> {
    if endpoint.tls.mode()? < Mode::Prefer {
        return Ok(());
    }
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.send(&request).await?;
    match socket.take(1).await?[0] {
        b'S' => socket.start_tls(&endpoint.tls).await,
        b'N' => endpoint.tls.note_not_offered(),
        // Its words are not shown, since nothing vouches for them yet.
        b'E' => Err(Error::new("the server cannot take a connection now").kind(ErrorKind::ConnectionLost)),
        _ => Err(Error::protocol("a greeting")),
    }
}

async fn cancel(endpoint: Endpoint, process: i32, key: i32) -> Result<()> {
    let send = |mut socket: Socket| {
        let endpoint = &endpoint;
        async move {
            negotiate_tls(&mut socket, endpoint).await?;
            let mut request = BytesMut::new();
            frontend::cancel_request(process, key, &mut request);
            socket.send(&request).await?;
            // The server closes it once it has acted.
            let _ = socket.fill(1).await;
            Ok(())
        }
    };
    Socket::connect(&endpoint, send).await
}

async fn authenticate(mut socket: Socket, endpoint: &Endpoint) -> Result<Session> {
    negotiate_tls(&mut socket, endpoint).await?;
    let (user, pinned, mut session) = (endpoint.login_name(), socket.pinned(endpoint), Session::new(socket));
    let given = endpoint.password.clone().or_else(|| pgpass::find(&pinned, &user));
    let mut parameters = vec![("user", user.as_str()), ("application_name", &endpoint.application_name)];
    parameters.push(("client_encoding", "UTF8"));
    parameters.extend(Some(("database", endpoint.database.as_str())).filter(|(_, name)| !name.is_empty()));
    parameters.extend(endpoint.session_options.as_deref().map(|options| ("options", options)));
    session.send(|out| frontend::startup_message(parameters, out)).await?;

    let password = || {
        given.as_ref().map(|password| password.expose().as_bytes()).ok_or_else(|| {
            Error::new(format!("the server wants a password for `{user}`"))
                .help("give one with --password-file, -P, the variable SQARROW_PASSWORD or ~/.pgpass")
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
    let mut backend = None;
    session
        .until_ready(|message| {
            if let Message::BackendKeyData(body) = message {
                backend = Some((body.process_id(), body.secret_key()));
            }
            Ok(())
        })
        .await?;
    session.socket.cancel = backend.map(|(process, key)| Cancel::new(move || Box::pin(cancel(pinned, process, key))));
    Ok(session)
}

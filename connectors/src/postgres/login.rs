//! Opening a session on the server that the URL asks for.

use std::sync::{Mutex, PoisonError};

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::failure::server_error;
use super::settings::{Defaults, Route};
use super::wire::Session;
use super::{options, pgpass};
use crate::cancel::Cancel;
use crate::db::Endpoint;
use crate::db::endpoint::ServerRole;
use crate::db::socket::Socket;
use crate::db::tls::Mode;
use crate::{Error, ErrorKind, Result};

/// The SQLSTATE for a connection that no line of `pg_hba.conf` allows.
const NOT_ALLOWED: &str = "28000";
/// PgBouncer's for any login that it refuses, such as one with a parameter that it cannot pass on.
const POOLER_REFUSAL: &str = "08P01";

pub async fn open(endpoint: &Endpoint) -> Result<Session> {
    let (mut session, process) = match connect(endpoint, endpoint.server_role, Route::default()).await {
        Err(error) if error.kind == ErrorKind::Unreachable && endpoint.takes_other_roles => {
            connect(endpoint, ServerRole::Any, Route::default()).await?
        }
        connected => connected?,
    };
    session.set_up(endpoint, process).await?;
    Ok(session)
}

/// A session with no settings yet, by the route of the planning connection.
pub async fn open_reader(endpoint: &Endpoint, route: Route) -> Result<Session> {
    let (mut session, _) = connect(endpoint, ServerRole::Any, route).await?;
    session.socket.outlives_cancel = route.is_pooled;
    Ok(session)
}

/// With the server process that the login named.
async fn connect(endpoint: &Endpoint, role: ServerRole, mut route: Route) -> Result<(Session, Option<i32>)> {
    let mut endpoint = endpoint.clone();
    let can_set_options = endpoint.session_options.is_some() && !options::of(&endpoint).has_others;
    loop {
        let refusal = Mutex::new(String::new());
        let log_in = |socket| {
            let (endpoint, refusal) = (&endpoint, &refusal);
            async move {
                let mut session = Session::new(socket);
                session.route = route;
                let process = authenticate(&mut session, endpoint).await;
                session.last_state.clone_into(&mut refusal.lock().unwrap_or_else(PoisonError::into_inner));
                let process = process?;
                check_role(&mut session, role).await.map(|()| (session, process))
            }
        };
        let outcome = Socket::connect(&endpoint, log_in).await;
        match refusal.into_inner().unwrap_or_else(PoisonError::into_inner).as_str() {
            NOT_ALLOWED if endpoint.tls.mode()? == Mode::Allow => endpoint.tls = endpoint.tls.with_mode(Mode::Require),
            POOLER_REFUSAL if can_set_options && !route.lacks_options => route.lacks_options = true,
            _ => return outcome,
        }
    }
}

/// A server of another role counts as one that does not answer, so that the next host is tried.
async fn check_role(session: &mut Session, role: ServerRole) -> Result<()> {
    if role == ServerRole::Any {
        return Ok(());
    }
    let Defaults { is_standby, is_read_only, .. } = Defaults::of(session).await?;
    let found = match role {
        ServerRole::Primary | ServerRole::Writable if is_standby => "a standby",
        ServerRole::Writable if is_read_only => "read-only",
        ServerRole::Standby if !is_standby => "a primary",
        ServerRole::ReadOnly if !is_read_only => "writable",
        _ => return Ok(()),
    };
    Err(Error::lost(format!("it is {found}, which the URL's targetServerType or target_session_attrs rules out")))
}

async fn negotiate_tls(socket: &mut Socket, endpoint: &Endpoint) -> Result<()> {
    // The server has no TLS on a Unix socket, and libpq asks for none there in any mode.
    if endpoint.tls.mode()? < Mode::Prefer || socket.is_local() {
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

async fn authenticate(session: &mut Session, endpoint: &Endpoint) -> Result<Option<i32>> {
    negotiate_tls(&mut session.socket, endpoint).await?;
    let (user, pinned) = (endpoint.login_name(), session.socket.pinned(endpoint));
    let given = endpoint.password.clone().or_else(|| pgpass::find(&pinned, &user));
    let mut parameters = vec![("user", user.as_str()), ("application_name", &endpoint.application_name)];
    parameters.push(("client_encoding", "UTF8"));
    parameters.extend(Some(("database", endpoint.database.as_str())).filter(|(_, name)| !name.is_empty()));
    let options = endpoint.session_options.as_deref().filter(|_| !session.route.lacks_options);
    parameters.extend(options.map(|options| ("options", options)));
    session.send(|out| frontend::startup_message(parameters, out)).await?;

    let password = || {
        given.as_ref().map(|password| password.expose().as_bytes()).ok_or_else(|| {
            Error::new(format!("the server wants a password for `{user}`"))
                .help("give one with [[password-file]], -P, the variable SQARROW_PASSWORD or ~/.pgpass")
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
            (Message::ErrorResponse(body), _) if session.last_state == POOLER_REFUSAL => {
                let help = "check [[username]], the password and the database's name, as the pooler knows them";
                return Err(server_error(&body).kind(ErrorKind::Other).help(help));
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
    Ok(backend.map(|(process, _)| process))
}

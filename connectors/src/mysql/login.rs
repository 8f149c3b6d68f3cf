//! Opening a session.

use std::collections::HashMap;

use futures::future::BoxFuture;
use mysql_common::constants::CapabilityFlags as Capability;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::settings::{self, SETTINGS};
use super::wire::{EOF, HEADER, OK, Session};
use crate::cancel::Cancel;
use crate::db::Endpoint;
use crate::db::socket::{MAX_ROW_BYTES, Socket};
use crate::db::tls::Mode;
use crate::{Error, Result, Secret};

const MORE_DATA: u8 = 0x01;
const FAST_AUTH_SUCCEEDED: u8 = 0x03;
const FULL_AUTH_NEEDED: u8 = 0x04;
const SEND_PUBLIC_KEY: u8 = 0x02;
const SHA256_PASSWORD: &[u8] = b"sha256_password";
/// As [`SEND_PUBLIC_KEY`], for that plugin.
const SEND_SHA256_KEY: u8 = 0x01;
const UTF8MB4: u8 = 45;
/// A load balancer sends each login to any of its servers.
const TRIES_FOR_A_SERVER: usize = 24;

const IDENTITY: &str = "SHOW GLOBAL VARIABLES WHERE variable_name IN \
                        ('aurora_server_id', 'datadir', 'hostname', 'port', 'server_id', 'server_uid', 'server_uuid')";

pub async fn open(endpoint: &Endpoint) -> Result<Session> {
    let (mut session, id) = Socket::connect(endpoint, |socket| authenticate(Session::new(socket), endpoint)).await?;
    session.answer(&format!("SET NAMES utf8mb4, {SETTINGS}")).await?;
    let identity: Vec<_> = session.answer(IDENTITY).await?.rows.iter().map(|row| row.text(1)).collect();
    (session.id, session.server) = (id, identity.join(" "));
    let (pinned, server) = (session.socket.pinned(endpoint), session.server.clone());
    session.socket.cancel = Some(Cancel::new(move || cancel(pinned, server, id)));
    settings::apply(&mut session, endpoint).await?;
    Ok(session)
}

/// As [`open`], but only to the server that [`Session::server`] names. `None` if the hosts keep leading to others.
pub async fn open_on(endpoint: &Endpoint, server: &str) -> Result<Option<Session>> {
    let mut endpoint = endpoint.clone();
    for _ in 0..TRIES_FOR_A_SERVER {
        let session = open(&endpoint).await?;
        if session.server == server {
            return Ok(Some(session));
        }
        endpoint.hosts.rotate_left(1);
    }
    Ok(None)
}

/// Ending only the query would start the next one that was sent. On another server, the id is another session's.
fn cancel(endpoint: Endpoint, server: String, id: u32) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        match open_on(&endpoint, &server).await? {
            Some(mut session) => {
                session.socket.cancel = None;
                session.answer(&format!("KILL CONNECTION {id}")).await.map(drop)
            }
            None => Ok(()),
        }
    })
}

async fn authenticate(mut session: Session, endpoint: &Endpoint) -> Result<(Session, u32)> {
    session.socket.fill(HEADER).await?;
    // A greeting is the first packet, and short. Anything else is another kind of server.
    if session.socket.input[2..HEADER] != [0, 0] {
        return Err(Error::protocol("a greeting"));
    }
    let packet = session.receive().await?;
    let greeting: HandshakePacket = ParseBuf(&packet).parse(()).map_err(|_| Error::protocol("a greeting"))?;

    let password = endpoint.password.as_ref().map_or("", Secret::expose);
    let mut nonce = greeting.nonce();
    nonce.truncate(20);
    let plugin = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut wanted = Capability::CLIENT_PROTOCOL_41
        | Capability::CLIENT_SECURE_CONNECTION
        | Capability::CLIENT_LONG_PASSWORD
        | Capability::CLIENT_LONG_FLAG
        | Capability::CLIENT_TRANSACTIONS
        | Capability::CLIENT_FOUND_ROWS
        | Capability::CLIENT_LOCAL_FILES
        | Capability::CLIENT_MULTI_RESULTS
        | Capability::CLIENT_PS_MULTI_RESULTS
        | Capability::CLIENT_PLUGIN_AUTH;
    // A Unix socket leaves no machine, and has no name for a certificate.
    if endpoint.tls.mode()? != Mode::Disable && !session.socket.is_local() {
        if greeting.capabilities().contains(Capability::CLIENT_SSL) {
            wanted |= Capability::CLIENT_SSL;
            // MySQL takes the capabilities from this packet, and not from the next.
            let mut all = wanted & greeting.capabilities() | Capability::CLIENT_CONNECT_ATTRS;
            all.set(Capability::CLIENT_CONNECT_WITH_DB, !endpoint.database.is_empty());
            let mut request = Vec::new();
            SslRequest::new(all, MAX_ROW_BYTES as u32, UTF8MB4).serialize(&mut request);
            session.send(&request).await?;
            session.socket.start_tls(&endpoint.tls).await?;
        } else {
            endpoint.tls.note_not_offered()?;
        }
    }
    let response = HandshakeResponse::new(
        Some(proof(&plugin, password, &nonce)?),
        greeting.server_version_parsed().unwrap_or((5, 7, 0)),
        Some(endpoint.login_name().into_bytes()),
        Some(endpoint.database.as_bytes()).filter(|name| !name.is_empty()),
        Some(plugin),
        wanted & greeting.capabilities(),
        Some(HashMap::from([("program_name".to_owned(), endpoint.application_name.clone())])),
        MAX_ROW_BYTES as u32,
    );
    let mut payload = Vec::new();
    response.serialize(&mut payload);
    session.send(&payload).await?;

    loop {
        let reply = session.receive().await?;
        match &reply[..] {
            [OK, ..] => return Ok((session, greeting.connection_id())),
            [MORE_DATA, FAST_AUTH_SUCCEEDED] => {}
            [MORE_DATA, FULL_AUTH_NEEDED] if is_private(&session.socket) => {
                session.send(&[password.as_bytes(), &[0]].concat()).await?
            }
            [MORE_DATA, FULL_AUTH_NEEDED] => session.send(&[SEND_PUBLIC_KEY]).await?,
            [MORE_DATA, key @ ..] => session.send(&encrypt(password, &nonce, key)?).await?,
            [EOF, ..] => {
                let switch: AuthSwitchRequest = ParseBuf(&reply).parse(()).map_err(|_| unsupported("old password"))?;
                let plugin = switch.auth_plugin();
                nonce = match plugin {
                    // Its nonce may end in a zero, which `plugin_data` would take for a terminator.
                    AuthPlugin::Ed25519 => reply[reply.len().saturating_sub(32)..].to_vec(),
                    _ => switch.plugin_data().to_vec(),
                };
                let in_clear = [password.as_bytes(), &[0]].concat();
                let response = match plugin {
                    AuthPlugin::MysqlClearPassword if is_private(&session.socket) => in_clear,
                    AuthPlugin::MysqlClearPassword => {
                        return Err(Error::new(
                            "the account logs in with mysql_clear_password, and the connection has no TLS",
                        )
                        .help(
                            "turn TLS on in the server and connect with sslMode=VERIFY_IDENTITY, or use a Unix socket",
                        ));
                    }
                    // This one does not trust a Unix socket.
                    _ if plugin.as_bytes() == SHA256_PASSWORD => {
                        match session.socket.is_encrypted || password.is_empty() {
                            true => in_clear,
                            false => vec![SEND_SHA256_KEY],
                        }
                    }
                    _ => proof(&plugin, password, &nonce)?,
                };
                session.send(&response).await?;
            }
            _ => return Err(Error::protocol("a reply to a login")),
        }
    }
}

/// Whether nobody on the way can read a password.
fn is_private(socket: &Socket) -> bool {
    socket.is_encrypted || socket.is_local()
}

fn proof(plugin: &AuthPlugin<'_>, password: &str, nonce: &[u8]) -> Result<Vec<u8>> {
    match plugin {
        AuthPlugin::MysqlNativePassword | AuthPlugin::CachingSha2Password | AuthPlugin::Ed25519 => {
            Ok(plugin.gen_data(Some(password), nonce).map(|proof| proof.to_vec()).unwrap_or_default())
        }
        other => Err(unsupported(&String::from_utf8_lossy(other.as_bytes()))),
    }
}

fn encrypt(password: &str, nonce: &[u8], public_key: &[u8]) -> Result<Vec<u8>> {
    let masked: Vec<_> =
        password.bytes().chain([0]).zip(nonce.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect();
    // The library panics on a malformed key, and on a password too long for it.
    std::panic::catch_unwind(|| mysql_common::crypto::encrypt(&masked, public_key)).map_err(|_| {
        Error::new("cannot encrypt the password with the server's public key").help("use a shorter password")
    })
}

fn unsupported(plugin: &str) -> Error {
    Error::new(format!("the account logs in with {plugin}, which sqarrow does not have"))
        .help("use an account with caching_sha2_password, sha256_password, mysql_native_password, mysql_clear_password or ed25519")
}

//! One login to the FTP server.

use std::time::Duration;

use suppaftp::tokio::{AsyncRustlsConnector, AsyncRustlsFtpStream, AsyncRustlsStream, TransferStream};
use suppaftp::types::{FileType, FormatControl};
use suppaftp::{FtpError, FtpResult, Mode, Status};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::db::socket::within;
use crate::db::{Endpoint, tls};
use crate::{Error, ErrorKind, Result, Secret};

const LISTING_BYTES: u64 = 64 << 20;

pub type Transfer = TransferStream<AsyncRustlsStream>;

pub struct Session {
    ftp: AsyncRustlsFtpStream,
    timeout: Option<Duration>,
}

impl Session {
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        let ftp = within(endpoint.connect_timeout, log_in(endpoint)).await.flatten();
        let ftp = ftp.map_err(|error| error.during(format_args!("cannot connect to {endpoint}")))?;
        Ok(Self { ftp, timeout: endpoint.socket_timeout })
    }

    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        within(self.timeout, work).await
    }

    pub async fn ask_for_text(&mut self, settings: &[String]) -> Result<()> {
        answered(self.timeout, self.ftp.transfer_type(FileType::Ascii(FormatControl::Default))).await?;
        for setting in settings {
            self.set(setting).await?;
        }
        Ok(())
    }

    pub async fn ask_for_records(&mut self, with_descriptors: bool) -> Result<()> {
        answered(self.timeout, self.ftp.transfer_type(FileType::Image)).await?;
        self.set(if with_descriptors { "RDW" } else { "NORDW" }).await
    }

    /// The server refuses a setting in a line before the one that says that the command was accepted.
    async fn set(&mut self, setting: &str) -> Result<()> {
        let reply = text(&answered(self.timeout, self.ftp.site(setting)).await?.body);
        match reply.trim().lines().count() {
            0 | 1 => Ok(()),
            _ => Err(Error::new(format!("the server did not take SITE {setting}: {}", one_line(&reply)))
                .help("check that it is z/OS's, and the parameter `codepage`")),
        }
    }

    /// Returns the server's reply too.
    pub async fn transfer(&mut self, command: &str) -> Result<(String, Transfer)> {
        log::debug!("FTP: {command}");
        let started = self.ftp.custom_data_command(command, &[Status::AlreadyOpen, Status::AboutToSend]);
        answered(self.timeout, started).await.map(|(reply, transfer)| (text(&reply.body), transfer))
    }

    /// A transfer that was cut short also ends with a closed connection. Only the reply tells.
    pub async fn confirm(&self, transfer: Transfer) -> Result<()> {
        answered(self.timeout, transfer.finish()).await
    }

    /// The lines that a command lists, of which there are none if nothing matches.
    pub async fn list(&mut self, command: &str) -> Result<Vec<String>> {
        let mut transfer = match self.transfer(command).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(Vec::new()),
            started => started?.1,
        };
        let mut listing = Vec::new();
        self.within((&mut transfer).take(LISTING_BYTES).read_to_end(&mut listing)).await?.map_err(lost)?;
        if listing.len() as u64 == LISTING_BYTES {
            return Err(
                Error::new("the listing is longer than 64 MiB, which is the limit").help("name a smaller data set")
            );
        }
        self.confirm(transfer).await?;
        Ok(text(&listing).lines().map(str::to_owned).collect())
    }
}

async fn log_in(endpoint: &Endpoint) -> Result<AsyncRustlsFtpStream> {
    let (host, port) = endpoint.hosts.first().ok_or_else(|| Error::new("the URL names no host"))?;
    let unreachable =
        |error| lost(error).kind(ErrorKind::Unreachable).help("check the host and the port in [[connect]]");
    let stream = TcpStream::connect((host.as_str(), *port)).await.map_err(unreachable)?;
    let server = stream.peer_addr().map_err(lost)?;
    let mut ftp = AsyncRustlsFtpStream::connect_with_stream(stream).await.map_err(failure)?;
    if endpoint.tls.mode()? >= tls::Mode::Require {
        let connector = AsyncRustlsConnector::from(endpoint.tls.connector(host)?.0);
        ftp = ftp.into_secure(connector, host).await.map_err(|error| failure(error).during("TLS failed"))?;
    }
    // Data comes from the same server, whichever address its reply names.
    ftp = ftp.passive_stream_builder(move |named| {
        Box::pin(
            async move { TcpStream::connect((server.ip(), named.port())).await.map_err(FtpError::ConnectionError) },
        )
    });
    ftp.set_mode(if server.is_ipv6() { Mode::ExtendedPassive } else { Mode::Passive });
    let (user, password) = (endpoint.login_name(), endpoint.password.as_ref().map_or("", Secret::expose));
    if [&user, password].iter().any(|word| word.contains(['\r', '\n'])) {
        return Err(
            Error::new("FTP cannot send a login that has a line break").help("check [[username]] and the password")
        );
    }
    ftp.login(user.as_str(), password).await.map_err(failure)?;
    Ok(ftp)
}

async fn answered<T>(limit: Option<Duration>, command: impl Future<Output = FtpResult<T>>) -> Result<T> {
    within(limit, command).await?.map_err(failure)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn one_line(reply: &str) -> String {
    reply.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn lost(error: std::io::Error) -> Error {
    Error::lost(error).help("check the server and the network")
}

fn failure(error: FtpError) -> Error {
    let reply = match error {
        FtpError::ConnectionError(error) => return lost(error),
        FtpError::UnexpectedResponse(reply) => one_line(&text(&reply.body)),
        FtpError::SecureError(cause) => {
            return Error::new(cause)
                .help("name the certificate's authority with sslrootcert=FILE, and a host that it has");
        }
        other => return Error::new(other.to_string()).kind(ErrorKind::ConnectionLost).help("check the server"),
    };
    // The server also answers 550 where the account lacks the right, which must not pass for an empty listing.
    let is_missing =
        ["no data sets found", "no members found"].iter().any(|words| reply.to_lowercase().contains(words));
    let (kind, help) = match reply.get(..3).unwrap_or_default() {
        "550" if is_missing => (ErrorKind::NotFound, "check the name"),
        "421" | "425" | "426" => {
            (ErrorKind::ConnectionLost, "check the server, and that its passive ports can be reached")
        }
        "450" => (ErrorKind::Busy, "another job holds the data set; run this one after it"),
        "451" => (ErrorKind::Failed, "see the server's log"),
        _ if reply.contains("TLS") => {
            (ErrorKind::Other, "use ftps:// for a server that has TLS, and ftp:// for one that has none")
        }
        "530" => (ErrorKind::Other, "check [[username]] and the password; a few wrong ones revoke an account"),
        _ => (ErrorKind::Other, "check the data set's name, and the account's rights"),
    };
    Error::new(format!("the server answered {reply}")).kind(kind).help(help)
}

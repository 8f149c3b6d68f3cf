//! TLS to a database, from the parameters of libpq, pgJDBC, Connector/J and MariaDB's driver.

mod files;
mod verifier;

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::{env, io};

use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, InconsistentKeys};
use tokio_rustls::TlsConnector;

use super::Dialect;
use crate::store::variable;
use crate::{Error, Result, Secret};
use verifier::Verifier;

/// From the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Disable,
    /// Only if the server refuses a plain connection.
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// A file of PEM or DER, or a Java key store.
#[derive(Debug, Clone, Default)]
struct Source {
    path: Option<PathBuf>,
    password: Option<Secret>,
}

#[derive(Debug, Clone, Default)]
pub struct Tls {
    follows_libpq: bool,
    /// By `sslmode`, which wins over the older switches.
    mode: Option<Mode>,
    switch: Option<bool>,
    is_required: bool,
    /// Unless TLS is switched off.
    is_verified: bool,
    trusts_anyone: bool,
    roots: Source,
    certificate: Option<PathBuf>,
    key: Source,
    only_tls13: bool,
}

/// In place of a file of certificates.
const SYSTEM: &str = "system";

impl Tls {
    pub fn new(dialect: Dialect) -> Self {
        Self { follows_libpq: dialect.capabilities().follows_libpq, ..Self::default() }
    }

    /// Returns whether the parameter concerns TLS. One that does and is unknown is refused, lest a demand be dropped.
    pub fn set(&mut self, name: &str, value: &str, flag: impl Fn() -> Result<bool>) -> Result<bool> {
        let path = value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value);
        let path = || (!path.is_empty()).then(|| path.into());
        match plain(name).as_str() {
            "sslmode" => self.mode = Some(parse_mode(value)?),
            "ssl" | "usessl" => self.switch = Some(flag()?),
            "requiressl" => self.is_required = flag()?,
            "verifyservercertificate" => self.is_verified = flag()?,
            "trustservercertificate" => self.trusts_anyone = flag()?,
            "sslfactory" if value.ends_with(".NonValidatingFactory") => self.trusts_anyone = true,
            "sslfactory" if value.ends_with(".DefaultJavaSSLFactory") => self.roots.path = Some(SYSTEM.into()),
            "sslfactory" if value.ends_with(".LibPQFactory") => {}
            "sslrootcert" | "sslca" | "serversslcert" | "trustcertificatekeystoreurl" | "truststore" => {
                self.roots.path = path()
            }
            "trustcertificatekeystorepassword" | "truststorepassword" => self.roots.password = Some(Secret::new(value)),
            "sslcert" => self.certificate = path(),
            "sslkey" | "clientcertificatekeystoreurl" | "keystore" => self.key.path = path(),
            "sslpassword" | "clientcertificatekeystorepassword" | "keystorepassword" => {
                self.key.password = Some(Secret::new(value))
            }
            "tlsversions" | "enabledtlsprotocols" | "enabledsslprotocolsuites" | "sslminprotocolversion" => {
                self.only_tls13 = value.trim().eq_ignore_ascii_case("TLSv1.3")
            }
            // A store's first bytes tell its type.
            "trustcertificatekeystoretype" | "clientcertificatekeystoretype" | "truststoretype" | "keystoretype" => {}
            "sslcompression" | "sslsni" | "sslnegotiation" | "sslresponsetimeout" => {}
            "channelbinding" | "gssencmode" if !value.eq_ignore_ascii_case("require") => {}
            other
                if other.contains("ssl")
                    || other.contains("tls")
                    || ["channelbinding", "gssencmode"].contains(&other) =>
            {
                return Err(Error::new(format!(
                    "the connection parameter `{name}` asks for a protection that sqarrow does not have"
                ))
                .help("remove it; sslmode=verify-full checks the server's certificate and name"));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// What was asked for, if anything was.
    fn asked(&self) -> Result<Option<Mode>> {
        let has_roots = self.roots.path.is_some();
        let is_set = |name: &str, value: Option<&str>| {
            self.follows_libpq
                && env::var(name).is_ok_and(|set| !set.is_empty() && value.is_none_or(|value| set == value))
        };
        let demands = [
            ("PGCHANNELBINDING", Some("require")),
            ("PGGSSENCMODE", Some("require")),
            ("PGSSLCRL", None),
            ("PGSSLCRLDIR", None),
        ];
        if let Some((name, _)) = demands.into_iter().find(|(name, value)| is_set(name, *value)) {
            return Err(Error::new(format!("{name} asks for a protection that sqarrow does not have")).help("unset it"));
        }
        let by_switch = match self.switch.filter(|_| !self.is_required).or(self.is_required.then_some(true)) {
            Some(true) if self.follows_libpq && !self.trusts_anyone => Some(Mode::VerifyFull),
            Some(false) if !self.follows_libpq => Some(Mode::Disable),
            _ if self.is_verified => Some(Mode::VerifyCa),
            Some(true) => Some(Mode::Require),
            _ => is_set("PGREQUIRESSL", Some("1")).then_some(Mode::Require),
        };
        let of_environment = env::var("PGSSLMODE").ok().filter(|mode| self.follows_libpq && !mode.is_empty());
        let mode = self.mode.or(by_switch).map(Ok).or(of_environment.as_deref().map(parse_mode)).transpose()?;
        Ok(match mode {
            None if self.roots.path.as_ref().is_some_and(|path| path.as_os_str() == SYSTEM) => Some(Mode::VerifyFull),
            // Whoever names an authority wants it used.
            None | Some(Mode::Require) if has_roots && !self.trusts_anyone => Some(Mode::VerifyCa),
            Some(Mode::Require) if self.usual_file("PGSSLROOTCERT", "root.crt").is_some() && !self.trusts_anyone => {
                Some(Mode::VerifyCa)
            }
            None if self.key.path.is_some() => Some(Mode::Require),
            mode => mode,
        })
    }

    pub fn mode(&self) -> Result<Mode> {
        Ok(self.asked()?.unwrap_or(Mode::Prefer))
    }

    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self.clone() }
    }

    /// Fails, or says so, if going on without it is less than was asked for.
    pub fn note_not_offered(&self) -> Result<()> {
        static SAID: Once = Once::new();
        match self.asked()? {
            Some(Mode::Require | Mode::VerifyCa | Mode::VerifyFull) => {
                return Err(Error::new("the server offers no TLS, and the connection's parameters demand it")
                    .help("turn it on in the server, or accept a plain connection with sslmode=disable"));
            }
            Some(Mode::Prefer) => {
                SAID.call_once(|| log::info!("The server offers no TLS, so the connection is not encrypted."))
            }
            _ => log::debug!("the server offers no TLS"),
        }
        Ok(())
    }

    /// Where libpq and pgJDBC look.
    fn usual_file(&self, name_of_variable: &str, name: &str) -> Option<PathBuf> {
        let in_home = env::home_dir().map(|home| home.join(".postgresql").join(name)).filter(|path| path.exists());
        variable(name_of_variable).or(in_home).filter(|_| self.follows_libpq)
    }

    pub fn connector(&self, host: &str) -> Result<(TlsConnector, ServerName<'static>)> {
        let (mode, provider) = (self.mode()?, Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let roots = match self.roots.path.clone().or(self.usual_file("PGSSLROOTCERT", "root.crt")) {
            _ if mode < Mode::VerifyCa => Vec::new(),
            Some(path) if path.as_os_str() != SYSTEM => files::certificates(&path, self.roots.password.as_ref())?,
            // Anyone can have a public authority's certificate for some name.
            _ if mode == Mode::VerifyCa && self.follows_libpq => {
                return Err(Error::new("sslmode=verify-ca needs the certificate of the server's authority")
                    .help("name it with sslrootcert=FILE, or use sslmode=verify-full with the system's"));
            }
            _ => rustls_native_certs::load_native_certs().certs,
        };
        let versions = if self.only_tls13 { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        let verifier = Arc::new(Verifier::new(mode, roots, provider.signature_verification_algorithms));
        let unusable = |error| {
            Error::new(format!("cannot use the client's certificate: {error}")).help("check that the key belongs to it")
        };
        let builder =
            ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(versions).map_err(unusable)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let certificate = self.certificate.clone().or(self.usual_file("PGSSLCERT", "postgresql.crt"));
        let usual_key =
            || self.usual_file("PGSSLKEY", "postgresql.key").or(self.usual_file("PGSSLKEY", "postgresql.pk8"));
        let config =
            match self.key.path.clone().or(certificate.as_ref().and_then(|_| usual_key())).or(certificate.clone()) {
                None => builder.with_no_client_auth(),
                Some(key) => {
                    let (chain, key) = files::identity(certificate.as_deref(), &key, self.key.password.as_ref())?;
                    let identity =
                        CertifiedKey::new(chain, provider.key_provider.load_private_key(key).map_err(unusable)?);
                    // A certificate of X.509's first version cannot be parsed here, but servers take it.
                    if let Err(error @ rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) =
                        identity.keys_match()
                    {
                        return Err(unusable(error));
                    }
                    builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
                }
            };
        let name = ServerName::try_from(host.to_owned()).map_err(|_| {
            Error::new(format!("`{host}` is not a name that TLS can use")).help("use the server's address")
        })?;
        Ok((Arc::new(config).into(), name))
    }
}

fn plain(word: &str) -> String {
    word.to_ascii_lowercase().replace(['_', '-'], "")
}

fn parse_mode(value: &str) -> Result<Mode> {
    Ok(match plain(value).as_str() {
        "disable" | "disabled" => Mode::Disable,
        "allow" => Mode::Allow,
        "prefer" | "preferred" => Mode::Prefer,
        "require" | "required" | "trust" => Mode::Require,
        "verifyca" => Mode::VerifyCa,
        "verifyfull" | "verifyidentity" => Mode::VerifyFull,
        _ => {
            return Err(Error::new(format!("`sslmode` cannot be {value:?}"))
                .help("use disable, allow, prefer, require, verify-ca or verify-full"));
        }
    })
}

/// The failure, if it is one of TLS that another try would only repeat.
pub fn refusal(error: &io::Error) -> Option<Error> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    let cause = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let help = match cause {
        rustls::Error::DecryptError => return None,
        rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => "connect by a name that the certificate has as a subjectAltName, or use sslmode=verify-ca",
        rustls::Error::InvalidCertificate(other) if format!("{other:?}").contains("UnsupportedCertVersion") => {
            "the server's certificate is of X.509's first version; issue it again with a subjectAltName"
        }
        rustls::Error::InvalidCertificate(_) => {
            "check the server's certificate, and name its authority's with sslrootcert=FILE or ssl-ca=FILE"
        }
        rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA,
        ) => "give a client certificate that the server trusts, with sslcert=FILE and sslkey=FILE",
        _ => "sqarrow needs TLS 1.2 or later, with ECDHE; sslmode=disable connects without encryption",
    };
    Some(Error::new(format!("TLS failed: {cause}")).help(help))
}

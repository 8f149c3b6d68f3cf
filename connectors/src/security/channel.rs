//! TLS between two processes that share a key. Each side shows the key's public half (RFC 7250) and proves that it holds
//! the other, so no authority is needed.

use std::io;
use std::sync::Arc;

use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

pub type Channel = TlsStream<TcpStream>;

/// What goes before the seed in the PKCS #8 form of an Ed25519 key.
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

#[derive(Clone)]
pub struct SharedKey {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl SharedKey {
    /// In hex, for [`SharedKey::new`].
    pub fn random_seed() -> io::Result<String> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(hex::encode(seed))
    }

    pub fn new(seed: &str) -> io::Result<Self> {
        let seed = hex::decode(seed).map_err(io::Error::other)?;
        Self::of_pkcs8([ED25519_PREFIX, &seed].concat().into()).map_err(io::Error::other)
    }

    fn of_pkcs8(private: PrivatePkcs8KeyDer<'static>) -> Result<Self, rustls::Error> {
        let (provider, only_tls13) = (Arc::new(aws_lc_rs::default_provider()), &[&rustls::version::TLS13]);
        let key = provider.key_provider.load_private_key(private.into())?;
        let public = key.public_key().ok_or(rustls::InconsistentKeys::Unknown)?.to_vec();
        let identity = Arc::new(CertifiedKey::new(vec![public.clone().into()], key));
        let verifier = Arc::new(SameKey { public, algorithms: provider.signature_verification_algorithms });
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(only_tls13)?
            .with_client_cert_verifier(verifier.clone())
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity.clone())));
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(only_tls13)?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(identity)));
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<Channel> {
        Ok(self.acceptor.accept(tuned(socket)?).await?.into())
    }

    pub async fn connect(&self, socket: TcpStream) -> io::Result<Channel> {
        let name = ServerName::from(socket.peer_addr()?.ip());
        Ok(self.connector.connect(name, tuned(socket)?).await?.into())
    }
}

fn tuned(socket: TcpStream) -> io::Result<TcpStream> {
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(std::time::Duration::from_secs(60)))?;
    socket.set_nodelay(true).map(|()| socket)
}

#[derive(Debug)]
struct SameKey {
    public: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl SameKey {
    fn check(&self, shown: &[u8]) -> Result<(), rustls::Error> {
        if shown == self.public { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that the verifiers of both sides have alike.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            verify_tls13_signature_with_raw_key(message, &self.public.as_slice().into(), signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    signatures!();

    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for SameKey {
    signatures!();

    fn root_hint_subjects(&self) -> &[rustls::DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    async fn are_joined(server: &str, client: &str) -> (bool, bool) {
        let (server, client) = (SharedKey::new(server).unwrap(), SharedKey::new(client).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (accepted, connected) =
            tokio::join!(server.accept(listener.accept().await.unwrap().0), client.connect(socket));
        (accepted.is_ok(), connected.is_ok())
    }

    #[tokio::test]
    async fn only_holders_of_the_same_key_are_joined() {
        let (one, other) = (SharedKey::random_seed().unwrap(), SharedKey::random_seed().unwrap());
        assert_eq!(are_joined(&one, &one).await, (true, true));
        assert_eq!(are_joined(&one, &other).await, (false, false));
    }
}

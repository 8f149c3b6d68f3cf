//! Certificates and keys, from PEM, DER, PKCS #12 or JKS files.

use std::path::Path;

use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::security::keystore::{self, Entry};
use crate::{Error, Result, Secret};

type Chain = Vec<CertificateDer<'static>>;

#[derive(Default)]
struct Contents {
    certificates: Chain,
    key: Option<PrivateKeyDer<'static>>,
}

pub fn certificates(path: &Path, password: Option<&Secret>) -> Result<Chain> {
    let certificates = read(path, password, false)?.certificates;
    if certificates.is_empty() { Err(unusable(path, "it holds no certificate")) } else { Ok(certificates) }
}

/// The file of the key may hold its certificates too.
pub fn identity(
    certificate: Option<&Path>,
    key: &Path,
    password: Option<&Secret>,
) -> Result<(Chain, PrivateKeyDer<'static>)> {
    let contents = read(key, password, true)?;
    let no_key = || {
        unusable(key, "it holds no private key, or an encrypted one")
            .help("name the key with sslkey=FILE; `openssl pkey -in FILE` decrypts one")
    };
    let private = contents.key.ok_or_else(no_key)?;
    match certificate {
        _ if !contents.certificates.is_empty() => Ok((contents.certificates, private)),
        Some(path) => Ok((certificates(path, password)?, private)),
        None => Err(unusable(key, "there is no certificate for the key").help("name it with sslcert=FILE")),
    }
}

fn read(path: &Path, password: Option<&Secret>, wants_key: bool) -> Result<Contents> {
    let (bytes, password) = (std::fs::read(path).map_err(|error| unusable(path, error))?, password.map(Secret::expose));
    let contents = match &bytes[..] {
        bytes if keystore::is_java_store(bytes) => {
            of_java_store(bytes, password, wants_key).map_err(|error| error.cause)
        }
        // In DER, PKCS #12 starts with its version, 3; a key with another number; and a certificate with none.
        [0x30, 0x82, _, _, 2, 1, 3, ..] | [0x30, 0x83, _, _, _, 2, 1, 3, ..] | [0x30, 0x80, 2, 1, 3, ..] => {
            of_pkcs12(&bytes, password.unwrap_or_default(), wants_key)
        }
        [0x30, 0x80..=0x84, ..] if wants_key => Ok(Contents { key: bytes.try_into().ok(), certificates: Vec::new() }),
        [0x30, 0x80..=0x84, ..] => Ok(Contents { certificates: vec![bytes.into()], key: None }),
        text => CertificateDer::pem_slice_iter(text)
            .collect::<Result<_, _>>()
            .map(|certificates| Contents { certificates, key: PrivateKeyDer::from_pem_slice(text).ok() })
            .map_err(|error| error.to_string()),
    };
    contents.map_err(|cause| unusable(path, cause))
}

fn of_java_store(bytes: &[u8], password: Option<&str>, wants_key: bool) -> Result<Contents> {
    let mut contents = Contents::default();
    for (_, entry) in keystore::entries(bytes, password)? {
        match entry {
            Entry::Certificate(der) if !wants_key => contents.certificates.push(der.to_vec().into()),
            Entry::Key { protected, chain } if wants_key => {
                let key = keystore::private_key(protected, password.unwrap_or_default())?.try_into().ok();
                return Ok(Contents { certificates: chain.iter().map(|der| der.to_vec().into()).collect(), key });
            }
            _ => {}
        }
    }
    Ok(contents)
}

fn of_pkcs12(bytes: &[u8], password: &str, wants_key: bool) -> Result<Contents, String> {
    let policy = if wants_key { Pkcs12ImportPolicy::Strict } else { Pkcs12ImportPolicy::Raw };
    let store = KeyStore::from_pkcs12(bytes, password, policy)
        .map_err(|error| format!("its password is wrong, or it is damaged: {error}"))?;
    let der = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
    let trusted = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::Certificate(certificate) => Some(der(certificate)),
        _ => None,
    });
    Ok(match store.private_key_chain().filter(|_| wants_key) {
        Some((_, chain)) => Contents {
            certificates: chain.certs().iter().map(der).collect(),
            key: chain.key().as_der().to_vec().try_into().ok(),
        },
        None => Contents { certificates: trusted.collect(), key: None },
    })
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot use {} for TLS: {cause}", path.display()))
        .help("name a local PEM, DER, PKCS #12 or JKS file, with its password if it has one")
}

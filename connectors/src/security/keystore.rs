//! Java's JKS and JCEKS key stores.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use md5::Md5;
use sha1::Sha1;

use super::serialized::{self, counted, number};
use crate::{Error, Result};

/// The JDK's own limit.
const MAX_ITERATIONS: usize = 5_000_000;
const SHA1_BYTES: usize = 20;

pub enum Entry<'a> {
    Certificate(&'a [u8]),
    Key { protected: &'a [u8], chain: Vec<&'a [u8]> },
    Secret { parameters: &'a [u8], sealed: &'a [u8] },
}

pub fn is_java_store(bytes: &[u8]) -> bool {
    matches!(bytes, [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..])
}

/// By alias. With a password, the store is first checked against it.
pub fn entries<'a>(bytes: &'a [u8], password: Option<&str>) -> Result<Vec<(String, Entry<'a>)>> {
    let damaged = || Error::new("it is not a JCEKS or JKS store, or is damaged");
    let (content, digest) =
        bytes.split_last_chunk::<SHA1_BYTES>().filter(|_| is_java_store(bytes)).ok_or_else(damaged)?;
    if password.is_some_and(|password| sha1(password, &[b"Mighty Aphrodite", content]) != *digest) {
        return Err(Error::new("its password is wrong, or it is damaged"));
    }
    let mut input = content.get(4..).and_then(|rest| rest.strip_prefix(&[0, 0, 0, 2])).ok_or_else(damaged)?;
    let count = number(&mut input, 4).ok_or_else(damaged)?;
    (0..count).map(|_| entry(&mut input).ok_or_else(damaged)).collect()
}

fn entry<'a>(input: &mut &'a [u8]) -> Option<(String, Entry<'a>)> {
    let (tag, alias, _date) = (number(input, 4)?, counted(input, 2)?, input.split_off(..8)?);
    let certificate = |input: &mut &'a [u8]| counted(input, 2).and_then(|_kind| counted(input, 4));
    let entry = match tag {
        1 => Entry::Key {
            protected: counted(input, 4)?,
            chain: (0..number(input, 4)?).map(|_| certificate(input)).collect::<Option<_>>()?,
        },
        2 => Entry::Certificate(certificate(input)?),
        3 => match serialized::byte_arrays(input)?[..] {
            [parameters, sealed] => Entry::Secret { parameters, sealed },
            _ => return None,
        },
        _ => return None,
    };
    Some((String::from_utf8_lossy(alias).into_owned(), entry))
}

/// Opens an [`Entry::Secret`], which is sealed by the JDK's PBEWithMD5AndTripleDES.
pub fn secret(parameters: &[u8], sealed: &[u8], password: &str) -> Result<Vec<u8>> {
    use md5::Digest;
    let open = || {
        let mut fields = element(&mut &parameters[..])?;
        let (salt, mut count) = (element(&mut fields)?, element(&mut fields)?);
        let width = count.len().min(4);
        let iterations = number(&mut count, width).filter(|&iterations| iterations <= MAX_ITERATIONS)?;
        let stretch = |half: &[u8]| {
            (0..iterations).fold(half.to_vec(), |state, _| {
                Md5::new().chain_update(state).chain_update(password).finalize().to_vec()
            })
        };
        let derived = [stretch(salt.get(..4)?), stretch(salt.get(4..8)?)].concat();
        let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(derived.get(..24)?, derived.get(24..)?).ok()?;
        let object = cipher.decrypt_padded_vec::<Pkcs7>(sealed).ok()?;
        Some(serialized::byte_arrays(&mut &object[..])?.first()?.to_vec())
    };
    open().ok_or_else(|| Error::new("the entry has another password than the store, or is damaged"))
}

/// Opens an [`Entry::Key`] of a JKS store, to PKCS #8.
pub fn private_key(mut protected: &[u8], password: &str) -> Result<Vec<u8>> {
    let mut open = || {
        let mut fields = element(&mut protected)?;
        let (_algorithm, content) = (element(&mut fields)?, element(&mut fields)?);
        let (salt, rest) = content.split_first_chunk::<SHA1_BYTES>()?;
        let (masked, digest) = rest.split_last_chunk::<SHA1_BYTES>()?;
        let masks = std::iter::successors(Some(*salt), |last| Some(sha1(password, &[last]))).skip(1).flatten();
        let key: Vec<_> = masked.iter().zip(masks).map(|(byte, mask)| byte ^ mask).collect();
        (sha1(password, &[&key]) == *digest).then_some(key)
    };
    open().ok_or_else(|| Error::new("its key has another password, or is protected as only JCEKS does"))
}

fn sha1(password: &str, parts: &[&[u8]]) -> [u8; SHA1_BYTES] {
    use sha1::Digest;
    let start = Sha1::new_with_prefix(password.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    parts.iter().fold(start, Sha1::chain_update).finalize().into()
}

/// The content of the next element of DER.
fn element<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    match *input.split_off(..2)? {
        [_, length @ 0..=0x7f] => input.split_off(..usize::from(length)),
        [_, width @ 0x81..=0x84] => counted(input, usize::from(width & 7)),
        _ => None,
    }
}

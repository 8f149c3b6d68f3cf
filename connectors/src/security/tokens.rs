//! The delegation tokens that Oozie and YARN leave in `HADOOP_TOKEN_FILE_LOCATION`, in either of Hadoop's forms.

use std::net::ToSocketAddrs;

use prost::Message;

use crate::{Error, Result};

#[derive(Message)]
pub struct Token {
    #[prost(bytes = "vec", tag = "1")]
    pub identifier: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub password: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    kind: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    service: Vec<u8>,
}

#[derive(Message)]
struct Aliased {
    #[prost(message, optional, tag = "2")]
    token: Option<Token>,
}

#[derive(Message)]
struct Credentials {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<Aliased>,
}

pub fn find(kind: &str) -> Result<Option<Token>> {
    Ok(all()?.into_iter().find(|token| token.kind == kind.as_bytes()))
}

/// Hadoop names a NameNode in its token by address. This is that address, if `HOST:PORT` has a token only so.
pub fn address_in_token(name_node: &str) -> Result<Option<String>> {
    let tokens = all()?;
    let has_token = |service: &str| tokens.iter().any(|token| token.service == service.as_bytes());
    if tokens.is_empty() || has_token(name_node) {
        return Ok(None);
    }
    Ok(name_node
        .to_socket_addrs()
        .into_iter()
        .flatten()
        .map(|address| address.to_string())
        .find(|address| has_token(address)))
}

fn all() -> Result<Vec<Token>> {
    let Some(path) = std::env::var_os("HADOOP_TOKEN_FILE_LOCATION").filter(|path| !path.is_empty()) else {
        return Ok(Vec::new());
    };
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read the tokens in {}: {cause}", path.display()))
            .help("correct HADOOP_TOKEN_FILE_LOCATION, or unset it")
    };
    let tokens = match &std::fs::read(&path).map_err(|error| unreadable(&error))?[..] {
        [b'H', b'D', b'T', b'S', 0, rest @ ..] => writable(rest),
        [b'H', b'D', b'T', b'S', 1, rest @ ..] => Credentials::decode_length_delimited(rest)
            .ok()
            .map(|all| all.tokens.into_iter().filter_map(|entry| entry.token).collect()),
        _ => None,
    };
    tokens.ok_or_else(|| unreadable(&"it is not a file of tokens"))
}

fn writable(mut input: &[u8]) -> Option<Vec<Token>> {
    let count = number(&mut input)?;
    let mut bytes = || number(&mut input).and_then(|length| input.split_off(..length)).map(<[u8]>::to_vec);
    let token = |_| {
        let [_alias, identifier, password, kind, service] = [bytes()?, bytes()?, bytes()?, bytes()?, bytes()?];
        Some(Token { identifier, password, kind, service })
    };
    (0..count).map(token).collect()
}

/// Hadoop's integer of variable length, if it is not negative.
fn number(input: &mut &[u8]) -> Option<usize> {
    match *input.split_off_first()? as i8 {
        small @ 0.. => Some(small as usize),
        mark @ -116..=-113 => {
            Some(input.split_off(..(-112 - mark) as usize)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
        }
        _ => None,
    }
}

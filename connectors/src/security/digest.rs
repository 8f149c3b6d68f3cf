//! SASL's DIGEST-MD5 mechanism (RFC 2831), which is how Hive takes a delegation token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest as _, Md5};
use rc4::{Rc4, StreamCipher};

use super::tokens::Token;
use super::{Mechanism, Protection};
use crate::{Error, Result};

/// Hadoop names no protocol, and calls every server `default`.
const URI: &str = "null/default";
const MAC_BYTES: usize = 10;

pub struct Digest {
    user: String,
    password: String,
    own_nonce: String,
    /// Once the challenge is answered: the proof that the server owes, and the protection that follows.
    answered: Option<(String, Option<Layer>)>,
    is_complete: bool,
}

struct Layer {
    sending: Direction,
    receiving: Direction,
}

struct Direction {
    signer: Hmac<Md5>,
    cipher: Option<Rc4>,
    count: u32,
}

fn md5(parts: &[&[u8]]) -> [u8; 16] {
    parts.iter().fold(Md5::new(), |hash, part| hash.chain_update(part)).finalize().into()
}

/// The items of a setting in a challenge.
fn setting<'a>(challenge: &'a str, name: &str) -> Vec<&'a str> {
    let label = format!("{name}=");
    let start = challenge.match_indices(&label).map(|(at, _)| at).find(|&at| at == 0 || challenge[..at].ends_with(','));
    let rest = start.map_or("", |at| &challenge[at + label.len()..]);
    let value = rest.strip_prefix('"').map_or(rest.split(',').next(), |quoted| quoted.split('"').next());
    value.unwrap_or_default().split(',').map(str::trim).collect()
}

impl Digest {
    pub fn new(token: &Token) -> Result<Self> {
        let mut random = [0; 18];
        getrandom::fill(&mut random).map_err(|error| Error::new(format!("there are no random numbers: {error}")))?;
        let [user, password, own_nonce] =
            [&token.identifier[..], &token.password, &random].map(|bytes| STANDARD.encode(bytes));
        Ok(Self { user, password, own_nonce, answered: None, is_complete: false })
    }

    fn answer(&mut self, challenge: &str) -> Result<String> {
        let Self { user, password, own_nonce, .. } = &*self;
        let (realm, nonce, offered) =
            (setting(challenge, "realm")[0], setting(challenge, "nonce")[0], setting(challenge, "qop"));
        let has_rc4 = setting(challenge, "cipher").contains(&"rc4");
        let qop = ["auth-conf", "auth-int", "auth"]
            .into_iter()
            .find(|qop| offered.contains(qop) && (has_rc4 || *qop != "auth-conf"));
        let qop = qop.ok_or_else(|| {
            Error::new("the server offers no protection that sqarrow has").help("allow the cipher rc4, or use a keytab")
        })?;
        let secret = md5(&[
            &md5(&[format!("{user}:{realm}:{password}").as_bytes()]),
            format!(":{nonce}:{own_nonce}").as_bytes(),
        ]);
        let proof = |method: &str| {
            let padding = if qop == "auth" { String::new() } else { format!(":{}", "0".repeat(32)) };
            let request = hex::encode(md5(&[format!("{method}:{URI}{padding}").as_bytes()]));
            hex::encode(md5(&[
                format!("{}:{nonce}:00000001:{own_nonce}:{qop}:{request}", hex::encode(secret)).as_bytes()
            ]))
        };
        let cipher = if qop == "auth-conf" { ",cipher=\"rc4\"" } else { "" };
        let answer = format!(
            "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,cnonce=\"{own_nonce}\",\
             digest-uri=\"{URI}\",maxbuf=65536,response={},qop={qop}{cipher}",
            proof("AUTHENTICATE")
        );
        let direction = |way: &str| {
            let signing = md5(&[&secret, format!("Digest session key to {way} signing key magic constant").as_bytes()]);
            let sealing = md5(&[&secret, format!("Digest H(A1) to {way} sealing key magic constant").as_bytes()]);
            let cipher = Rc4::new_from_slice(&sealing).ok().filter(|_| qop == "auth-conf");
            Some(Direction { signer: Hmac::new_from_slice(&signing).ok()?, cipher, count: 0 })
        };
        let layer = direction("client-to-server").zip(direction("server-to-client")).filter(|_| qop != "auth");
        self.answered = Some((proof(""), layer.map(|(sending, receiving)| Layer { sending, receiving })));
        Ok(answer)
    }
}

impl Mechanism for Digest {
    fn name(&self) -> &'static str {
        "DIGEST-MD5"
    }

    fn remedy(&self) -> &'static str {
        "the delegation token in HADOOP_TOKEN_FILE_LOCATION may have expired: get a new one, or give [[principal]] and [[keytab]]"
    }

    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>> {
        let challenge = String::from_utf8_lossy(challenge);
        match &self.answered {
            None if challenge.is_empty() => {}
            None => return self.answer(&challenge).map(String::into_bytes),
            Some((proof, _)) if setting(&challenge, "rspauth") == [proof] => self.is_complete = true,
            Some(_) => return Err(Error::protocol("a wrong proof that it knows the token")),
        }
        Ok(Vec::new())
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn into_protection(self: Box<Self>) -> Option<Box<dyn Protection>> {
        Some(Box::new(self.answered?.1?))
    }
}

impl Direction {
    /// Counts the message.
    fn sign(&mut self, message: &[u8]) -> Hmac<Md5> {
        let signer = self.signer.clone().chain_update(self.count.to_be_bytes()).chain_update(message);
        self.count = self.count.wrapping_add(1);
        signer
    }

    fn apply_cipher(&mut self, bytes: &mut [u8]) {
        self.cipher.iter_mut().for_each(|cipher| cipher.apply_keystream(bytes));
    }
}

impl Protection for Layer {
    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        let count = self.sending.count;
        let mut wrapped = [message, &self.sending.sign(message).finalize().into_bytes()[..MAC_BYTES]].concat();
        self.sending.apply_cipher(&mut wrapped);
        Ok([&wrapped[..], &[0, 1], &count.to_be_bytes()].concat())
    }

    fn unwrap(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        let forged = || Error::protocol("a message with a wrong signature");
        // A type and a count end it, which the signature covers too.
        let mut body = message[..message.len().saturating_sub(6)].to_vec();
        self.receiving.apply_cipher(&mut body);
        let signature = body.split_off(body.len().checked_sub(MAC_BYTES).ok_or_else(forged)?);
        self.receiving.sign(&body).verify_truncated_left(&signature).map_err(|_| forged())?;
        Ok(body)
    }
}

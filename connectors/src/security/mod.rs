//! Logging in to the services of a secured cluster: by Kerberos, or by a delegation token. Also Java's key stores,
//! and the channel to a cluster's workers.

pub mod channel;
mod digest;
mod gssapi;
mod kerberos;
pub mod keystore;
mod serialized;
mod tokens;

pub use tokens::address_in_token;

use crate::Result;

pub const NO_TICKET: &str =
    "run kinit, or give [[principal]] and [[keytab]]; under Oozie, give the action a credential for this service";

#[derive(Debug, Clone)]
pub struct Keytab {
    pub principal: String,
    pub path: String,
}

impl Keytab {
    /// Fails unless it gives a ticket.
    pub(crate) fn check(&self) -> Result<()> {
        gssapi::Context::new(&self.principal, Some(self)).map(drop)
    }
}

#[derive(Clone)]
pub struct Login {
    /// The server's, in which `_HOST` stands for its host.
    pub principal: String,
    /// The ticket cache serves if there is none.
    pub keytab: Option<Keytab>,
    /// The kind of delegation token that the service takes, if any.
    pub token_kind: Option<&'static str>,
}

impl Login {
    pub fn mechanism(&self, host: &str) -> Result<Box<dyn Mechanism>> {
        let token = self.token_kind.filter(|_| self.keytab.is_none()).map(tokens::find).transpose()?.flatten();
        Ok(match token {
            Some(token) => Box::new(digest::Digest::new(&token)?),
            None => Box::new(kerberos::Kerberos::new(
                &self.principal.replace("_HOST", &host.to_lowercase()),
                self.keytab.as_ref(),
            )?),
        })
    }
}

/// The client's side of a SASL exchange.
pub trait Mechanism {
    fn name(&self) -> &'static str;

    /// For a login that the server refuses.
    fn remedy(&self) -> &'static str;

    /// The first challenge is empty.
    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>>;

    fn is_complete(&self) -> bool;

    /// `None` if messages go as they are.
    fn into_protection(self: Box<Self>) -> Option<Box<dyn Protection>>;
}

/// Signs, or signs and encrypts.
pub trait Protection: Send {
    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>>;

    fn unwrap(&mut self, message: &[u8]) -> Result<Vec<u8>>;
}

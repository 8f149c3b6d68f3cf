//! SASL's GSSAPI mechanism (RFC 4752). It takes the strongest protection that the server offers.

use super::gssapi::Context;
use super::{Keytab, Mechanism, NO_TICKET, Protection};
use crate::{Error, Result};

const NONE: u8 = 1;
const INTEGRITY: u8 = 2;
const PRIVACY: u8 = 4;

pub struct Kerberos {
    context: Context,
    is_established: bool,
    layer: Option<u8>,
}

impl Kerberos {
    pub fn new(server: &str, keytab: Option<&Keytab>) -> Result<Self> {
        Ok(Self { context: Context::new(server, keytab)?, is_established: false, layer: None })
    }
}

impl Mechanism for Kerberos {
    fn name(&self) -> &'static str {
        "GSSAPI"
    }

    fn remedy(&self) -> &'static str {
        NO_TICKET
    }

    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>> {
        if !self.is_established {
            let token;
            (token, self.is_established) = self.context.step(challenge)?;
            return Ok(token);
        }
        let offered = self.context.unwrap(challenge)?.0.first().copied().unwrap_or(0);
        let layer = [PRIVACY, INTEGRITY, NONE].into_iter().find(|layer| offered & layer != 0);
        let layer = *self.layer.insert(layer.ok_or_else(|| Error::protocol("no kind of protection"))?);
        // The other three bytes are the longest message that may come.
        let most = if layer == NONE { 0 } else { 0xff };
        self.context.wrap(&[layer, most, most, most], false)
    }

    fn is_complete(&self) -> bool {
        self.layer.is_some()
    }

    fn into_protection(self: Box<Self>) -> Option<Box<dyn Protection>> {
        (self.layer != Some(NONE)).then_some(self)
    }
}

impl Protection for Kerberos {
    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        self.context.wrap(message, self.layer == Some(PRIVACY))
    }

    fn unwrap(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        match self.context.unwrap(message)? {
            (_, false) if self.layer == Some(PRIVACY) => Err(Error::protocol("a message that is not encrypted")),
            (message, _) => Ok(message),
        }
    }
}

//! One connection parameter, and those that are kept for a driver.

use std::time::Duration;

use crate::db::Endpoint;
use crate::{Error, Result, Secret};

/// A connection parameter as the user wrote it.
pub struct Parameter<'a> {
    pub name: &'a str,
    pub value: &'a str,
    /// One name, in lower case, for all the names that drivers have for it.
    pub setting: String,
}

impl Parameter<'_> {
    pub fn lower_name(&self) -> String {
        self.name.to_ascii_lowercase()
    }

    /// The value in lower case, without underscores and hyphens.
    pub fn word(&self) -> String {
        self.value.to_ascii_lowercase().replace(['_', '-'], "")
    }

    /// The error for a parameter that cannot be used. `cause` completes a sentence about it.
    pub fn refused(&self, cause: &str, help: &str) -> Error {
        Error::new(format!("the connection parameter `{}` {cause}", self.name)).help(help)
    }

    pub fn invalid(&self, expected: &str) -> Error {
        self.refused(&format!("cannot be {:?}", self.value), &format!("use {expected}"))
    }

    /// Fails if it asks for TLS or its like, for a driver that would not heed it.
    pub fn refuse_protection(&self) -> Result<()> {
        match ["ssl", "truststore", "encryption"].iter().any(|part| self.lower_name().contains(part)) {
            true => Err(self.refused(
                "asks for a protection that this driver does not have",
                "remove it, and see docs/databases.md",
            )),
            false => Ok(()),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.word().as_str() {
            "true" | "yes" | "1" | "" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(self.invalid("true or false")),
        }
    }

    /// A time limit. Zero is none.
    pub fn timeout(&self, unit: fn(u64) -> Duration) -> Result<Option<Duration>> {
        // pgJDBC's loginTimeout may have a fraction.
        let fractional = || Duration::try_from_secs_f64(self.value.parse::<f64>().ok()? * unit(1).as_secs_f64()).ok();
        let limit = self.value.parse().ok().map(unit).or_else(fractional).ok_or_else(|| self.invalid("a number"))?;
        Ok(Some(limit).filter(|limit| !limit.is_zero()))
    }
}

impl Endpoint {
    /// Keeps a parameter for the driver, in place of an earlier one of its name.
    pub(crate) fn keep(&mut self, &Parameter { name, value, .. }: &Parameter<'_>) {
        self.parameters.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
        self.parameters.push((name.to_owned(), Secret::new(value)));
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.expose())
    }

    pub(crate) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let read =
            |value: &str| match value.to_ascii_lowercase().as_str() {
                "true" | "yes" | "mandatory" | "" => Ok(true),
                "false" | "no" | "optional" => Ok(false),
                _ => Err(Error::new(format!("the connection parameter `{name}` cannot be {value:?}"))
                    .help("use true or false")),
            };
        self.parameter(name).map(read).transpose()
    }
}

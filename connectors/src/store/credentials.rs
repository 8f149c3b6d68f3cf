//! Passwords in the JCEKS stores that `hadoop credential` writes.

use std::env;

use super::Stores;
use crate::security::keystore::{self, Entry};
use crate::{Error, Result, Secret};

const PROVIDERS: &str = "hadoop.security.credential.provider.path";
const PASSWORD_FILE: &str = "hadoop.security.credstore.java-keystore-provider.password-file";
const MAX_BYTES: u64 = 16 << 20;

impl Stores {
    /// From the first store that has the alias.
    pub async fn credential(&self, alias: &str) -> Result<Secret> {
        let providers = self.config.first(&[PROVIDERS]).ok_or_else(|| {
            Error::new("no credential store is configured")
                .help(format!("name one with -D {PROVIDERS}=jceks://hdfs/PATH"))
        })?;
        let (password, mut known, mut missing) = (self.store_password()?, Vec::new(), String::new());
        for provider in providers.split(',').map(str::trim).filter(|provider| !["", "user:///"].contains(provider)) {
            let location = self.resolve(&path_of(provider)?)?;
            // As in Hadoop, a store that is not there is empty.
            if !location.exists().await? {
                missing += &format!("; {location} does not exist");
                continue;
            }
            let unreadable = |error: Error| {
                error
                    .during(format_args!("cannot read {location}"))
                    .help("give the store's password in HADOOP_CREDSTORE_PASSWORD")
            };
            for (name, entry) in
                keystore::entries(&location.read(MAX_BYTES).await?, Some(&password)).map_err(unreadable)?
            {
                match entry {
                    Entry::Secret { parameters, sealed } if name == alias.to_lowercase() => {
                        let bytes = keystore::secret(parameters, sealed, &password).map_err(unreadable)?;
                        return Ok(Secret::new(String::from_utf8_lossy(&bytes)));
                    }
                    _ => known.push(name),
                }
            }
        }
        Err(Error::new(format!("there is no alias `{alias}` in {providers}{missing}"))
            .help(crate::names::suggestion(alias, known.iter().map(String::as_str))))
    }

    fn store_password(&self) -> Result<String> {
        match (env::var("HADOOP_CREDSTORE_PASSWORD"), self.config.first(&[PASSWORD_FILE])) {
            (Ok(password), _) => Ok(password),
            (_, None) => Ok("none".to_owned()),
            // Hadoop looks on its class path, which has the directory of its configuration.
            (_, Some(file)) => {
                std::fs::read_to_string(self.config.beside(&file)).map(|text| text.trim().to_owned()).map_err(|error| {
                    Error::new(format!("cannot read {file}, the credential store's password: {error}"))
                        .help(format!("check {PASSWORD_FILE}"))
                })
            }
        }
    }
}

/// `jceks://hdfs@nn:8020/a` is `hdfs://nn:8020/a`, and `jceks://file/a` is `file:///a`.
fn path_of(provider: &str) -> Result<String> {
    let nested =
        provider.split_once("://").filter(|(kind, _)| ["jceks", "localjceks"].contains(&kind.to_lowercase().as_str()));
    let Some((authority, path)) = nested.and_then(|(_, rest)| rest.split_once('/')) else {
        return Err(Error::new(format!("`{provider}` is not a JCEKS credential store"))
            .help("write jceks://file/PATH, jceks://hdfs/PATH or jceks://hdfs@HOST:PORT/PATH"));
    };
    let (scheme, host) = authority.split_once('@').unwrap_or((authority, ""));
    Ok(if scheme.is_empty() { format!("/{path}") } else { format!("{scheme}://{host}/{path}") })
}

//! z/OS as a dialect, which has no SQL.

use std::fmt;

use async_trait::async_trait;

use crate::db::dialect::{Capabilities, Connector, Parts};
use crate::db::parameters::Parameter;
use crate::db::scan::ScanSql;
use crate::db::split::Split;
use crate::db::{Database, Dialect, Endpoint, Relation, tls, url};
use crate::{Error, Result};

pub const MAINFRAME: Dialect = Dialect::new(&PARTS);

static PARTS: Parts = Parts {
    capabilities: Capabilities {
        unproven: Some("compare the first import with its data set"),
        ..Capabilities::CAUTIOUS
    },
    scan: &Sql,
    ..Parts::standard("z/OS", &Sql)
};

/// It implements the traits of the dialect.
struct Sql;

#[async_trait]
impl Connector for Sql {
    fn parse(&self, scheme: &str, rest: &str) -> Option<Result<Endpoint>> {
        matches!(scheme, "ftp" | "ftps").then(|| parse(rest, scheme == "ftps"))
    }

    fn format(&self, endpoint: &Endpoint, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::format_regular("ftp", endpoint, f)
    }

    fn apply(&self, endpoint: &mut Endpoint, parameter: &Parameter<'_>) -> Result<bool> {
        let is_own = ["datasettype", "binary", "recordlength", "codepage"].contains(&parameter.lower_name().as_str());
        if is_own {
            endpoint.keep(parameter);
        }
        Ok(is_own)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Box<dyn Database>> {
        Ok(Box::new(super::Mainframe::connect(endpoint).await?))
    }
}

fn parse(rest: &str, needs_tls: bool) -> Result<Endpoint> {
    let endpoint = url::with_parameters(rest, |address| {
        let mut endpoint = url::parse_address(MAINFRAME, url::without_slashes(address)?, 21)?;
        if needs_tls {
            endpoint.apply_parameter("sslmode", "verify-full")?;
        }
        Ok(endpoint)
    })?;
    if needs_tls && endpoint.tls.mode()? < tls::Mode::Require {
        return Err(Error::new("ftps:// needs TLS").help("use sslmode=require or a stronger one, or ftp://"));
    }
    Ok(endpoint)
}

impl ScanSql for Sql {
    fn command(&self, split: &Split) -> Option<String> {
        Some(format!("RETR '{}'", split.condition.as_deref().unwrap_or_default()))
    }

    fn compares_as_read(&self, _: &Relation, _: usize) -> bool {
        false
    }
}

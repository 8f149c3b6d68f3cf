//! The time zone of a run.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::Endpoint;

use crate::{Error, Result};

/// The time zone of a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Zone {
    Utc,
    /// The zone of this process.
    System,
    /// An IANA name, or an offset such as `+05:30`.
    Named(String),
}

impl Zone {
    pub(crate) fn resolve(&self) -> Result<TimeZone> {
        match self {
            Self::Utc => Ok(TimeZone::UTC),
            Self::System => Ok(Some(TimeZone::system()).filter(|zone| !zone.is_unknown()).unwrap_or(TimeZone::UTC)),
            Self::Named(name) => Endpoint::time_zone(name).ok_or_else(|| {
                Error::new(format!("there is no time zone `{name}`"), "use a name such as Europe/Berlin, or +05:30")
            }),
        }
    }
}

/// The same zone, for a process on another machine.
pub fn portable_zone(zone: &TimeZone) -> Result<Zone> {
    match zone.iana_name().is_some() || zone.to_fixed_offset().is_ok() {
        true => Ok(Zone::Named(zone_name(zone))),
        false => Err(Error::new("this machine's time zone has no name that workers could know", "give [[time-zone]]")),
    }
}

/// The zone's IANA name, or failing that its present offset.
pub fn zone_name(zone: &TimeZone) -> String {
    let offset = || jiff::Timestamp::now().to_zoned(zone.clone()).strftime("%:z").to_string();
    zone.iana_name().map_or_else(offset, str::to_owned)
}

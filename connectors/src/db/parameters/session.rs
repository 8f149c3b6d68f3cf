//! The time zone in which a server reads the user's SQL.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Parameter;
use crate::db::Endpoint;
use crate::{Error, Result};

/// MySQL's variable, which has the last word on the session's zone.
pub const TIME_ZONE: &str = "time_zone";
/// Java's old names for zones, other than those that IANA has too.
const JAVA_ZONES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo CAT=Africa/Harare CNT=America/St_Johns \
    CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris IET=America/Indiana/Indianapolis JST=Asia/Tokyo \
    MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// `CST`, `IST` and `BST` are left out: most who write them mean another zone than Java does.
fn zone(name: &str) -> Option<TimeZone> {
    let java = JAVA_ZONES.split(' ').filter_map(|pair| pair.split_once('=')).find(|(short, _)| *short == name);
    Endpoint::time_zone(java.map_or(name, |(_, long)| long))
}

impl Endpoint {
    pub(crate) fn set_time_zone(&mut self, parameter: &Parameter<'_>) -> Result<()> {
        let zone = match parameter.word().as_str() {
            "local" => Some(TimeZone::system()),
            "server" => None,
            _ => Some(zone(parameter.value).ok_or_else(|| parameter.invalid("a zone such as Europe/Berlin"))?),
        };
        self.set_session_zone(zone, false);
        Ok(())
    }

    pub(crate) fn set_session_zone(&mut self, zone: Option<TimeZone>, is_variable: bool) {
        let has_both = ["timezone", TIME_ZONE].iter().all(|name| self.given.contains_key(*name));
        let now = Timestamp::now();
        let differ =
            self.session_zone.as_ref().zip(zone.as_ref()).is_some_and(|(a, b)| a.to_offset(now) != b.to_offset(now));
        if has_both && differ {
            self.ignored
                .push(Error::new("`time_zone` in sessionVariables contradicts serverTimezone").help("remove one"));
        }
        if is_variable || !has_both {
            self.session_zone = zone;
        }
    }
}

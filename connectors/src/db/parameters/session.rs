//! The parameters that say how a server reads the user's SQL: its time zone, collation and variables.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::db::postgres::options::Options;
use crate::db::{Dialect, Endpoint};
use crate::{Error, Result};

/// MySQL's variable, which has the last word on the session's zone.
const TIME_ZONE: &str = "time_zone";
/// Java's old names for zones, other than those that IANA has too.
const JAVA_ZONES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo CAT=Africa/Harare CNT=America/St_Johns \
    CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris IET=America/Indiana/Indianapolis JST=Asia/Tokyo \
    MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// `CST`, `IST` and `BST` are left out: most who write them mean another zone than Java does.
pub fn zone(name: &str) -> Option<TimeZone> {
    let java = JAVA_ZONES.split(' ').filter_map(|pair| pair.split_once('=')).find(|(short, _)| *short == name);
    Endpoint::time_zone(java.map_or(name, |(_, long)| long))
}

impl Endpoint {
    pub(super) fn set_session_options(&mut self, text: &str) -> Result<()> {
        if self.dialect != Dialect::Postgres {
            let assignments = assignments(text);
            self.session_options = Some(assignments.join(", ")).filter(|list| !list.is_empty());
            return assignments.into_iter().try_for_each(|assignment| self.note_variable(assignment));
        }
        self.session_options = Some(text.to_owned());
        let settings = Options::parse(text).settings;
        // A session sets these two again after its login.
        let mut settings = settings.iter().filter(|(name, _)| name == "search_path" || name == "timezone");
        settings.try_for_each(|(name, value)| self.set_parameter(name, value))
    }

    /// Takes over those of MySQL's variables that a session sets again after the user's.
    fn note_variable(&mut self, assignment: &str) -> Result<()> {
        let words: Vec<_> = assignment.split_whitespace().collect();
        let (name, value) = match (assignment.split_once('='), &words[..]) {
            (Some((name, value)), _) => (name.trim_end_matches(':').trim().to_ascii_lowercase(), value),
            (None, [_, _, word, value]) if word.eq_ignore_ascii_case("collate") => {
                ("collation_connection".to_owned(), *value)
            }
            _ => return Ok(()),
        };
        let value = value.trim().trim_matches(['\'', '"', '`']);
        match name.trim_start_matches("@@").rsplit([' ', '.']).next().unwrap_or_default().trim_matches('`') {
            TIME_ZONE => {
                let zone = Self::time_zone(value).ok_or_else(|| {
                    Error::new(format!("`time_zone` in sessionVariables cannot be {value:?}"))
                        .help("name the zone, as in time_zone='Europe/Berlin' or time_zone='%2B08:00'")
                })?;
                self.note_given(TIME_ZONE, value)?;
                self.set_session_zone(Some(zone), true);
            }
            "collation_connection" => self.set_collation(value),
            "sql_select_limit" if !value.eq_ignore_ascii_case("default") => {
                return Err(Error::new("`sql_select_limit` in sessionVariables would cut each split short")
                    .help("remove it, and choose rows with [[where]] or a [[query]]"));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn set_session_zone(&mut self, zone: Option<TimeZone>, is_variable: bool) {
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

    /// Sessions are in utf8mb4, which has a twin of each collation of utf8.
    pub(super) fn set_collation(&mut self, name: &str) {
        match name.to_ascii_lowercase().split_once('_') {
            Some(("utf8" | "utf8mb3" | "utf8mb4", rules)) => self.collation = Some(format!("utf8mb4_{rules}")),
            _ => self.ignored.push(
                Error::new(format!(
                    "the connection's collation cannot be {name:?}, since its character set is utf8mb4"
                ))
                .help("use one such as utf8mb4_general_ci or utf8mb4_bin, or remove it"),
            ),
        }
    }
}

/// Commas and semicolons divide them, but not within quotes or parentheses.
fn assignments(list: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped, mut depth) = (None, false, 0);
    let is_divider = |character: char| {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"' | '`') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, ',' | ';') => return depth == 0,
            _ => {}
        }
        false
    };
    list.split(is_divider).map(str::trim).filter(|assignment| !assignment.is_empty()).collect()
}

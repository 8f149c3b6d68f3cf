//! Integers that the user says are times.

use serde::{Deserialize, Serialize};

use crate::db::Relation;
use crate::names::position;
use crate::{Error, Result};

/// What an integer counts: from 1970-01-01 00:00 UTC for a date or a timestamp, and from zero for a duration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EpochUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl EpochUnit {
    /// Every unit, under its name on the command line.
    pub const NAMED: &[(&str, Self)] =
        &[("seconds", Self::Seconds), ("millis", Self::Millis), ("micros", Self::Micros), ("nanos", Self::Nanos)];

    /// The decimal places of a second that it counts.
    #[doc(hidden)]
    pub fn places(self) -> u8 {
        9 - self.nanos().ilog10() as u8
    }

    /// The nanoseconds in one of it.
    pub fn nanos(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }
}

/// The units of integers that are times. By default none is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EpochUnits {
    /// For each column of dates or times that is not named.
    pub default: Option<EpochUnit>,
    pub columns: Vec<(String, EpochUnit)>,
}

impl EpochUnits {
    /// The unit that is given for this column by its name, in any case.
    pub fn named(&self, column: &str) -> Option<EpochUnit> {
        position(column, self.columns.iter().map(|(name, _)| name.as_str())).map(|index| self.columns[index].1)
    }

    /// Has an import read them so, and refuses units that would have no effect. Of several tables, each may lack a named
    /// column.
    #[doc(hidden)]
    pub fn apply_to(&self, relation: &mut Relation, is_one_of_several: bool) -> Result<()> {
        if !self.is_empty() && !relation.dialect.capabilities().has_untyped_times {
            return Err(Error::new("[[epoch-unit]] has an effect on an import only from SQLite")
                .help("convert the column in a [[transform]], as with to_timestamp_millis()"));
        }
        for (name, _) in self.columns.iter().filter(|_| !is_one_of_several) {
            relation.position(name).map_err(|error| error.during("[[epoch-unit]]"))?;
        }
        let named: Vec<_> = self.columns.iter().map(|(name, unit)| (name.as_str(), unit.places())).collect();
        relation.count_from_epoch(self.default.map(EpochUnit::places), &named);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.default.is_none() && self.columns.is_empty()
    }
}

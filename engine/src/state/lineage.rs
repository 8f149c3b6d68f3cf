//! How a command makes the target's rows from the source's. Old and new rows must be made alike.

use std::collections::BTreeMap;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use sqarrow_formats::type_names::widens;

use crate::setting::{label, stored_key};

pub const TRANSFORM: &str = "[[transform]]";
pub const QUERY: &str = "[[query]]";
pub const TIME_ZONE: &str = "the transform's time zone";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// A hash of each setting that is given, since SQL could hold anything. Names and hashes must never change.
    pub settings: BTreeMap<String, String>,
    /// The name and the native type of each column that is read.
    pub columns: Vec<(String, String)>,
    /// A hash of the lookups' rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookups: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outline: Option<Outline>,
    /// The session was in the server's own zone, and not in the job's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_server_zone: bool,
    /// The columns of `money` that are read as the server's text, because the target had them so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub money_as_text: Vec<String>,
}

/// Hashes of what commands have in common if they take other rows of one table, and make the same of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// Of the table's full name, or of the query's `FROM` clauses.
    pub from: String,
    /// Of each table's bare name.
    pub tables: Vec<String>,
    /// Of what the query and the transform compute, if they do.
    pub computations: BTreeMap<String, String>,
}

impl Lineage {
    /// How this command computes other values than `old` from a table that both read, whichever rows each takes.
    pub fn changed_values(&self, old: &Self) -> Option<String> {
        let (new, old) = self.outline.as_ref().zip(old.outline.as_ref()).filter(|_| self.shares_a_table(old))?;
        let differs = |name: &&str| new.computations.get(&stored_key(name)) != old.computations.get(&stored_key(name));
        let name = [TRANSFORM, QUERY].into_iter().find(differs)?;
        Some(format!("its {name} computed other values from the same table"))
    }

    /// Whether both read a table of the same name.
    pub fn shares_a_table(&self, old: &Self) -> bool {
        let outlines = self.outline.as_ref().zip(old.outline.as_ref());
        outlines.is_some_and(|(new, old)| new.tables.iter().any(|table| old.tables.contains(table)))
    }

    pub fn reads_the_same(&self, old: &Self) -> bool {
        self.outline.as_ref().zip(old.outline.as_ref()).is_some_and(|(new, old)| new.from == old.from)
    }

    /// The settings that differ from those of `old`, in words.
    pub fn changed_settings(&self, old: &Self) -> Option<String> {
        let mut names: Vec<_> = old.settings.keys().chain(self.settings.keys()).collect();
        names.sort();
        names.dedup();
        let has_both_transforms =
            [self, old].iter().all(|lineage| lineage.settings.contains_key(&stored_key(TRANSFORM)));
        let change = |name: &String| match (old.settings.get(name), self.settings.get(name)) {
            (was, is) if was == is || (name == TIME_ZONE && !has_both_transforms) => None,
            // To name the very columns that were read anyway is no change.
            _ if label(name) == "[[columns]]" && self.names().eq(old.names()) => None,
            (None, _) => Some(format!("{} is added", label(name))),
            (_, None) => Some(format!("{} is left out", label(name))),
            _ => Some(format!("{} has changed", label(name))),
        };
        Some(names.into_iter().filter_map(change).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
    }

    /// The first column of `old` that is gone, or whose type has done more than widen.
    pub fn changed_column(&self, old: &Self) -> Option<String> {
        old.columns.iter().find_map(|(name, was)| match self.columns.iter().find(|(new, _)| new == name) {
            None => Some(format!("the source no longer gives the column `{name}`")),
            Some((_, is)) if widens(was, is, true) => None,
            Some((_, is)) => Some(format!("column `{name}` has changed from {was} to {is}")),
        })
    }

    pub fn added_columns(&self, old: &Self) -> Vec<String> {
        self.names().filter(|name| old.names().all(|old| old != *name)).cloned().collect()
    }

    /// Whether [`Self::names`] are in the order that the source had them in.
    pub fn has_table_order(&self) -> bool {
        !self.settings.contains_key(&stored_key("[[columns]]"))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|(name, _)| name)
    }
}

/// It is stored, so it must never change.
pub fn hash(text: &str) -> String {
    let mut hasher = SipHasher13::new();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}

//! What a table's definition says of columns beyond their native types, from which another table is made like it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// It has only what holds for every row. Columns go by their names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// The name of the database whose `types` they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<String>,
    /// The SQL types, with all their sizes, of the columns that were neither mapped nor computed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub not_null: BTreeSet<String>,
}

impl Definition {
    pub fn is_empty(&self) -> bool {
        self.types.is_empty() && self.not_null.is_empty()
    }

    /// Keeps what holds for the rows of `other` too.
    pub fn narrow_to(&mut self, other: &Self) {
        self.types.retain(|name, own| self.dialect == other.dialect && other.types.get(name) == Some(own));
        self.not_null.retain(|name| other.not_null.contains(name));
    }

    /// That of copies of its columns. Each pair is a column's name and its copy's.
    pub fn of_copies<'a>(&self, pairs: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let mut copies = Self { dialect: self.dialect.clone(), ..Self::default() };
        for (name, copy) in pairs {
            copies.types.extend(self.types.get(name).map(|sql_type| (copy.clone(), sql_type.clone())));
            copies.not_null.extend(self.not_null.contains(name).then(|| copy.clone()));
        }
        copies
    }
}

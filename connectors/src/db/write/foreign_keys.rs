//! The foreign keys of a destination, and the queries that check them.

use super::Destination;
use crate::db::answer::Row;

/// A foreign key. Its tables' names are quoted, and one is the destination's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignKey {
    pub child: String,
    pub parent: String,
    pub child_columns: Vec<String>,
    pub parent_columns: Vec<String>,
    /// To delete a parent deletes or changes its children.
    pub(crate) cascades: bool,
    /// Row security may keep children from this account's sight.
    pub(crate) hides_children: bool,
}

impl ForeignKey {
    /// Each row has what tells its key from the others, a column of the child and one of the parent, and as 1 or 0
    /// whether it cascades and hides children. `tables` gives the child and the parent.
    pub(crate) fn from_rows(rows: &[Row], tables: impl Fn(&Row) -> (String, String)) -> Vec<Self> {
        let mut keys = Vec::new();
        for parts in rows.chunk_by(|a, b| a.get(0) == b.get(0)) {
            let (child, parent) = tables(&parts[0]);
            let names = |column| parts.iter().map(|part| part.text(column)).collect();
            let [cascades, hides_children] = [3, 4].map(|column| parts[0].text(column) == "1");
            let key =
                Self { child, parent, child_columns: names(1), parent_columns: names(2), cascades, hides_children };
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    pub fn is_recursive(&self) -> bool {
        self.child == self.parent
    }
}

impl Destination {
    pub fn refers_to_itself(&self) -> bool {
        self.foreign_keys.iter().any(ForeignKey::is_recursive)
    }

    /// The keys that refer to its rows.
    pub fn references(&self) -> impl Iterator<Item = &ForeignKey> {
        self.foreign_keys.iter().filter(|key| key.parent == self.sql)
    }

    /// A query that has a row if one that meets `condition` is referred to by one that stays.
    pub(super) fn any_referred_to(&self, key: &ForeignKey, condition: &str) -> String {
        let children = match key.is_recursive() {
            true => format!("(SELECT * FROM {} WHERE ({condition}) IS NOT TRUE)", key.child),
            false => key.child.clone(),
        };
        let child = format!("SELECT 1 FROM {children} sqarrow_child WHERE {}", self.joins(key, &self.sql));
        self.dialect.any_row(&format!("{} WHERE ({condition}) AND EXISTS ({child})", self.sql))
    }

    /// A query that has a row if a child lacks its parent. `lock` follows the search for parents.
    pub(super) fn any_orphan(&self, key: &ForeignKey, lock: &str) -> String {
        let is_set = |name: &String| format!("sqarrow_child.{} IS NOT NULL AND ", self.dialect.quote(name));
        let (are_set, joins) = (key.child_columns.iter().map(is_set).collect::<String>(), self.joins(key, "p"));
        let parent = format!("SELECT 1 FROM {} p WHERE {joins}{lock}", key.parent);
        self.dialect.any_row(&format!("{} sqarrow_child WHERE {are_set}NOT EXISTS ({parent})", key.child))
    }

    fn joins(&self, key: &ForeignKey, parent: &str) -> String {
        let term = |(own, other): (&String, &String)| {
            format!("{parent}.{} = sqarrow_child.{}", self.dialect.quote(other), self.dialect.quote(own))
        };
        key.child_columns.iter().zip(&key.parent_columns).map(term).collect::<Vec<_>>().join(" AND ")
    }
}

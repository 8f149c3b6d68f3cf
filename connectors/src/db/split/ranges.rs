//! The conditions that select ranges of a key.
//!
//! Each range is a leaf of a binary search over the cuts, and its condition is the path to that leaf. Every step sends
//! a row one way or the other, so the ranges hold each row once however the server orders the cuts. It may sort them
//! otherwise than it compares them: under a cast, another collation or a change of the clocks, or as an enum.

use super::bounds::Ends;
use super::{Key, Split};
use crate::db::{Origin, Relation, Value};

/// One split more than there are cuts. NULL goes with the first, and the ends are open unless `ends` closes them.
pub(super) fn splits(relation: &Relation, key: &Key, cuts: &[Value], ends: Option<&Ends>) -> Vec<Split> {
    let dialect = relation.dialect;
    let style = dialect.parts().split.style(key, cuts);
    let integers: Option<Vec<i128>> = cuts.iter().map(|cut| cut.text().parse().ok()).collect();
    let order_is_certain = key.is_integer
        && matches!(relation.origin, Origin::Table { .. })
        && integers.is_some_and(|integers| integers.is_sorted());
    let split = |index: usize| {
        let (mut above, mut below) = path(index, cuts.len());
        if order_is_certain {
            (above, below) = (Vec::from_iter(above.pop()), Vec::from_iter(below.pop()));
        }
        let above = above.into_iter().map(|cut| style.not_below(&key.inside, &dialect.literal(&cuts[cut])));
        let below = below.into_iter().map(|cut| style.below(&key.inside, &dialect.literal(&cuts[cut])));
        let mut range = above.chain(below).collect::<Vec<_>>().join(" AND ");
        if index == 0 && !cuts.is_empty() && key.may_be_null && style != Style::Guarded {
            range = format!("{range} OR {} IS NULL", key.inside);
        }
        let condition = match ends {
            Some(ends) if range.is_empty() => Some(ends.condition.clone()),
            Some(ends) => Some(format!("({}) AND ({range})", ends.condition)),
            None => Some(range).filter(|range| !range.is_empty()),
        };
        Split { condition }
    };
    (0..=cuts.len()).map(split).collect()
}

/// The cuts that a binary search for the range finds it above, and below. The nearest of each is the last.
fn path(range: usize, cuts: usize) -> (Vec<usize>, Vec<usize>) {
    let (mut above, mut below) = (Vec::new(), Vec::new());
    let mut left = 0..cuts;
    while !left.is_empty() {
        let cut = left.start.midpoint(left.end);
        if range > cut {
            above.push(cut);
            left.start = cut + 1;
        } else {
            below.push(cut);
            left.end = cut;
        }
    }
    (above, below)
}

/// How a key is compared with a cut, so that the two outcomes are each other's opposite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// For a database whose NaN may be neither below a number nor above it.
    Negated,
    /// Out of the reach of indexes. MySQL's index rounds a cut to the column's type and its row filter does not, so a
    /// row can fail both `<` and `>=`. A comparison that gives NULL counts as below.
    Guarded,
}

impl Style {
    fn below(self, key: &str, cut: &str) -> String {
        match self {
            Self::Plain | Self::Negated => format!("{key} < {cut}"),
            Self::Guarded => format!("IF({key} >= {cut}, 1, 0) = 0"),
        }
    }

    fn not_below(self, key: &str, cut: &str) -> String {
        match self {
            Self::Plain => format!("{key} >= {cut}"),
            Self::Negated => format!("NOT ({key} < {cut})"),
            Self::Guarded => format!("IF({key} >= {cut}, 1, 0) = 1"),
        }
    }
}

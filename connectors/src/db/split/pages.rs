//! PostgreSQL's page ranges.
//!
//! A range is read through the table that the user named, so it covers the same page numbers in each of its
//! partitions. That costs no extra scan, and keeps the parent's privileges, row security and pruning.

use super::{Plan, Request, Split, more_for_size};

const MIN_SPLIT_BYTES: u64 = 1 << 20;

pub struct Extent {
    /// The length of each leaf table.
    pub pages: Vec<u64>,
    /// With the values that are stored out of line.
    pub bytes: u64,
    /// As of the last ANALYZE.
    pub rows: Option<u64>,
}

pub(super) fn plan(extent: &Extent, request: &Request) -> Plan {
    let worthwhile = (extent.bytes / MIN_SPLIT_BYTES).clamp(1, request.connections as u64) as usize;
    let cuts = cuts(&extent.pages, more_for_size(worthwhile, extent.bytes, request));
    if cuts.is_empty() {
        return Plan::whole("the table is small");
    }
    let range = |index: usize| {
        let from = index.checked_sub(1).map(|before| format!("ctid >= '({},0)'::tid", cuts[before]));
        let to = cuts.get(index).map(|page| format!("ctid < '({page},0)'::tid"));
        Split { condition: Some(from.into_iter().chain(to).collect::<Vec<_>>().join(" AND ")) }
    };
    Plan { splits: (0..=cuts.len()).map(range).collect(), ..Plan::whole("page ranges") }
}

/// Page numbers that divide the pages of all leaves into equal shares.
fn cuts(leaves: &[u64], parts: usize) -> Vec<u64> {
    let longest = leaves.iter().copied().max().unwrap_or(0);
    let below = |page: u64| leaves.iter().map(|&pages| pages.min(page)).sum::<u64>();
    let first_page_with = |share: u64| {
        let (mut low, mut high) = (0, longest);
        while low < high {
            let middle = low.midpoint(high);
            if below(middle) < share { low = middle + 1 } else { high = middle }
        }
        low
    };
    let total = below(longest);
    let mut cuts: Vec<_> = (1..parts as u64).map(|part| first_page_with(total * part / parts as u64)).collect();
    cuts.retain(|&page| page > 0 && page < longest);
    cuts.dedup();
    cuts
}

#[cfg(test)]
mod tests {
    use super::cuts;

    #[test]
    fn shares_are_equal_over_leaves_of_unequal_length() {
        assert_eq!(cuts(&[100], 4), [25, 50, 75]);
        assert_eq!(cuts(&[300, 100], 4), [50, 100, 200]);
        assert_eq!(cuts(&[2], 8), [1]);
        assert!(cuts(&[], 4).is_empty());
    }
}

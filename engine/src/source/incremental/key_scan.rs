//! Detecting deletes, by reading the keys of all the source's rows.

use std::sync::Arc;

use sqarrow_connectors::db::{Database, Relation, split};

use super::columns::Plan;
use super::target::Target;
use crate::source::database::read::Feed;
use crate::source::database::{Claim, Context};
use crate::{Error, Result};

/// A reading of the keys of all the source's rows.
pub struct KeyScan {
    pub feed: Arc<Feed>,
    pub splits: Vec<split::Split>,
    _claim: Arc<Claim>,
}

impl KeyScan {
    /// `key` has positions in the plan's feed.
    pub async fn plan(
        context: &Context,
        database: &mut dyn Database,
        plan: &Plan,
        whole: &Relation,
        key: &[usize],
    ) -> Result<Self> {
        let request =
            split::Request { strategy: split::Strategy::Auto, boundary_query: None, ..context.split_request() };
        let splits = split::plan(database, whole, &request).await?;
        Ok(Self {
            feed: plan.feed_of(whole, key),
            _claim: context.claim(whole.clone(), &splits),
            splits: splits.splits,
        })
    }
}

/// Refuses a target that also has another source's rows, which would pass for deleted ones.
pub fn refuse_shared_target(target: &Target, own: Option<&String>) -> Result<()> {
    target.others(own).first().map_or(Ok(()), |other| {
        Err(Error::new(
            format!(
                "{} also has rows of another source, from {}, which [[detect-deletes]] would remove",
                target.label,
                other.describe_source()
            ),
            format!(
                "give each source a directory of its own; if that one is no more, use `sqarrow cursor [[forget]] {}`",
                other.source
            ),
        ))
    })
}

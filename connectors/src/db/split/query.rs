//! Whether the splits of a user's query add up to the query.

use crate::Result;
use crate::db::relation::{CONDITIONS, has_word, with_condition};
use crate::db::{Database, Origin, Relation};

/// The reason why they would not, if one can be found.
pub(super) async fn obstacle(database: &mut dyn Database, relation: &Relation) -> Result<Option<&'static str>> {
    let Origin::Query(text) = &relation.origin else { return Ok(None) };
    let after = text.split_once(CONDITIONS).map_or("", |(_, after)| after);
    if ["limit", "offset", "fetch"].iter().any(|word| has_word(after, word)) || limits_at_the_top(relation, text) {
        return Ok(Some("its LIMIT would apply to each split"));
    }
    // A row that comes when no row may would come in every split, as in `a OR b AND $CONDITIONS`.
    let escapees = relation.dialect.any_row(&relation.dialect.subquery(&with_condition(text, Some("1 = 0")), "q"));
    match database.answer(&escapees).await {
        Ok(answer) if !answer.rows.is_empty() => {
            return Ok(Some("some of its rows do not depend on $CONDITIONS, and would be repeated"));
        }
        // MySQL refuses a subquery whose columns share a name. Any other fault is met again when the query runs.
        _ => {}
    }
    if has_word(after, "group") || has_word(text, "distinct") || has_word(text, "over") {
        log::warn!(
            "GROUP BY, DISTINCT and windows apply within each split, which is right only if they include the split key"
        );
    }
    Ok(None)
}

fn limits_at_the_top(relation: &Relation, query: &str) -> bool {
    relation.dialect.is_foreign() && ["top", "rownum"].iter().any(|word| has_word(query, word))
}

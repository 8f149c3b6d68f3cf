//! Tables that show the rows of others, as MySQL's MERGE tables do.

use super::{Database, Endpoint};
use crate::{Error, Result};

impl Endpoint {
    /// The `tables` without those whose rows another of them has. A MERGE table is left out if all its members are among
    /// them. One that has members in other schemas stays, and its members go.
    pub async fn each_row_once(&self, database: &mut dyn Database, tables: &[String]) -> Result<Vec<String>> {
        let mut kept = tables.to_vec();
        let mut staying = Vec::<(String, Vec<String>)>::new();
        let mut unions = self.merge_tables(database).await?;
        unions.retain(|(union, members)| tables.contains(union) && !members.is_empty());
        for (union, members) in unions {
            let is_whole = members.iter().all(Option::is_some);
            let members: Vec<_> = members.into_iter().flatten().collect();
            if let Some(excluded) = members.iter().find(|member| !tables.contains(member)) {
                return Err(Error::new(format!(
                    "the MERGE table `{union}` has the rows of `{excluded}`, which is excluded"
                ))
                .help(format!("name `{union}` in [[exclude-tables]] too")));
            }
            if is_whole {
                log::warn!("the MERGE table `{union}` is left out, since its rows are imported with its members");
                kept.retain(|table| *table != union);
                continue;
            }
            if let Some((other, _)) = staying.iter().find(|(_, theirs)| theirs.iter().any(|one| members.contains(one)))
            {
                let cause = format!(
                    "the MERGE tables `{other}` and `{union}` share a member, whose rows would be written twice"
                );
                return Err(Error::new(cause).help("name one of them in [[exclude-tables]]"));
            }
            staying.push((union, members));
        }
        for (union, members) in staying {
            for member in kept.extract_if(.., |table| members.contains(table)) {
                log::warn!(
                    "the table `{member}` is left out, since its rows are imported with the MERGE table `{union}`"
                );
            }
        }
        Ok(kept)
    }
}

//! How a command makes the target's rows from the source's. Old and new rows must be made alike.

use std::collections::BTreeMap;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::evolution;
use crate::import::{Context, Plan};
use crate::job::zone_name;
use crate::keys::Texts;
use crate::transform::Stage;
use crate::values::type_names;
use crate::{Format, Lookup, Result};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// A hash of each setting that is given, since SQL could hold anything. Names and hashes must never change.
    settings: BTreeMap<String, String>,
    /// The name and the native type of each column that is read.
    columns: Vec<(String, String)>,
    /// A hash of the lookups' rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookups: Option<String>,
}

impl Recipe {
    pub fn of(context: &Context<'_>, plan: &Plan) -> Self {
        let (job, mut settings) = (context.job, BTreeMap::new());
        let mut add = |name: &str, text: &str| {
            let mut hasher = SipHasher13::new();
            hasher.write(text.as_bytes());
            settings.insert(name.to_owned(), format!("{:016x}", hasher.finish()));
        };
        let spelled = |name: &String| {
            plan.relation.position(name).map_or(name.clone(), |column| plan.relation.columns[column].name.clone())
        };
        if !job.columns.is_empty() {
            add("--columns", &job.columns.iter().map(spelled).collect::<Vec<_>>().join("\0"));
        }
        let mut mapped: Vec<_> =
            job.column_types.iter().map(|(name, to)| format!("{}={to:?}", spelled(name))).collect();
        mapped.sort();
        if !mapped.is_empty() {
            add("--map-column-java", &mapped.join("\0"));
        }
        if let Some(filter) = &plan.relation.filter {
            add("--where", &without_layout(filter));
        }
        if let sqarrow_connectors::db::Origin::Query(query) = &plan.relation.origin {
            add("--query", &without_layout(query));
        }
        if let Some(transform) = &job.transform {
            add("--transform", &without_layout(&transform.sql));
            add("the transform's time zone", &zone_name(&context.zone));
            // What files hold counts, and not where they are.
            for (name, lookup) in &transform.lookups {
                add(&format!("--lookup {name}"), if let Lookup::Table(table) = lookup { table } else { "" });
            }
        }
        if let Format::Text(layout) = &plan.shape.output.format
            && let Some(replacement) = &layout.hive_replacement
        {
            add("the replacement of Hive's delimiters", replacement);
        }
        let fields = plan.feed.schema.fields().iter();
        let columns = fields.map(|field| (field.name().clone(), type_names::name(field.data_type()))).collect();
        Self { settings, columns, lookups: None }
    }

    /// The settings that differ from those of `old`, in words.
    pub fn changed_settings(&self, old: &Self) -> Option<String> {
        let mut names: Vec<_> = old.settings.keys().chain(self.settings.keys()).collect();
        names.sort();
        names.dedup();
        let has_both_transforms = [self, old].iter().all(|recipe| recipe.settings.contains_key("--transform"));
        let change = |name: &String| match (old.settings.get(name), self.settings.get(name)) {
            (was, is) if was == is || (name == "the transform's time zone" && !has_both_transforms) => None,
            // To name the very columns that were read anyway is no change.
            _ if name == "--columns" && self.names().eq(old.names()) => None,
            (None, _) => Some(format!("{name} is added")),
            (_, None) => Some(format!("{name} is left out")),
            _ => Some(format!("{name} has changed")),
        };
        Some(names.into_iter().filter_map(change).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
    }

    /// The first column of `old` that is gone, or whose type has done more than widen.
    pub fn changed_column(&self, old: &Self) -> Option<String> {
        old.columns.iter().find_map(|(name, was)| match self.columns.iter().find(|(new, _)| new == name) {
            None => Some(format!("the source no longer gives the column `{name}`")),
            Some((_, is)) if evolution::widens(was, is, true) => None,
            Some((_, is)) => Some(format!("column `{name}` has changed from {was} to {is}")),
        })
    }

    pub fn added_columns(&self, old: &Self) -> Vec<String> {
        self.names().filter(|name| old.names().all(|old| old != *name)).cloned().collect()
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|(name, _)| name)
    }
}

/// Of the rows that `stage` has loaded, in whatever order they came.
pub fn hash_lookups(stage: &Stage) -> Result<String> {
    let mut hasher = SipHasher13::new();
    for batches in stage.loaded_lookups() {
        let mut sum = 0_i64;
        for batch in batches {
            let columns =
                batch.columns().iter().map(|array| Ok((Texts::spell(array)?, true))).collect::<Result<_>>()?;
            let texts = Texts { columns, rows: batch.num_rows() };
            sum = (0..texts.rows).fold(sum, |sum, row| sum.wrapping_add(texts.hash(0..texts.columns.len(), row)[0]));
        }
        hasher.write(&sum.to_le_bytes());
    }
    Ok(format!("{:016x}", hasher.finish()))
}

/// SQL without its `--` comments and last semicolon, and with one space for each run of white space outside quotes.
fn without_layout(sql: &str) -> String {
    let (mut text, mut quote, mut characters) = (String::new(), None, sql.chars());
    while let Some(mut character) = characters.next() {
        let rest = characters.as_str();
        if quote.is_none() && character == '-' && rest.starts_with('-') && rest[1..].starts_with(char::is_whitespace) {
            characters.find(|&next| next == '\n');
            character = ' ';
        }
        match quote {
            Some(closer) if character == closer => quote = None,
            None if matches!(character, '\'' | '"' | '`') => quote = Some(character),
            None if character.is_whitespace() => {
                text.extend((!text.is_empty() && !text.ends_with(' ')).then_some(' '));
                continue;
            }
            _ => {}
        }
        text.push(character);
    }
    text.trim_end_matches([' ', ';']).to_owned()
}

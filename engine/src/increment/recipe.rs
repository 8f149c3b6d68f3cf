//! How a command makes the target's rows from the source's. Old and new rows must be made alike.

use std::collections::BTreeMap;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use sqarrow_connectors::db::Origin;
use sqarrow_connectors::db::SqlText;

use super::evolution;
use crate::import::{Context, Plan};
use crate::job::zone_name;
use crate::keys::Texts;
use crate::setting::{label, stored_key};
use crate::transform::Stage;
use crate::values::type_names;
use crate::{ColumnType, Format, Lookup, Result};

const TRANSFORM: &str = "[[transform]]";
const QUERY: &str = "[[query]]";
const TIME_ZONE: &str = "the transform's time zone";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// A hash of each setting that is given, since SQL could hold anything. Names and hashes must never change.
    settings: BTreeMap<String, String>,
    /// The name and the native type of each column that is read.
    columns: Vec<(String, String)>,
    /// A hash of the lookups' rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookups: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outline: Option<Outline>,
    /// The session was in the server's own zone, and not in the job's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_server_zone: bool,
    /// The columns of `money` that are read as the server's text, because the target had them so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub money_as_text: Vec<String>,
}

/// Hashes of what commands have in common if they take other rows of one table, and make the same of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Outline {
    /// Of the table's full name, or of the query's `FROM` clauses.
    from: String,
    /// Of each table's bare name.
    tables: Vec<String>,
    /// Of what the query and the transform compute, if they do.
    computations: BTreeMap<String, String>,
}

impl Outline {
    fn of(context: &Context<'_>, plan: &Plan) -> Self {
        let transform = context.job.transform.as_ref().map(|transform| SqlText::new(&transform.sql, None));
        let (from, tables, query) = match &plan.relation.origin {
            Origin::Table { name, sql, .. } => (sql.clone(), vec![name.to_lowercase()], None),
            Origin::Query(sql) => {
                let sql = SqlText::new(sql, Some(plan.relation.dialect));
                (sql.sources(), sql.tables(), Some(sql))
            }
        };
        let computation = |(name, sql): (&str, Option<SqlText<'_>>)| {
            Some(sql?.computations()).filter(|text| !text.is_empty()).map(|text| (stored_key(name), hash(&text)))
        };
        let computations = [(QUERY, query), (TRANSFORM, transform)].into_iter().filter_map(computation).collect();
        Self { from: hash(&from), tables: tables.iter().map(|name| hash(name)).collect(), computations }
    }
}

impl Recipe {
    pub fn of(context: &Context<'_>, plan: &Plan) -> Self {
        let (job, mut settings) = (context.job, BTreeMap::new());
        let mut add = |name: &str, text: &str| drop(settings.insert(stored_key(name), hash(text)));
        let without_layout = |sql: &str| SqlText::new(sql, Some(plan.relation.dialect)).without_layout();
        let spelled = |name: &String| {
            plan.relation.position(name).map_or(name.clone(), |column| plan.relation.columns[column].name.clone())
        };
        if !job.columns.is_empty() {
            add("[[columns]]", &job.columns.iter().map(spelled).collect::<Vec<_>>().join("\0"));
        }
        let mut mapped: Vec<_> =
            job.column_types.iter().map(|(name, to)| format!("{}={}", spelled(name), stored_name(*to))).collect();
        mapped.sort();
        if !mapped.is_empty() {
            add("[[map-column-java]]", &mapped.join("\0"));
        }
        let mut mappings: Vec<_> = job.type_mappings.iter().map(ToString::to_string).collect();
        mappings.sort();
        if !mappings.is_empty() {
            add("[[map-type]]", &mappings.join("\0"));
        }
        let units = &job.epoch_units;
        let named = units.columns.iter().map(|(name, unit)| format!("{}={}", spelled(name), unit.places()));
        let mut units: Vec<_> = named.chain(units.default.map(|unit| unit.places().to_string())).collect();
        units.sort();
        if !units.is_empty() {
            add("[[epoch-unit]]", &units.join("\0"));
        }
        if let Some(filter) = &plan.relation.filter {
            add("[[where]]", &without_layout(filter));
        }
        if let Origin::Query(query) = &plan.relation.origin {
            add(QUERY, &without_layout(query));
        }
        if let Some(transform) = &job.transform {
            add(TRANSFORM, &SqlText::new(&transform.sql, None).without_layout());
            add(TIME_ZONE, &zone_name(&context.zone));
            // What files hold counts, and not where they are.
            for (name, lookup) in &transform.lookups {
                add(&format!("[[lookup]] {name}"), if let Lookup::Table(table) = lookup { table } else { "" });
            }
        }
        if let Format::Text(layout) = &plan.shape.output.format
            && let Some(replacement) = &layout.hive_replacement
        {
            add("the replacement of Hive's delimiters", replacement);
        }
        let fields = plan.feed.schema.fields().iter();
        let columns = fields.map(|field| (field.name().clone(), type_names::name(field.data_type()))).collect();
        let money_as_text = plan.demands.money_as_text.clone().unwrap_or_default();
        let is_in_server_zone = context.endpoint.is_in_server_zone();
        Self {
            settings,
            columns,
            lookups: None,
            outline: Some(Outline::of(context, plan)),
            is_in_server_zone,
            money_as_text,
        }
    }

    /// How this command computes other values than `old` from a table that both read, whichever rows each takes.
    pub fn changed_values(&self, old: &Self) -> Option<String> {
        let (new, old) = self.outline.as_ref().zip(old.outline.as_ref())?;
        let differs = |name: &&str| new.computations.get(&stored_key(name)) != old.computations.get(&stored_key(name));
        let name = [TRANSFORM, QUERY].into_iter().find(differs)?;
        let shares_a_table = new.tables.iter().any(|table| old.tables.contains(table));
        shares_a_table.then(|| format!("its {name} computed other values from the same table"))
    }

    pub fn reads_the_same(&self, old: &Self) -> bool {
        self.outline.as_ref().zip(old.outline.as_ref()).is_some_and(|(new, old)| new.from == old.from)
    }

    /// The settings that differ from those of `old`, in words.
    pub fn changed_settings(&self, old: &Self) -> Option<String> {
        let mut names: Vec<_> = old.settings.keys().chain(self.settings.keys()).collect();
        names.sort();
        names.dedup();
        let has_both_transforms = [self, old].iter().all(|recipe| recipe.settings.contains_key(&stored_key(TRANSFORM)));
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
            Some((_, is)) if evolution::widens(was, is, true) => None,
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

/// It is stored, so it must never change.
pub fn hash(text: &str) -> String {
    let mut hasher = SipHasher13::new();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}

/// Part of a stored hash.
fn stored_name(column_type: ColumnType) -> &'static str {
    match column_type {
        ColumnType::String => "String",
        ColumnType::Integer => "Integer",
        ColumnType::Long => "Long",
        ColumnType::Float => "Float",
        ColumnType::Double => "Double",
        ColumnType::Boolean => "Boolean",
    }
}

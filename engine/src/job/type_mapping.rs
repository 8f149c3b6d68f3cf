//! `--map-type`: the native type that a column, or each column of a source's type, is read as.

use std::fmt;

use arrow::datatypes::{DataType, FieldRef, Fields};
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::{Relation, metadata};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_formats::type_names;

use crate::{Error, Result};

const TYPES: &str = "boolean, int8, int16, int32, int64, float, double, decimal(p,s) with p up to 38, string, binary, \
    date, time, timestamp or instant";
/// Common types of sources. The names on one line mean the same.
const SOURCE_TYPES: [&[&str]; 24] = [
    &["numeric", "decimal", "dec", "number"],
    &["smallint", "int2"],
    &["integer", "int", "int4"],
    &["bigint", "int8"],
    &["real", "float4"],
    &["double precision", "double", "float8"],
    &["boolean", "bool"],
    &["character varying", "varchar"],
    &["character", "char", "bpchar"],
    &["bit varying", "varbit"],
    &["timestamp", "timestamp without time zone"],
    &["timestamptz", "timestamp with time zone"],
    &["time", "time without time zone"],
    &["timetz", "time with time zone"],
    &["tinyint"],
    &["float"],
    &["money"],
    &["text"],
    &["date"],
    &["datetime"],
    &["interval"],
    &["uuid"],
    &["json"],
    &["jsonb"],
];

/// A type that columns are read as, exactly or not at all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeMapping {
    name: String,
    scope: Scope,
    /// As manifests name it.
    to: String,
}

/// What a mapping's name is the name of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Scope {
    Column,
    Type,
    Either,
}

/// How closely a mapping names a column. The closest one counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Type,
    TypeAndModifier,
    Column,
}

/// The columns that mappings may name.
struct Columns<'a> {
    label: String,
    /// Each one's name, and its type in SQL.
    columns: Vec<(&'a str, &'a str)>,
}

impl<'a> Columns<'a> {
    fn of(relation: &'a Relation) -> Self {
        let columns = relation.columns.iter().map(|column| (column.name.as_str(), column.sql_type.as_str())).collect();
        Self { label: relation.label(), columns }
    }
}

impl TypeMapping {
    /// Reads a list such as `price=decimal(10,2),numeric=double`. A name may start with `column:` or `type:`.
    pub fn parse(list: &str) -> Result<Vec<Self>> {
        let mut depth = 0_i32;
        let items = list.split(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth <= 0
        });
        items.map(Self::parse_one).collect()
    }

    fn parse_one(item: &str) -> Result<Self> {
        let refusal = || {
            Error::new(format!("[[map-type]] cannot be `{item}`"), format!("write NAME=TYPE, where TYPE is {TYPES}"))
        };
        let (name, to) = item.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or_else(refusal)?;
        let (scope, name) = match name.trim().split_once(':') {
            Some(("column", name)) => (Scope::Column, name),
            Some(("type", name)) => (Scope::Type, name),
            _ => (Scope::Either, name.trim()),
        };
        Ok(Self { name: name.replace("%2C", ","), scope, to: native_name(to).ok_or_else(refusal)? })
    }

    /// The columns that it names. `must_match` refuses a name that is no column and no known type.
    fn matches(&self, relation: &Columns<'_>, must_match: bool) -> Result<Vec<(usize, Match)>> {
        let names = relation.columns.iter().map(|(name, _)| *name);
        let column = position(&self.name, names.clone()).filter(|_| self.scope != Scope::Type);
        let (base, modifier) = source_type(&self.name);
        let of_type = relation.columns.iter().enumerate().filter_map(|(index, (_, sql_type))| {
            let own = source_type(sql_type);
            let closeness = if modifier.is_empty() { Match::Type } else { Match::TypeAndModifier };
            let is_named = own.0 == base && (modifier.is_empty() || own.1 == modifier);
            (is_named && self.scope != Scope::Column).then_some((index, closeness))
        });
        let of_type: Vec<_> = of_type.collect();
        let is_type = self.scope != Scope::Column && SOURCE_TYPES.iter().any(|names| names[0] == base);
        let (name, label) = (&self.name, &relation.label);
        match column {
            Some(column) if of_type.iter().any(|(other, _)| *other != column) => Err(Error::new(
                format!("[[map-type]]: `{name}` is both a column of {label} and the type of others"),
                format!("write column:{name} or type:{name}"),
            )),
            Some(column) => Ok(vec![(column, Match::Column)]),
            None if of_type.is_empty() && must_match && !is_type && self.scope != Scope::Type => Err(Error::new(
                format!("[[map-type]]: {label} has no column `{name}`, and none of such a type"),
                format!("{}; [[dry-run]] shows their types", suggestion(name, names)),
            )),
            None => Ok(of_type),
        }
    }
}

impl fmt::Display for TypeMapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.to)
    }
}

/// Refuses a name that is no column of any of these tables, and no known type.
pub fn check_names<'a>(mappings: &[TypeMapping], tables: impl Iterator<Item = &'a Relation> + Clone) -> Result<()> {
    for mapping in mappings {
        let mut outcomes = tables.clone().map(|table| mapping.matches(&Columns::of(table), true));
        if let Some(Err(error)) = outcomes.next()
            && outcomes.all(|outcome| outcome.is_err())
        {
            return Err(error.during("no table fits"));
        }
    }
    Ok(())
}

/// For each of the relation's columns, the type that the closest of `mappings` gives it.
pub fn resolve(
    mappings: &[TypeMapping],
    relation: &Relation,
    must_match: bool,
) -> Result<Vec<Option<(DataType, Match)>>> {
    choose(mappings, &Columns::of(relation), must_match)
}

/// The same for the columns of files. One that comes from no database has PostgreSQL's name for its type.
pub fn resolve_fields(mappings: &[TypeMapping], fields: &Fields, label: &str) -> Result<Vec<Option<DataType>>> {
    let sql_name = |field: &FieldRef| match (field.metadata().get(metadata::SQL_TYPE), field.data_type()) {
        (Some(declared), _) => declared.clone(),
        (None, DataType::Int64) => "bigint".to_owned(),
        (None, DataType::Int32) => "integer".to_owned(),
        (None, DataType::Utf8) => "text".to_owned(),
        (None, DataType::Timestamp(_, Some(_))) => "timestamptz".to_owned(),
        (None, other) => type_names::name(other),
    };
    let sql_types: Vec<_> = fields.iter().map(sql_name).collect();
    let columns = fields.iter().zip(&sql_types).map(|(field, sql_type)| (field.name().as_str(), sql_type.as_str()));
    let chosen = choose(mappings, &Columns { label: label.to_owned(), columns: columns.collect() }, true)?;
    Ok(chosen.into_iter().map(|choice| Some(choice?.0)).collect())
}

fn choose(
    mappings: &[TypeMapping],
    relation: &Columns<'_>,
    must_match: bool,
) -> Result<Vec<Option<(DataType, Match)>>> {
    let mut chosen: Vec<Option<(&TypeMapping, Match)>> = vec![None; relation.columns.len()];
    for mapping in mappings {
        for (column, closeness) in mapping.matches(relation, must_match)? {
            match chosen[column] {
                Some((other, theirs)) if theirs == closeness && other.to != mapping.to => {
                    return Err(Error::new(format!("[[map-type]] has both {other} and {mapping}"), "remove one"));
                }
                Some((_, theirs)) if theirs > closeness => {}
                _ => chosen[column] = Some((mapping, closeness)),
            }
        }
    }
    let typed = |(mapping, closeness): (&TypeMapping, Match)| (type_names::of_text(&mapping.to), closeness);
    Ok(chosen.into_iter().map(|choice| choice.map(typed)).collect())
}

/// A manifest's name for a type, from that or from SQL's.
fn native_name(text: &str) -> Option<String> {
    let text: String = text.to_lowercase().split_whitespace().collect();
    let name = match text.as_str() {
        "bool" => "boolean",
        "tinyint" => "int8",
        "smallint" => "int16",
        "int" | "integer" => "int32",
        "long" | "bigint" => "int64",
        "real" => "float",
        "text" => "string",
        "timestamptz" => "instant",
        other => other,
    };
    let name = match name.strip_prefix("numeric(").or(name.strip_prefix("decimal(")) {
        Some(digits) if digits.contains(',') => format!("decimal({digits}"),
        Some(digits) => format!("decimal({}", digits.replace(')', ",0)")),
        None => name.to_owned(),
    };
    match type_names::of_text(&name) {
        DataType::Decimal128(precision, scale) => (scale.unsigned_abs() <= precision).then_some(name),
        _ => TYPES
            .split([' ', ','])
            .any(|known| known == name && type_names::name(&type_names::of_text(known)) == known)
            .then_some(name),
    }
}

/// Its usual name, and its modifier with no spaces: `timestamp(3) with time zone` is `timestamptz` and `3`.
fn source_type(sql_type: &str) -> (String, String) {
    let sql_type = sql_type.to_lowercase();
    let (before, rest) = sql_type.split_once('(').unwrap_or((&sql_type, ""));
    let (modifier, after) = rest.rsplit_once(')').unwrap_or((rest, ""));
    let base = format!("{before}{after}").split_whitespace().collect::<Vec<_>>().join(" ");
    let usual = SOURCE_TYPES.iter().find(|names| names.contains(&base.as_str())).map(|names| names[0].to_owned());
    (usual.unwrap_or(base), modifier.split_whitespace().collect())
}

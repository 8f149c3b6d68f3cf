//! What the columns that take text hold, by the catalog, since an extension's types have no fixed number.

use std::collections::HashMap;

use arrow::datatypes::DataType;

use super::destination::column;
use super::types::oid;
use super::wire::{Described, Session};
use crate::Result;
use crate::db::write::{Kind, TargetColumn};

/// A row of `pg_type`.
#[derive(Clone, Default)]
struct Type {
    name: String,
    is_enum: bool,
    element: u32,
    delimiter: char,
    /// For a domain, its base type and that type's modifier.
    base: Option<(u32, i32)>,
}

struct Catalog<'a> {
    session: &'a mut Session,
    known: HashMap<u32, Type>,
}

/// `modifiers` are the columns' type modifiers, which an array passes on to its elements.
pub async fn describe(session: &mut Session, columns: &mut [TargetColumn], modifiers: &[i32]) -> Result<()> {
    let mut catalog = Catalog { session, known: HashMap::new() };
    for (target, &modifier) in columns.iter_mut().zip(modifiers) {
        if !needs_catalog(target) {
            continue;
        }
        let own = catalog.find(target.wire_type).await?;
        // `point` and `int2vector` have elements too, but are not written as arrays are.
        if own.element == 0 || !own.name.starts_with('_') {
            target.kind = kind(target.wire_type, &own);
            continue;
        }
        let (mut oid, mut modifier) = (own.element, modifier);
        while let Some(base) = catalog.find(oid).await?.base {
            (oid, modifier) = base;
        }
        let of_element = catalog.find(oid).await?;
        let described = Described { name: target.name.clone(), oid, modifier, table: 0, number: 0 };
        let mut element = column(described, target.sql_type.trim_end_matches("[]").to_owned());
        element.sent_as = DataType::Utf8;
        if needs_catalog(&element) {
            element.kind = kind(oid, &of_element);
        }
        target.kind = Kind::Array { element: Box::new(element), delimiter: of_element.delimiter };
    }
    Ok(())
}

fn needs_catalog(column: &TargetColumn) -> bool {
    column.data_type == DataType::Utf8
        && !matches!(column.wire_type, oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::NAME | oid::CHAR)
}

fn kind(oid: u32, of_type: &Type) -> Kind {
    match (oid, of_type.name.as_str()) {
        (oid::JSON | oid::JSONB, _) => Kind::Json,
        (oid::UUID, _) => Kind::Uuid,
        (oid::INTERVAL, _) => Kind::Interval,
        (oid::NUMERIC | oid::MONEY | oid::OID, _) => Kind::Number,
        (oid::TIMETZ, _) => Kind::TimeOfDay,
        (_, "vector") => Kind::Vector { element: DataType::Float32 },
        (_, "halfvec") => Kind::Vector { element: DataType::Float16 },
        (_, "geometry" | "geography") => Kind::Geometry,
        (_, "hstore") => Kind::KeyValue,
        (_, name) if name == "citext" || of_type.is_enum => Kind::Plain,
        _ => Kind::Other,
    }
}

impl Catalog<'_> {
    async fn find(&mut self, oid: u32) -> Result<Type> {
        if let Some(known) = self.known.get(&oid) {
            return Ok(known.clone());
        }
        let sql = format!(
            "SELECT typname, typtype, typelem, typdelim, typbasetype, typtypmod FROM pg_catalog.pg_type WHERE oid = {oid}"
        );
        let answer = self.session.answer(&sql).await?;
        let found = answer.rows.first().map_or_else(Type::default, |row| Type {
            name: row.text(0),
            is_enum: row.text(1) == "e",
            element: row.parse(2).unwrap_or(0),
            delimiter: row.parse(3).unwrap_or(','),
            base: row.parse::<u32>(4).zip(row.parse::<i32>(5)).filter(|_| row.text(1) == "d"),
        });
        self.known.insert(oid, found.clone());
        Ok(found)
    }
}

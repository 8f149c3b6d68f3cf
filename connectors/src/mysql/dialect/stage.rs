//! The SQL of MySQL's staging tables. A statement can name a temporary table only once, so a second one takes the
//! numbers of the rows that a step has chosen.

use mysql_common::constants::ColumnType;

use super::{MYSQL, Sql};
use crate::db::write::{Load, ORDER, Stage, StageKind, StageSql, TargetColumn, name_and_numbers};

const CHOSEN: &str = "sqarrow_chosen";
/// The characters of a long string that an index has.
const PREFIX: u32 = 190;

impl StageSql for Sql {
    fn adapt_order(&self, order: &mut TargetColumn, _: &[TargetColumn]) {
        order.wire_type = ColumnType::MYSQL_TYPE_LONGLONG as u32;
    }

    /// The outer join lets every column take NULL.
    fn create(&self, stage: &Stage, target: &Load, columns: &str) -> Vec<String> {
        let is_unique = stage.kind == StageKind::Keys { are_unique: true };
        let part = |column: &TargetColumn| {
            let prefix = if is_long(column) && !is_unique { format!("({PREFIX})") } else { String::new() };
            MYSQL.quote(&column.name) + &prefix
        };
        let index = match key_columns(target).map(part).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => none,
            key => format!(", {}KEY ({key})", if is_unique { "UNIQUE " } else { "" }),
        };
        let head = if stage.kind == StageKind::Shared { "TABLE" } else { "TEMPORARY TABLE IF NOT EXISTS" };
        vec![format!(
            "CREATE {head} {} ({ORDER} bigint NOT NULL DEFAULT 0 PRIMARY KEY{index}) ENGINE = InnoDB \
             SELECT {columns} FROM (SELECT 1) d LEFT JOIN {} t ON false LIMIT 0",
            stage.name(),
            target.destination.sql
        )]
    }

    /// The server may group long strings by their beginnings alone.
    fn drop_superseded(&self, stage: &str, target: &Load) -> Vec<String> {
        let part = |column: &TargetColumn| match MYSQL.quote(&column.name) {
            name if is_long(column) => format!("{name}, SHA2(WEIGHT_STRING({name}), 256)"),
            name => name,
        };
        let key = key_columns(target).map(part).collect::<Vec<_>>().join(", ");
        let (mut statements, is_unchosen) =
            choose(target, &format!("SELECT MAX({ORDER}) FROM {stage} GROUP BY {key}"), stage);
        statements.push(format!("DELETE FROM {stage} WHERE {} AND {is_unchosen}", target.has_key()));
        statements
    }

    /// A subquery would scan a target with no index once for each row.
    fn is_missing(&self, stage: &str, target: &Load) -> (Vec<String>, String) {
        if target.has_unique_key() {
            return (Vec::new(), target.is_missing());
        }
        let join = format!("{stage} s JOIN {} t ON {}", target.destination.sql, target.keys_match("t"));
        choose(target, &format!("SELECT DISTINCT s.{ORDER} FROM {join}"), "s")
    }
}

/// The statements that note the numbers that `query` gives, and the condition that a row of `table` has none of them.
fn choose(target: &Load, query: &str, table: &str) -> (Vec<String>, String) {
    let chosen = target.destination.sibling(CHOSEN);
    let statements = vec![
        format!("CREATE TEMPORARY TABLE IF NOT EXISTS {chosen} (number bigint PRIMARY KEY) ENGINE = InnoDB"),
        format!("DELETE FROM {chosen}"),
        format!("INSERT INTO {chosen} {query}"),
    ];
    (statements, format!("NOT EXISTS (SELECT 1 FROM {chosen} c WHERE c.number = {table}.{ORDER})"))
}

fn key_columns(target: &Load) -> impl Iterator<Item = &TargetColumn> {
    target.key().iter().map(|&column| &target.columns[column])
}

fn is_long(column: &TargetColumn) -> bool {
    let (name, sizes) = name_and_numbers(&column.sql_type);
    let is_string = name.ends_with("char") || name.ends_with("binary");
    name.ends_with("text") || name.ends_with("blob") || (is_string && sizes.first().is_some_and(|&size| size > PREFIX))
}

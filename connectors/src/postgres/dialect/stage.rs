//! The SQL of PostgreSQL's staging tables.

use arrow::datatypes::DataType;

use super::Sql;
use crate::db::write::{Load, ORDER, Stage, StageKind, StageSql, TargetColumn};
use crate::postgres::types::oid;

impl StageSql for Sql {
    /// A COPY is all binary or all text.
    fn adapt_order(&self, order: &mut TargetColumn, others: &[TargetColumn]) {
        order.wire_type = oid::INT8;
        order.is_binary = others.iter().any(|column| column.is_binary);
        if !order.is_binary {
            order.sent_as = DataType::Utf8;
        }
    }

    /// A temporary one goes at the commit, since a pooler's session is other clients' too.
    fn create(&self, stage: &Stage, target: &Load, columns: &str) -> Vec<String> {
        let (name, table) = (stage.name(), &target.destination.sql);
        let head = match stage.kind {
            StageKind::Shared => format!("UNLOGGED TABLE {name}"),
            _ => format!("TEMPORARY TABLE {name} ON COMMIT DROP"),
        };
        let create = format!("CREATE {head} AS SELECT {columns}, 0::int8 AS {ORDER} FROM {table} t WITH NO DATA");
        let index = format!("CREATE UNIQUE INDEX ON {name} ({})", target.key_names(""));
        [create].into_iter().chain((stage.kind == StageKind::Keys { are_unique: true }).then_some(index)).collect()
    }

    fn temporary_name(&self, name: &str, _: &Load) -> String {
        format!("pg_temp.{name}")
    }

    fn clear(&self, stage: &str) -> String {
        format!("TRUNCATE {stage}")
    }

    fn analyze(&self, stage: &str, target: &Load) -> Option<String> {
        Some(format!("ANALYZE {stage} ({})", target.key_names("")))
    }
}

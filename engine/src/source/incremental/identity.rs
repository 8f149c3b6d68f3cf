//! Which rows a cursor is about: a database, a table or query, a filter, a check column, and what their names mean.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;
use sqarrow_connectors::db::check::{self, CheckColumn};
use sqarrow_connectors::db::{Database, Origin, Relation, SqlText, TableState};

use super::IncrementRun;
use crate::job::zone_name;
use crate::source::database::table_name;
use crate::state::cursor::Cursor;
use crate::state::evidence::Definition;
use crate::state::file_source::server;
use crate::state::lineage::hash;
use crate::{Result, Source};

pub struct Identity {
    /// The source's cursor, with no values.
    pub blank: Cursor,
    /// The table or query, the filter and the check column.
    rows: [String; 3],
}

impl Identity {
    pub async fn of(
        run: &IncrementRun<'_>,
        database: &mut dyn Database,
        relation: &Relation,
        check: &CheckColumn,
        state: &TableState,
    ) -> Result<Self> {
        let context = run.context;
        let (Origin::Table { sql, .. } | Origin::Query(sql)) = &relation.origin;
        let filter = if let Source::Table { filter, .. } = &context.job.rows { filter.clone() } else { None };
        // Files that wait for Hive may share a directory with those of another of its tables.
        let table = context
            .target
            .files
            .as_ref()
            .and_then(|files| files.table.as_ref())
            .filter(|table| !table.owns_directory());
        let check_column = table.map_or(check.name.clone(), |table| format!("{} {}", check.name, table.full_name()));
        let texts =
            [sql.as_str(), filter.as_deref().unwrap_or_default()].map(|sql| SqlText::new(sql, Some(relation.dialect)));
        let hashed = |parts: [String; 2]| Some(hash(&format!("{}\0{check_column}", parts.join("\0"))));
        let blank = Cursor {
            rows: hashed(texts.each_ref().map(SqlText::without_layout)),
            undated_rows: hashed(texts.each_ref().map(SqlText::without_dates)),
            filter: Some(texts[1].without_strings()).filter(|filter| !filter.is_empty()),
            database: context.endpoint.to_string(),
            scope: check::scope(database, &context.endpoint, relation).await?,
            definition: Some(Definition::of(database, relation, state, zone_name(&context.run.zone)).await?),
            table: table_name(relation).map(str::to_owned),
            check_column: check.name.clone(),
            ..Cursor::default()
        };
        let mut identity = Self { blank, rows: [sql.clone(), filter.unwrap_or_default(), check_column] };
        identity.blank.source = identity.hash(&identity.blank.database, &identity.blank.scope);
        Ok(identity)
    }

    /// It is stored, so it must never change.
    fn hash(&self, database: &str, scope: &str) -> String {
        let server = server(database);
        let parts = [server.as_str()].into_iter().chain(self.rows.iter().map(String::as_str));
        let mut hasher = SipHasher13::new();
        for part in parts.chain(Some(scope).filter(|scope| !scope.is_empty())) {
            // A script that is only indented anew still means the same rows.
            part.split_whitespace().for_each(|word| hasher.write(format!("{word} ").as_bytes()));
            hasher.write(&[0]);
        }
        format!("{:016x}", hasher.finish())
    }

    /// Whether `cursor` is for these rows if they are in `database`.
    fn is_hashed_with(&self, cursor: &Cursor, database: &str) -> bool {
        let is_laid_out_anew = cursor.rows == self.blank.rows
            && cursor.scope == self.blank.scope
            && server(database) == server(cursor.moved_from.as_ref().unwrap_or(&cursor.database));
        // Version 1 knew no scope.
        is_laid_out_anew
            || cursor.source == self.hash(database, if cursor.lineage.is_some() { &self.blank.scope } else { "" })
    }

    pub fn owns(&self, cursor: &Cursor) -> bool {
        match &cursor.moved_from {
            Some(old) => server(&cursor.database) == server(&self.blank.database) && self.is_hashed_with(cursor, old),
            None => self.is_hashed_with(cursor, &self.blank.database),
        }
    }

    /// Whether `cursor` differs in its server's address alone. That is so after a failover, and also for a shard.
    pub fn differs_in_address(&self, cursor: &Cursor) -> bool {
        cursor.database.rsplit('/').next() == self.blank.database.rsplit('/').next()
            && self.is_hashed_with(cursor, cursor.moved_from.as_ref().unwrap_or(&cursor.database))
    }

    /// SQL for the table of `cursor`, if it differs in that table's name alone.
    pub fn other_table(&self, cursor: &Cursor, relation: &Relation) -> Option<String> {
        let (old, new) = cursor.table.as_ref().zip(self.blank.table.as_ref()).filter(|(old, new)| old != new)?;
        let [sql, filter, check_column] = self.rows.clone();
        let sql = sql.strip_suffix(&relation.dialect.quote(new))?.to_owned() + &relation.dialect.quote(old);
        Self { blank: self.blank.clone(), rows: [sql.clone(), filter, check_column] }.owns(cursor).then_some(sql)
    }

    /// Whether `cursor` is of this command with other dates in its SQL.
    pub fn differs_in_dates(&self, cursor: &Cursor) -> bool {
        self.may_succeed(cursor) && cursor.undated_rows == self.blank.undated_rows
    }

    /// Whether `cursor` may be what this command had before its query, filter or check column was edited.
    pub fn may_succeed(&self, cursor: &Cursor) -> bool {
        server(&cursor.database) == server(&self.blank.database)
            && cursor.scope == self.blank.scope
            && cursor.table == self.blank.table
    }
}

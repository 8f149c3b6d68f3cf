//! The SQL that puts rows in a destination.

use super::{Destination, LoadSql, TargetColumn};
use crate::{ColumnAtFault, Error};

/// The rows of an insert by arrays, beyond which it is no faster.
const ROWS_IN_ARRAYS: usize = 2000;

/// Keys are positions in the load's columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Insert,
    Update(Vec<usize>),
    Upsert {
        key: Vec<usize>,
        /// MySQL's own way: a row is the same if any unique key says so.
        on_any_unique_key: bool,
    },
    /// Writes nothing. A row that the destination lacks counts as unmatched.
    Search(Vec<usize>),
    /// Deletes the rows that have a record's key, and meet the condition.
    Delete {
        key: Vec<usize>,
        condition: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Load {
    pub destination: Destination,
    /// Those that batches have, in their order.
    pub columns: Vec<TargetColumn>,
    pub action: Action,
    pub is_bulk: bool,
    /// An upsert leaves a row as an insert would: its key takes the record's spelling, and other columns their defaults.
    pub resets_rows: bool,
    /// For columns of the key, SQL for the other notations in which the destination has their values.
    pub(super) key_notations: Vec<(usize, String)>,
    /// For a search, the further conditions on a row: each column, and the pieces of SQL between which its value stands.
    pub(super) comparisons: Vec<(usize, Vec<String>)>,
}

/// A statement, and for each of a row's parameters the column that fills it.
pub(super) struct Step {
    pub sql: String,
    pub parameters: Vec<usize>,
}

/// Hands out placeholders and remembers what they stand for.
struct Marks<'a> {
    load: &'a Load,
    parameters: Vec<usize>,
}

impl Marks<'_> {
    fn of(&mut self, column: usize) -> String {
        let target = &self.load.columns[column];
        let expression = target.expression.as_deref().unwrap_or("?");
        self.parameters.extend(expression.matches('?').map(|_| column));
        self.load.sql().numbered_parameter(self.parameters.len()).unwrap_or_else(|| expression.to_owned())
    }

    fn row(&mut self) -> String {
        (0..self.load.columns.len()).map(|column| self.of(column)).collect::<Vec<_>>().join(", ")
    }

    fn key_matches(&mut self) -> String {
        let load = self.load;
        let term = |&column: &usize| format!("{} {}", load.name(column), load.equals(column, || self.of(column)));
        load.key().iter().map(term).collect::<Vec<_>>().join(" AND ")
    }

    fn values_match(&mut self) -> String {
        let load = self.load;
        let term = |(column, pieces): &(usize, Vec<String>)| {
            let sql = pieces.iter().cloned().reduce(|sql, piece| sql + &self.of(*column) + &piece);
            format!(" AND ({})", sql.unwrap_or_default())
        };
        load.comparisons.iter().map(term).collect()
    }

    fn assignments(&mut self, columns: &[usize]) -> String {
        let load = self.load;
        columns
            .iter()
            .map(|&column| format!("{} = {}", load.name(column), self.of(column)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Load {
    /// `bulk` counts only for inserts into a table of a server.
    pub fn new(destination: Destination, mut columns: Vec<TargetColumn>, action: Action, bulk: bool) -> Self {
        let is_bulk = bulk
            && action == Action::Insert
            && destination.call_with.is_none()
            && !destination.refuses_bulk
            && destination.dialect.is_native_server();
        if is_bulk {
            destination.dialect.parts().load.prepare_bulk(&mut columns);
        }
        Self {
            destination,
            columns,
            action,
            is_bulk,
            resets_rows: false,
            key_notations: Vec::new(),
            comparisons: Vec::new(),
        }
    }

    /// Gives the columns the forms in which the bulk path could take them into a staging table.
    pub fn prepare_bulk(&mut self) {
        self.sql().prepare_bulk(&mut self.columns);
    }

    /// Whether the bulk path is known to fill these columns of a destination just as statements would.
    pub fn is_same_in_bulk(destination: &Destination, columns: &[TargetColumn]) -> bool {
        let is_counted = |column: &TargetColumn| {
            column.is_auto_increment && !columns.iter().any(|written| written.name == column.name)
        };
        destination.is_plain && !destination.columns.iter().any(is_counted)
    }

    /// The rows of one statement beyond which it is no faster.
    pub fn usual_rows(&self) -> usize {
        match self.action {
            Action::Insert if self.by_arrays().is_some() => ROWS_IN_ARRAYS,
            Action::Insert if self.takes_many_rows() => self.destination.dialect.capabilities().rows_per_insert,
            _ => 100,
        }
    }

    /// The statement that inserts any number of rows, from an array for each column.
    pub(super) fn by_arrays(&self) -> Option<String> {
        let applies = self.action == Action::Insert && self.destination.is_plain && !self.is_bulk;
        let rows = applies.then(|| self.sql().rows_from_arrays(&self.columns)).flatten()?;
        Some(format!("{} {rows}", self.insert_into()))
    }

    /// Whether the server may pass over a row, and say so only by its count.
    pub fn may_skip_rows(&self) -> bool {
        self.destination.may_skip_rows || !self.fixed().is_empty()
    }

    /// The columns outside the key that no update may set. A row that is changed must have their values already.
    pub fn fixed(&self) -> Vec<usize> {
        let is_fixed = |column: &usize| self.columns[*column].is_fixed && !self.key().contains(column);
        (0..self.columns.len()).filter(|column| !self.key().is_empty() && is_fixed(column)).collect()
    }

    pub fn key(&self) -> &[usize] {
        match &self.action {
            Action::Insert => &[],
            Action::Update(key) | Action::Upsert { key, .. } | Action::Search(key) | Action::Delete { key, .. } => key,
        }
    }

    /// The load that looks for the keys of the same rows. Others' drivers give no count for a query.
    pub fn search(&self) -> Option<Self> {
        let can_search = !self.key().is_empty() && !self.destination.dialect.is_foreign();
        can_search.then(|| Self { action: Action::Search(self.key().to_vec()), ..self.clone() })
    }

    pub fn has_unique_key(&self) -> bool {
        self.destination
            .is_unique(&self.key().iter().map(|&column| self.columns[column].name.as_str()).collect::<Vec<_>>())
    }

    /// With no unique index, two writers could each find a key missing, and insert it.
    pub fn may_duplicate(&self) -> bool {
        let on_any_key = matches!(self.action, Action::Upsert { on_any_unique_key: true, .. });
        let is_guarded = self.has_unique_key() || (on_any_key && self.sql().upserts_on_any_key());
        matches!(self.action, Action::Upsert { .. }) && !is_guarded
    }

    /// Whether one statement can take many rows. The others run in order for each row, which keeps the last of
    /// repeated keys and counts those that match nothing, under the database's own idea of equality.
    pub fn takes_many_rows(&self) -> bool {
        match self.action {
            Action::Insert => self.destination.call_with.is_none(),
            Action::Delete { .. } => true,
            Action::Update(_) | Action::Search(_) => false,
            Action::Upsert { .. } => self.key_notations.is_empty() && self.sql().upserts_at_once(self),
        }
    }

    /// Whether one statement upserts many rows one after another, so that a key may repeat in it.
    pub fn upserts_in_order(&self) -> bool {
        matches!(self.action, Action::Upsert { .. }) && self.upserts_by_clause() && self.sql().upserts_on_any_key()
    }

    /// Whether an INSERT with a clause on conflicts is the upsert.
    pub(super) fn upserts_by_clause(&self) -> bool {
        self.takes_many_rows() && !self.sql().merges(self)
    }

    /// Whether an INSERT with a clause on conflicts can be the upsert. It checks the row that it would insert even when
    /// it updates.
    pub(crate) fn can_insert_on_conflict(&self) -> bool {
        let is_written = |column: &TargetColumn| self.columns.iter().any(|written| written.name == column.name);
        self.has_unique_key() && self.destination.columns.iter().all(|column| !column.is_required || is_written(column))
    }

    pub(super) fn sql(&self) -> &'static dyn LoadSql {
        self.destination.dialect.parts().load
    }

    /// The column that an error about one row is in, as far as the server names it or its parameter.
    pub fn column_at_fault(&self, error: &Error) -> Option<usize> {
        let known = match &error.column {
            Some(ColumnAtFault::Parameter(number)) => {
                self.steps(1).first().and_then(|step| step.parameters.get(number.checked_sub(1)?).copied())
            }
            Some(ColumnAtFault::Name(name)) => self.columns.iter().position(|column| column.name == **name),
            None => None,
        };
        // Most servers name it only in their own text, where its end is known only from the names that there are.
        let is_named = |column: &TargetColumn| self.sql().names_column(&error.cause, &column.name);
        known.or_else(|| self.columns.iter().position(is_named))
    }

    /// For `--dry-run`.
    pub fn describe(&self, statement_rows: usize) -> Vec<String> {
        let bulk = self.sql().bulk_statement(self).filter(|_| self.is_bulk);
        match bulk.or_else(|| self.by_arrays().filter(|_| statement_rows > 1)) {
            Some(statement) => vec![statement],
            None => self.steps(1).into_iter().map(|step| step.sql).collect(),
        }
    }

    pub(super) fn steps(&self, rows: usize) -> Vec<Step> {
        let table = &self.destination.sql;
        let step = |write: &dyn Fn(&mut Marks<'_>) -> String| {
            let mut marks = Marks { load: self, parameters: Vec::new() };
            let sql = write(&mut marks);
            marks.parameters.truncate(marks.parameters.len() / rows);
            Step { sql, parameters: marks.parameters }
        };
        let update = |marks: &mut Marks<'_>| {
            let (set, matches) =
                (marks.assignments(&self.to_set()) + &self.resets(|_| "DEFAULT".to_owned()), marks.key_matches());
            let same = |column: usize| format!(" AND {} = {}", self.name(column), marks.of(column));
            format!(
                "UPDATE {table} SET {set} WHERE {matches}{}",
                self.fixed().into_iter().map(same).collect::<String>()
            )
        };
        let insert_missing = |marks: &mut Marks<'_>| {
            let (row, dual) = (marks.row(), self.destination.dialect.grammar().from_nothing);
            let exists = format!("SELECT 1 FROM {table} WHERE {}", marks.key_matches());
            format!("{} SELECT {row}{dual} WHERE NOT EXISTS ({exists})", self.insert_into())
        };
        let insert = |marks: &mut Marks<'_>| {
            let values: Vec<_> = (0..rows).map(|_| format!("({})", marks.row())).collect();
            let clause = if self.key().is_empty() { String::new() } else { self.sql().upsert_clause(self) };
            format!("{} VALUES {}{clause}", self.insert_into(), values.join(", "))
        };
        let merge = |marks: &mut Marks<'_>| {
            let row = (0..self.columns.len()).map(|column| format!("{} AS {}", marks.of(column), self.name(column)));
            let dual = self.destination.dialect.grammar().from_nothing;
            self.merge_from(&format!("(SELECT {}{dual})", row.collect::<Vec<_>>().join(", ")))
        };
        match (self.destination.call_with, &self.action) {
            (Some(word), _) => vec![step(&|marks| format!("{word} {table}({})", marks.row()))],
            (_, Action::Search(_)) => {
                vec![step(&|marks| {
                    format!("SELECT 1 FROM {table} WHERE {}{} LIMIT 1", marks.key_matches(), marks.values_match())
                })]
            }
            (_, Action::Delete { condition, .. }) => vec![step(&|marks| {
                let keys: Vec<_> = (0..rows).map(|_| format!("({})", marks.key_matches())).collect();
                let condition = condition.as_ref().map(|condition| format!(" AND {condition}")).unwrap_or_default();
                format!("DELETE FROM {table} WHERE ({}){condition}", keys.join(" OR "))
            })],
            (_, Action::Upsert { .. }) if self.sql().merges(self) => vec![step(&merge)],
            _ if self.takes_many_rows() => vec![step(&insert)],
            (_, Action::Update(_)) => vec![step(&update)],
            _ if self.destination.dialect.is_foreign() => vec![step(&update), step(&insert)],
            _ => vec![step(&update), step(&insert_missing)],
        }
    }

    pub(super) fn name(&self, column: usize) -> String {
        self.destination.dialect.quote(&self.columns[column].name)
    }

    pub(crate) fn each(
        &self,
        columns: impl IntoIterator<Item = usize>,
        between: &str,
        format: impl Fn(&str) -> String,
    ) -> String {
        columns.into_iter().map(|column| format(&self.name(column))).collect::<Vec<_>>().join(between)
    }

    /// Further assignments, each after a comma, that give the columns that no field fills their `default`. Those that
    /// identify a row keep their values.
    fn resets(&self, default: impl Fn(&str) -> String) -> String {
        let is_reset = |column: &&TargetColumn| {
            let identifies = column.sequence.is_some()
                || column.is_fixed
                || self.destination.unique_keys().flatten().any(|name| *name == column.name);
            self.resets_rows
                && !column.is_generated
                && !identifies
                && !self.columns.iter().any(|own| own.name == column.name)
        };
        let names =
            self.destination.columns.iter().filter(is_reset).map(|column| self.destination.dialect.quote(&column.name));
        names.map(|name| format!(", {name} = {}", default(&name))).collect()
    }

    /// The columns whose values a row must have to count as written.
    pub(super) fn compared(&self) -> Vec<usize> {
        [self.outside_key(), self.fixed()].concat()
    }

    /// Those that an update sets: the columns outside the key. If there are none, the key is set to itself.
    pub(crate) fn to_set(&self) -> Vec<usize> {
        // A key that the table spells in another notation is the same value, and its children spell it so too.
        let is_reset = |&column: &usize| {
            !self.columns[column].is_fixed && self.key_notations.iter().all(|(own, _)| *own != column)
        };
        let reset: Vec<_> = (0..self.columns.len()).filter(is_reset).collect();
        if self.resets_rows && !reset.is_empty() {
            return reset;
        }
        Some(self.outside_key()).filter(|others| !others.is_empty()).unwrap_or_else(|| self.key().to_vec())
    }

    /// Less the identity columns that no update may set.
    pub(super) fn outside_key(&self) -> Vec<usize> {
        let is_identity = |column: usize| {
            self.columns[column].is_fixed || self.destination.identity.as_ref() == Some(&self.columns[column].name)
        };
        (0..self.columns.len()).filter(|&column| !self.key().contains(&column) && !is_identity(column)).collect()
    }

    pub(super) fn insert_into(&self) -> String {
        let names = self.each(0..self.columns.len(), ", ", str::to_owned);
        self.sql().insert_into(&self.destination, &names, &self.preamble())
    }

    fn preamble(&self) -> String {
        let Destination { sql, identity, .. } = &self.destination;
        if self.columns.iter().any(|column| Some(&column.name) == identity.as_ref()) {
            format!("SET IDENTITY_INSERT {sql} ON; ")
        } else {
            String::new()
        }
    }

    /// `source` is a table, or a query in brackets.
    pub(super) fn merge_from(&self, source: &str) -> String {
        let (lock, end) = self.sql().merge_hint_and_end();
        let (preamble, table, matches) = (self.preamble(), &self.destination.sql, self.keys_match("t"));
        let mut sql = format!("{preamble}MERGE INTO {table}{lock} t USING {source} s ON ({matches})");
        // Oracle refuses to set a column of the key, even to itself.
        if !self.outside_key().is_empty() || matches!(self.action, Action::Update(_)) {
            let set = self.each(self.to_set(), ", ", |name| format!("{name} = s.{name}"));
            sql += &format!(" WHEN MATCHED THEN UPDATE SET {set}");
        }
        if matches!(self.action, Action::Upsert { .. }) {
            let [names, values] =
                ["", "s."].map(|row| self.each(0..self.columns.len(), ", ", |name| format!("{row}{name}")));
            sql += &format!(" WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({values})");
        }
        sql + end
    }

    /// The clause by which some databases make an INSERT an upsert.
    pub(crate) fn on_conflict(&self) -> String {
        let same =
            self.each(self.fixed(), " AND ", |name| format!("{}.{name} = excluded.{name}", self.destination.sql));
        format!(
            " ON CONFLICT ({}) DO UPDATE SET {}{}{same}",
            self.key_names(""),
            self.each(self.to_set(), ", ", |name| format!("{name} = excluded.{name}"))
                + &self.resets(|name| format!("excluded.{name}")),
            if same.is_empty() { "" } else { " WHERE " }
        )
    }

    /// An UPDATE with a FROM clause, from the rows of `staging`.
    pub(crate) fn update_from(&self, staging: &str) -> String {
        let set = self.each(self.to_set(), ", ", |name| format!("{name} = s.{name}"))
            + &self.resets(|_| "DEFAULT".to_owned());
        let same = self.each(self.fixed(), "", |name| format!(" AND t.{name} = s.{name}"));
        format!(
            "UPDATE {} AS t SET {set} FROM {staging} AS s WHERE {}{same}",
            self.destination.sql,
            self.keys_match("t")
        )
    }

    /// The condition that a row of the destination, which is called `table`, has the key of the row `s`.
    pub(crate) fn keys_match(&self, table: &str) -> String {
        self.keys_match_in(table, "s")
    }

    pub(super) fn keys_match_in(&self, table: &str, stage: &str) -> String {
        let term = |&column: &usize| {
            format!(
                "{table}.{} {}",
                self.name(column),
                self.equals(column, || format!("{stage}.{}", self.name(column)))
            )
        };
        self.key().iter().map(term).collect::<Vec<_>>().join(" AND ")
    }

    /// The list of the key's columns, each after `prefix`.
    pub(crate) fn key_names(&self, prefix: &str) -> String {
        self.each(self.key().to_vec(), ", ", |name| format!("{prefix}{name}"))
    }

    /// The condition that no part of a row's key is NULL.
    pub(crate) fn has_key(&self) -> String {
        self.each(self.key().to_vec(), " AND ", |name| format!("{name} IS NOT NULL"))
    }

    /// The comparison of a column of the key with a `value`, which is asked for each time that it is named.
    fn equals(&self, column: usize, mut value: impl FnMut() -> String) -> String {
        let mut values = vec![self.sql().as_key(&self.columns[column], value())];
        for (_, sql) in self.key_notations.iter().filter(|(own, _)| *own == column) {
            let parts = sql.split('?').map(str::to_owned);
            values.extend(parts.reduce(|sql, part| sql + &value() + &part));
        }
        if let [only] = &values[..] { format!("= {only}") } else { format!("IN ({})", values.join(", ")) }
    }

    pub(crate) fn is_missing(&self) -> String {
        format!("NOT EXISTS (SELECT 1 FROM {} t WHERE {})", self.destination.sql, self.keys_match("t"))
    }
}

//! The SQL that puts rows in a destination.

use arrow::datatypes::DataType;

use super::{Destination, TargetColumn};
use crate::db::Dialect;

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
}

#[derive(Debug, Clone)]
pub struct Load {
    pub destination: Destination,
    /// Those that batches have, in their order.
    pub columns: Vec<TargetColumn>,
    pub action: Action,
    pub is_bulk: bool,
    /// For columns of the key, SQL for the other spellings in which the destination has their values.
    pub(super) key_spellings: Vec<(usize, String)>,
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
        let checked = target.code_page_of.as_deref().map(crate::db::textual::within_code_page);
        let expression = checked.as_deref().or(target.expression).unwrap_or("?");
        self.parameters.extend(expression.matches('?').map(|_| column));
        match self.load.destination.dialect {
            Dialect::Postgres => format!("${}", self.parameters.len()),
            _ => expression.to_owned(),
        }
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
            && destination.dialect.is_native_server();
        // A COPY is all binary or all text.
        if is_bulk && destination.dialect == Dialect::Postgres && columns.iter().any(|column| !column.is_binary) {
            columns.iter_mut().for_each(|column| (column.is_binary, column.sent_as) = (false, DataType::Utf8));
        }
        Self { destination, columns, action, is_bulk, key_spellings: Vec::new(), comparisons: Vec::new() }
    }

    pub fn key(&self) -> &[usize] {
        match &self.action {
            Action::Insert => &[],
            Action::Update(key) | Action::Upsert { key, .. } | Action::Search(key) => key,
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
        let is_guarded = self.has_unique_key() || (on_any_key && self.destination.dialect == Dialect::MySql);
        matches!(self.action, Action::Upsert { .. }) && !is_guarded
    }

    /// Whether one statement can take many rows. The others run in order for each row, which keeps the last of
    /// repeated keys and counts those that match nothing, under the database's own idea of equality.
    pub fn takes_many_rows(&self) -> bool {
        let is_written = |column: &TargetColumn| self.columns.iter().any(|written| written.name == column.name);
        let destination = &self.destination;
        match self.action {
            Action::Insert => destination.call_with.is_none(),
            Action::Update(_) | Action::Search(_) => false,
            Action::Upsert { .. } if !self.key_spellings.is_empty() => false,
            Action::Upsert { .. } if destination.dialect.is_foreign() => self.merges(),
            Action::Upsert { on_any_unique_key: true, .. } if destination.dialect == Dialect::MySql => true,
            // The database's own upsert checks the row that it would insert even when it updates.
            Action::Upsert { .. } => {
                self.has_unique_key()
                    && (destination.dialect != Dialect::MySql || destination.unique_keys.len() == 1)
                    && destination.columns.iter().all(|column| !column.is_required || is_written(column))
            }
        }
    }

    fn merges(&self) -> bool {
        // Oracle takes a long parameter only straight into its column.
        let is_long = |column: &TargetColumn| column.sql_type.ends_with("lob") || column.sql_type.starts_with("long");
        matches!(self.action, Action::Upsert { .. })
            && match self.destination.dialect {
                Dialect::Oracle => !self.columns.iter().any(is_long),
                dialect => dialect == Dialect::SqlServer,
            }
    }

    /// The column that the server's complaint about one row names, by its name or its parameter.
    pub fn column_named_in(&self, complaint: &str) -> Option<usize> {
        let number =
            complaint.split_once("in parameter $").and_then(|(_, rest)| rest.split(' ').next()?.parse::<usize>().ok());
        let by_parameter =
            number.and_then(|number| self.steps(1).first()?.parameters.get(number.checked_sub(1)?).copied());
        let is_named = |TargetColumn { name, .. }: &TargetColumn| {
            [format!("olumn '{name}'"), format!("column \"{name}\""), format!("`{name}` at row")]
                .iter()
                .any(|mention| complaint.contains(mention))
        };
        by_parameter.or_else(|| self.columns.iter().position(is_named))
    }

    /// For `--dry-run`.
    pub fn describe(&self) -> Vec<String> {
        match (self.is_bulk, self.destination.dialect) {
            (true, Dialect::Postgres) => {
                vec![crate::db::postgres::copy_statement(&self.destination.sql, self.columns.iter())]
            }
            (true, _) => vec![crate::db::mysql::load_statement(&self.destination.sql, self.columns.iter())],
            (false, _) => self.steps(1).into_iter().map(|step| step.sql).collect(),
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
            format!("UPDATE {table} SET {} WHERE {}", marks.assignments(&self.to_set()), marks.key_matches())
        };
        let insert_missing = |marks: &mut Marks<'_>| {
            let (row, dual) = (marks.row(), if self.destination.dialect == Dialect::MySql { " FROM DUAL" } else { "" });
            let exists = format!("SELECT 1 FROM {table} WHERE {}", marks.key_matches());
            format!("{} SELECT {row}{dual} WHERE NOT EXISTS ({exists})", self.insert_into())
        };
        let insert = |marks: &mut Marks<'_>| {
            let values: Vec<_> = (0..rows).map(|_| format!("({})", marks.row())).collect();
            format!("{} VALUES {}{}", self.insert_into(), values.join(", "), self.on_conflict())
        };
        let merge = |marks: &mut Marks<'_>| {
            let row = (0..self.columns.len()).map(|column| format!("{} AS {}", marks.of(column), self.name(column)));
            let dual = if self.destination.dialect == Dialect::Oracle { " FROM DUAL" } else { "" };
            self.merge_from(&format!("(SELECT {}{dual})", row.collect::<Vec<_>>().join(", ")))
        };
        match (self.destination.call_with, &self.action) {
            (Some(word), _) => vec![step(&|marks| format!("{word} {table}({})", marks.row()))],
            (_, Action::Search(_)) => {
                vec![step(&|marks| {
                    format!("SELECT 1 FROM {table} WHERE {}{} LIMIT 1", marks.key_matches(), marks.values_match())
                })]
            }
            _ if self.merges() => vec![step(&merge)],
            _ if self.takes_many_rows() => vec![step(&insert)],
            (_, Action::Update(_)) => vec![step(&update)],
            _ if self.destination.dialect.is_foreign() => vec![step(&update), step(&insert)],
            _ => vec![step(&update), step(&insert_missing)],
        }
    }

    pub(super) fn name(&self, column: usize) -> String {
        self.destination.dialect.quote(&self.columns[column].name)
    }

    fn each(&self, columns: impl IntoIterator<Item = usize>, between: &str, spell: impl Fn(&str) -> String) -> String {
        columns.into_iter().map(|column| spell(&self.name(column))).collect::<Vec<_>>().join(between)
    }

    /// The columns outside the key. If there are none, the key is set to itself.
    fn to_set(&self) -> Vec<usize> {
        Some(self.outside_key()).filter(|others| !others.is_empty()).unwrap_or_else(|| self.key().to_vec())
    }

    /// Less SQL Server's identity column, which no update may set.
    pub(super) fn outside_key(&self) -> Vec<usize> {
        let is_identity = |column: usize| self.destination.identity.as_ref() == Some(&self.columns[column].name);
        (0..self.columns.len()).filter(|&column| !self.key().contains(&column) && !is_identity(column)).collect()
    }

    fn insert_into(&self) -> String {
        let (table, names) = (&self.destination.sql, self.each(0..self.columns.len(), ", ", str::to_owned));
        match self.destination.dialect.grammar() {
            // An identity column takes the file's value, as it does in COPY.
            Dialect::Postgres if !self.destination.lacks_identities => {
                format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE")
            }
            // A table may ask for rows that clash to be dropped.
            Dialect::Sqlite => format!("INSERT OR ABORT INTO {table} ({names})"),
            _ => format!("{}INSERT INTO {table} ({names})", self.preamble()),
        }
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
    fn merge_from(&self, source: &str) -> String {
        let (lock, end) =
            if self.destination.dialect == Dialect::SqlServer { (" WITH (HOLDLOCK)", ";") } else { ("", "") };
        let (preamble, table, matches) = (self.preamble(), &self.destination.sql, self.keys_match());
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

    fn on_conflict(&self) -> String {
        match (self.key(), self.destination.dialect) {
            ([], _) => String::new(),
            (_, dialect) if dialect.is_foreign() => String::new(),
            (_, Dialect::MySql) => {
                format!(
                    " ON DUPLICATE KEY UPDATE {}",
                    self.each(self.to_set(), ", ", |name| format!("{name} = VALUES({name})"))
                )
            }
            (key, _) => format!(
                " ON CONFLICT ({}) DO UPDATE SET {}",
                self.each(key.to_vec(), ", ", str::to_owned),
                self.each(self.to_set(), ", ", |name| format!("{name} = excluded.{name}"))
            ),
        }
    }

    /// A query that has a row if a key occurs twice in the table `staging`, so that order would matter. On MySQL
    /// also if a `TIMESTAMP` there is in an hour that comes twice, which a join would confuse with the other.
    pub fn repeated_key_in(&self, staging: &str) -> String {
        let key = self.each(self.key().to_vec(), ", ", str::to_owned);
        let repeated = self.destination.dialect.any_row(&format!("{staging} GROUP BY {key} HAVING count(*) > 1"));
        let is_instant = |&column: &usize| matches!(self.columns[column].data_type, DataType::Timestamp(_, Some(_)));
        let unclear =
            self.each((0..self.columns.len()).filter(is_instant), " OR ", crate::db::mysql::zone::is_near_change);
        match self.destination.dialect == Dialect::MySql && !unclear.is_empty() {
            true => format!("({repeated}) UNION ALL (SELECT 1 FROM {staging} WHERE {unclear} LIMIT 1)"),
            false => repeated,
        }
    }

    /// A query for the number of rows of `staging` whose key the destination does not have.
    pub fn count_unmatched_in(&self, staging: &str) -> String {
        format!("SELECT count(*) FROM {staging} s WHERE {}", self.is_missing())
    }

    /// The statements that apply the rows of `staging`, in which no key repeats.
    pub fn apply_from(&self, staging: &str) -> Vec<String> {
        let (table, matches) = (&self.destination.sql, self.keys_match());
        let update = match self.destination.dialect.grammar() {
            grammar if grammar.is_foreign() && self.action != Action::Insert => return vec![self.merge_from(staging)],
            Dialect::MySql => {
                let set = self.each(self.to_set(), ", ", |name| format!("t.{name} = s.{name}"));
                format!("UPDATE {table} AS t JOIN {staging} AS s ON {matches} SET {set}")
            }
            _ => {
                let set = self.each(self.to_set(), ", ", |name| format!("{name} = s.{name}"));
                format!("UPDATE {table} AS t SET {set} FROM {staging} AS s WHERE {matches}")
            }
        };
        let row = self.each(0..self.columns.len(), ", ", |name| format!("s.{name}"));
        let insert = format!("{} SELECT {row} FROM {staging} s", self.insert_into());
        match self.action {
            Action::Insert => vec![insert],
            Action::Update(_) => vec![update],
            Action::Search(_) => Vec::new(),
            Action::Upsert { .. } => vec![update, format!("{insert} WHERE {}", self.is_missing())],
        }
    }

    fn keys_match(&self) -> String {
        let term = |&column: &usize| {
            format!("t.{} {}", self.name(column), self.equals(column, || format!("s.{}", self.name(column))))
        };
        self.key().iter().map(term).collect::<Vec<_>>().join(" AND ")
    }

    /// The comparison of a column of the key with a `value`, which is asked for each time that it is named.
    fn equals(&self, column: usize, mut value: impl FnMut() -> String) -> String {
        let mut values = vec![self.as_key(column, value())];
        for (_, sql) in self.key_spellings.iter().filter(|(own, _)| *own == column) {
            let parts = sql.split('?').map(str::to_owned);
            values.extend(parts.reduce(|sql, part| sql + &value() + &part));
        }
        if let [only] = &values[..] { format!("= {only}") } else { format!("IN ({})", values.join(", ")) }
    }

    /// Oracle passes over the blanks that pad a value only if both sides are of fixed length.
    fn as_key(&self, column: usize, value: String) -> String {
        match (self.destination.dialect, self.columns[column].sql_type.split('(').next()) {
            (Dialect::Oracle, Some("char")) => format!("CAST({value} AS CHAR(2000))"),
            (Dialect::Oracle, Some("nchar")) => format!("CAST({value} AS NCHAR(1000))"),
            _ => value,
        }
    }

    fn is_missing(&self) -> String {
        format!("NOT EXISTS (SELECT 1 FROM {} t WHERE {})", self.destination.sql, self.keys_match())
    }
}

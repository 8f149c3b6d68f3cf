//! A database behind one connector, and the tables that a check makes there.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::products::{self, Product};
use crate::support::*;

pub struct Site {
    pub product: Product,
    pub url: String,
    pub user: Option<String>,
    pub password: Option<String>,
    environment: Vec<(String, String)>,
    /// MySQL 5.7 reads `CHECK`, and does not enforce it. A trigger stands in.
    ignores_checks: bool,
    /// One that the test made for itself. It takes its tables with it.
    scratch: Option<Database>,
}

impl Site {
    fn at(url: String) -> Self {
        let product = products::for_url(&url);
        Self { product, url, user: None, password: None, environment: Vec::new(), ignores_checks: false, scratch: None }
    }

    fn in_scratch(url: String, database: Database) -> Self {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Self {
            user: given(&database.user),
            password: given(&database.password),
            scratch: Some(database),
            ..Self::at(url)
        }
    }

    pub fn built_in(engine: Engine) -> Self {
        let database = Database::new(engine, "");
        Self::in_scratch(database.url(), database)
    }

    /// On the server whose URL is in this variable.
    pub fn postgres_at(variable: &str) -> Self {
        let database = Database::on_server(Login::from_setting(Postgres, variable, "postgres"), unique_name(), "", "");
        Self::in_scratch(database.url(), database)
    }

    pub fn oldest_mysql() -> Self {
        // For the other engine, the client sets a variable that only MySQL 8 has.
        let server = Login::from_setting(MariaDb, "TEST_MYSQL57_URL", "mysql");
        let database = Database::on_server(server, unique_name(), "", "");
        Self { ignores_checks: true, ..Self::in_scratch(database.url(), database) }
    }

    /// PostgreSQL behind PgBouncer, in transaction mode.
    pub fn pooled() -> Self {
        let database = Database::new(Postgres, "");
        Self::in_scratch(Login::from_setting(Postgres, "TEST_PGBOUNCER_URL", &database.database).url(), database)
    }

    #[cfg(feature = "odbc")]
    pub fn odbc(engine: Engine) -> Self {
        let server = setting(if engine == Postgres { "TEST_ODBC_POSTGRES_URL" } else { "TEST_ODBC_MARIADB_URL" });
        let database = Database::new(engine, "");
        Self::in_scratch(format!("{server};Database={}", database.database), database)
    }

    pub fn trino() -> Self {
        Self::at(setting("TEST_TRINO_URL"))
    }

    pub fn trino_with_password() -> Self {
        Self { password: Some(setting("TEST_TRINO_PASSWORD")), ..Self::at(setting("TEST_TRINO_TLS_URL")) }
    }

    pub fn own_server() -> Self {
        let given = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let site = Self::at(given("CONFORMANCE_URL").expect("CONFORMANCE_URL is not set"));
        // Drivers find their libraries and settings through the caller's environment.
        let inherited = std::env::vars().filter(|(name, _)| !["TMPDIR", "TZ", "SQARROW_PASSWORD"].contains(&&**name));
        Self {
            user: given("CONFORMANCE_USER"),
            password: given("SQARROW_PASSWORD"),
            environment: inherited.collect(),
            ..site
        }
    }

    /// Whether its readers always share a snapshot. On Oracle that depends on the account.
    pub fn has_snapshots(&self) -> bool {
        let scheme = self.url.trim_start_matches("jdbc:").split(':').next().unwrap_or_default();
        ["postgres", "postgresql", "mysql", "mariadb", "sqlite"].contains(&scheme)
    }

    pub fn check(&self, check: fn(&Site)) {
        check(self);
    }

    /// A connector that cannot export must say so instead.
    pub fn check_export(&self, check: fn(&Site)) {
        if self.product.exports {
            return check(self);
        }
        let table = self.create("id {int}");
        table.export(&files("1\n"), "").fails(&["export", self.product.name]);
        assert_eq!(table.lines(), [""; 0]);
    }

    /// A tool and its arguments, to which the connection is added.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = sqarrow(arguments).with("--connect", &self.url);
        if let Some(user) = &self.user {
            command = command.with("--username", user);
        }
        if let Some(password) = &self.password {
            command = command.env("SQARROW_PASSWORD", password);
        }
        self.environment.iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    pub fn eval(&self, sql: &str) -> Command {
        self.command("eval").with("-e", sql)
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.eval(sql).succeeds();
    }

    /// To Parquet, in `out`.
    pub fn query(&self, sql: &str, arguments: &str) -> Command {
        self.command("import --target-dir out").with("--query", sql).flags(arguments).format(Parquet)
    }

    /// In `columns`, `{key}` is a primary key where the product has them. For the rest see [`Product::spell`].
    #[track_caller]
    pub fn create(&self, columns: &str) -> Created<'_> {
        let name = new_table_name();
        self.create_named(name.clone(), name, columns)
    }

    /// The name is given as sqarrow's flags take it, and as SQL does.
    #[track_caller]
    pub fn create_named(&self, name: String, in_sql: String, columns: &str) -> Created<'_> {
        self.execute(&format!("CREATE TABLE {in_sql} ({})", self.product.spell(columns)));
        if self.ignores_checks && columns.contains("CHECK (qty >= 0)") {
            let refusal = "IF NEW.qty < 0 THEN SIGNAL SQLSTATE '23000'; END IF";
            self.execute(&format!("CREATE TRIGGER {name} BEFORE INSERT ON {in_sql} FOR EACH ROW {refusal}"));
        }
        Created { site: self, name, in_sql }
    }

    /// A table with a row for each `n` from 1 to `rows`. `values` may also use `units`, the last digit of `n - 1`.
    #[track_caller]
    pub fn generate(&self, columns: &str, values: &str, rows: usize) -> Created<'_> {
        let digits = self.create("d {int}");
        digits.insert((0..10).map(|digit| digit.to_string()));
        let places = 0..=(rows - 1).ilog10();
        let sum = joined(places.clone().map(|place| format!("p{place}.d * {}", 10_u32.pow(place))), " + ");
        let product = joined(places.map(|place| format!("{digits} p{place}")), " CROSS JOIN ");
        let series = format!("SELECT 1 + {sum} AS n, p0.d AS units FROM {product}");
        let table = self.create(columns);
        self.execute(&format!("INSERT INTO {table} SELECT {values} FROM ({series}) s WHERE n <= {rows}"));
        table
    }
}

/// Dropped at the end of the check. It displays as its name in SQL.
pub struct Created<'a> {
    site: &'a Site,
    pub name: String,
    in_sql: String,
}

impl Created<'_> {
    /// Each row is what stands between the brackets of `VALUES`.
    #[track_caller]
    pub fn insert(&self, rows: impl IntoIterator<Item = impl Display>) -> &Self {
        let rows = Vec::from_iter(rows.into_iter().map(|row| format!("({row})")));
        for group in rows.chunks(self.site.product.rows_per_insert) {
            self.site.execute(&format!("INSERT INTO {self} VALUES {}", group.join(", ")));
        }
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.site.command(arguments).with("--table", &self.name)
    }

    pub fn import_as(&self, format: Format, arguments: &str) -> Command {
        self.command("import --target-dir out").flags(arguments).format(format)
    }

    /// To Parquet, in `out`.
    pub fn import(&self, arguments: &str) -> Command {
        self.import_as(Parquet, arguments)
    }

    /// From `out`.
    pub fn export(&self, files: &Directory, arguments: &str) -> Command {
        self.command("export --export-dir out").flags(arguments).within(files)
    }

    #[track_caller]
    pub fn read(&self) -> Table {
        self.import("-m 1").succeeds().table()
    }

    #[track_caller]
    pub fn lines(&self) -> Vec<String> {
        self.read().lines()
    }
}

impl Display for Created<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.in_sql)
    }
}

impl Drop for Created<'_> {
    fn drop(&mut self) {
        if self.site.scratch.is_none() {
            // A second panic, after a check has failed, would end all the tests.
            let _ = catch_unwind(AssertUnwindSafe(|| self.site.eval(&format!("DROP TABLE {self}")).run()));
        }
    }
}

/// Short enough, with a suffix, for Oracle's 30 characters.
pub fn new_table_name() -> String {
    format!("sqarrow_test_{:08x}", fastrand::u32(..))
}

/// A directory with the one file `out/part`, to export.
pub fn files(text: &str) -> Directory {
    let directory = Directory::new();
    directory.write("out/part", text);
    directory
}

pub fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

//! A database for each test, reached through the vendors' own clients.

use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::process::{self, Child, ChildStdout, Stdio};

use serde_json::json;

use super::{Command, Directory, NULL, Relay, python, setting, sqarrow, unique_name, wait_until};
use Engine::{MariaDb, MySql, Postgres, Sqlite};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Postgres,
    MariaDb,
    MySql,
    Sqlite,
}

pub const ENGINES: [Engine; 4] = [Postgres, MariaDb, MySql, Sqlite];
pub const SERVERS: [Engine; 3] = [Postgres, MariaDb, MySql];
pub const MYSQL_FAMILY: [Engine; 2] = [MariaDb, MySql];

impl Engine {
    /// A `FROM` item whose column `n` runs from 1 to `count`.
    pub fn series(self, count: usize) -> String {
        match self {
            Postgres => format!("generate_series(1, {count}) AS n"),
            MariaDb => format!("(SELECT seq AS n FROM seq_1_to_{count}) AS s"),
            MySql | Sqlite => format!(
                "(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})
                  SELECT n FROM s) AS s"
            ),
        }
    }
}

/// One way into a database. To vary it, clone it and change a field.
#[derive(Clone)]
pub struct Login {
    pub engine: Engine,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    /// For SQLite, the file.
    pub database: String,
    /// What follows `?` in the URL.
    pub parameters: String,
}

impl Login {
    pub fn from_setting(engine: Engine, name: &str, database: &str) -> Self {
        let url = setting(name);
        let parts = Vec::from_iter(url.split_once("://").unwrap().1.split([':', '@']));
        let [user, password, host, port] = parts[..] else { panic!("{name} is not scheme://user:password@host:port") };
        Self {
            engine,
            host: host.into(),
            port: port.parse().unwrap(),
            user: user.into(),
            password: password.into(),
            database: database.into(),
            parameters: String::new(),
        }
    }

    pub(super) fn to_shared_server(engine: Engine) -> Self {
        match engine {
            Postgres => Self::from_setting(engine, "TEST_POSTGRES_URL", "postgres"),
            MariaDb => Self::from_setting(engine, "TEST_MYSQL_URL", "mysql"),
            MySql => Self::from_setting(engine, "TEST_MYSQL8_URL", "mysql"),
            Sqlite => panic!("SQLite has no server"),
        }
    }

    pub fn with_parameters(&self, parameters: &str) -> Self {
        Self { parameters: parameters.into(), ..self.clone() }
    }

    pub fn through(&self, relay: &Relay) -> Self {
        Self { port: relay.port(), ..self.clone() }
    }

    /// The same database on PostgreSQL's standby, once that has caught up.
    pub fn on_standby(&self) -> Self {
        let standby = Login::from_setting(Postgres, "TEST_POSTGRES_STANDBY_URL", "postgres");
        self.wait_for_replay(&standby);
        Self { host: standby.host, port: standby.port, ..self.clone() }
    }

    pub(super) fn wait_for_replay(&self, standby: &Self) {
        // The commit flushes the log, so that the standby is sent all that came before.
        self.execute("SELECT pg_logical_emit_message(true, 'test', '')");
        let position = self.value("SELECT pg_current_wal_lsn()");
        let has_caught_up = format!("SELECT pg_last_wal_replay_lsn() >= '{position}'");
        wait_until("the standby catches up", || standby.value(&has_caught_up) == "t");
    }

    pub fn url(&self) -> String {
        let Self { host, port, database, parameters, .. } = self;
        let query = if parameters.is_empty() { String::new() } else { format!("?{parameters}") };
        match self.engine {
            Postgres => format!("jdbc:postgresql://{host}:{port}/{database}{query}"),
            MariaDb | MySql => format!("jdbc:mysql://{host}:{port}/{database}{query}"),
            Sqlite => format!("sqlite:{database}"),
        }
    }

    /// Any command. `{url}`, `{user}` and `{password}` are filled in, and `{connect}` stands for all three flags.
    pub fn command(&self, arguments: &str) -> Command {
        let login = if self.engine == Sqlite { "" } else { " --username {user} --password '{password}'" };
        let mut command = sqarrow(&self.fill(&arguments.replace("{connect}", &format!("--connect {{url}}{login}"))));
        command.password.clone_from(&self.password);
        command
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("{url}", &self.url()).replace("{user}", &self.user).replace("{password}", &self.password)
    }

    /// An import with a report, into `out` unless the arguments name a target.
    pub fn import(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("import {{connect}} {arguments}"));
        command.is_import = true;
        command
    }

    pub fn execute(&self, sql: &str) {
        if self.engine == Sqlite {
            python::call(json!(["sqlite_script", self.database, sql]));
        } else {
            self.rows(sql);
        }
    }

    /// The result as the client prints it.
    pub fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        if self.engine == Sqlite {
            return serde_json::from_value(python::call(json!(["sqlite_query", self.database, sql]))).unwrap();
        }
        let output = self.call_client(sql);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let cell = |cell: &str| if cell == "NULL" { NULL } else { cell }.to_owned();
        String::from_utf8(output.stdout).unwrap().lines().map(|row| row.split('\t').map(cell).collect()).collect()
    }

    /// The result with its columns joined by `|`, in the order of the query.
    pub fn lines(&self, sql: &str) -> Vec<String> {
        self.rows(sql).iter().map(|row| row.join("|")).collect()
    }

    pub fn value(&self, sql: &str) -> String {
        self.lines(sql).concat()
    }

    pub(super) fn answers(&self) -> bool {
        self.call_client("SELECT 1").status.success()
    }

    /// A connection that stays open, to hold a transaction or a lock.
    pub fn session(&self) -> Session {
        let mut client = self.client().spawn().expect("cannot start the database's client");
        Session { output: BufReader::new(client.stdout.take().unwrap()), client }
    }

    fn call_client(&self, sql: &str) -> process::Output {
        let mut client = self.client().stderr(Stdio::piped()).spawn().expect("cannot start the database's client");
        // A client that stops at an error closes the pipe, and its status tells more.
        let _ = client.stdin.take().unwrap().write_all(sql.as_bytes());
        client.wait_with_output().unwrap()
    }

    fn client(&self) -> process::Command {
        let Self { host, port, user, password, database, .. } = self;
        let mut client = process::Command::new(if self.engine == Postgres { "psql" } else { "mariadb" });
        if self.engine == Postgres {
            // Some tests give their database odd defaults, which are meant for sqarrow alone.
            let options = "-c TimeZone=UTC -c DateStyle=ISO -c statement_timeout=0 -c client_min_messages=error";
            client.args(["-XqAtw", "-F\t", "-vON_ERROR_STOP=1", "-Pnull=NULL", "-U", user, "-d", database]);
            client.envs([("PGPASSWORD", password.as_str()), ("PGCLIENTENCODING", "UTF8"), ("PGOPTIONS", options)]);
        } else {
            client.args(["--no-defaults", "-NBrn", "--protocol=tcp", "--default-character-set=utf8mb4", "-u", user]);
            client.arg(format!("--database={database}")).env("MYSQL_PWD", password);
            if self.engine == MySql {
                client.arg("--init-command=SET cte_max_recursion_depth = 10000000");
            }
        }
        client.args([format!("--host={host}"), format!("--port={port}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        client
    }
}

/// Dropped, with its account, at the end of the test.
pub struct Database {
    login: Login,
    home: Home,
}

enum Home {
    Server(Login),
    File { _directory: Directory },
}

impl Database {
    pub fn new(engine: Engine, setup: &str) -> Self {
        Self::with_options(engine, "", setup)
    }

    /// `options` follow `CREATE DATABASE name`.
    pub fn with_options(engine: Engine, options: &str, setup: &str) -> Self {
        match engine {
            Sqlite => Self::sqlite(setup),
            _ => Self::on_server(Login::to_shared_server(engine), unique_name(), options, setup),
        }
    }

    /// On PostgreSQL, for the one test that needs this very name.
    pub fn named(name: &str, setup: &str) -> Self {
        let server = Login::from_setting(Postgres, "TEST_POSTGRES_URL", "postgres");
        server.execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"));
        Self::on_server(server, name.into(), "", setup)
    }

    pub fn on_server(server: Login, name: String, options: &str, setup: &str) -> Self {
        server.execute(&format!("CREATE DATABASE {name} {options}"));
        let database = Self { login: Login { database: name, ..server.clone() }, home: Home::Server(server) };
        database.execute(setup);
        database
    }

    fn sqlite(setup: &str) -> Self {
        let directory = Directory::new();
        let login = Login {
            engine: Sqlite,
            host: String::new(),
            port: 0,
            user: String::new(),
            password: String::new(),
            database: directory.path("test.db").to_str().unwrap().into(),
            parameters: String::new(),
        };
        login.execute(setup);
        Self { login, home: Home::File { _directory: directory } }
    }

    /// Makes an account, named as the database is, that may only SELECT from the tables there are now.
    pub fn reader(&self, password: &str) -> Login {
        let name = &self.database;
        self.execute(&match self.engine {
            Postgres => format!(
                "CREATE ROLE {name} LOGIN PASSWORD '{password}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name};
                 REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC"
            ),
            _ => format!("CREATE USER {name} IDENTIFIED BY '{password}'; GRANT SELECT ON {name}.* TO {name}"),
        });
        Login { user: name.clone(), password: password.into(), ..self.login.clone() }
    }
}

impl Deref for Database {
    type Target = Login;

    fn deref(&self) -> &Login {
        &self.login
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Home::Server(server) = &self.home {
            let name = &self.login.database;
            let force = if server.engine == Postgres { "WITH (FORCE)" } else { "" };
            let remove = |how| server.call_client(&format!("DROP DATABASE {name} {how}; DROP USER IF EXISTS {name}"));
            // PostgreSQL has FORCE from version 13.
            if !remove(force).status.success() && !force.is_empty() {
                remove("");
            }
        }
    }
}

pub struct Session {
    client: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    pub fn execute(&mut self, sql: &str) {
        self.send(sql);
        self.wait();
    }

    /// Starts a statement that may block. [`Self::wait`] must follow.
    pub fn send(&mut self, sql: &str) {
        writeln!(self.client.stdin.as_mut().unwrap(), "{sql};\nSELECT 'finished';").unwrap();
    }

    pub fn wait(&mut self) {
        assert!((&mut self.output).lines().any(|line| line.unwrap() == "finished"), "the statement failed");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}

//! A database server of one test's own, to be crashed or left with prepared transactions.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Directory, Engine, Login, MariaDb, MySql, Postgres, Sqlite, unique_name, wait_until};

const NOBODY: u32 = 65534;

/// Its commits outlive [`Self::crash`], and it commits in two phases. Ended when it is dropped.
pub struct OwnServer {
    login: Login,
    home: Directory,
    command_line: String,
    process: Mutex<Option<Child>>,
}

impl OwnServer {
    /// Runs the programs of the shared server of that engine, with the same account.
    pub fn new(engine: Engine) -> Self {
        let (shared, home, port) = (Login::to_shared_server(engine), Directory::new(), free_port());
        let Login { user, password, .. } = &shared;
        let dir = home.path("").display().to_string();
        let innodb = format!(
            "--no-defaults --datadir={dir}data --tmpdir={dir} --innodb-flush-method=nosync --innodb-doublewrite=OFF"
        );
        let serving = format!(
            "--socket={dir}socket --pid-file={dir}pid --init-file={dir}account.sql --bind-address=127.0.0.1 --port={port}
             --skip-name-resolve --skip-log-bin --local-infile=ON --character-set-server=utf8mb4
             --performance-schema=OFF --innodb-buffer-pool-size=32M"
        );
        let (create, command_line) = match engine {
            Postgres => {
                let bin = shared.value("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
                // The slow writer makes a crash lose the commits that did not wait for it.
                let settings = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off
                    -c shared_buffers=32MB -c max_prepared_transactions=20 -c wal_writer_delay=10s";
                (
                    format!(
                        "{bin}/initdb -N -D {dir}data -U {user} --pwfile {dir}password -A md5 -E UTF8 --locale C.UTF-8"
                    ),
                    format!("{bin}/postgres -D {dir}data -p {port} {settings}"),
                )
            }
            MariaDb => (
                format!("mariadb-install-db {innodb} --innodb-log-file-size=16M --skip-test-db --skip-name-resolve"),
                format!("/usr/sbin/mariadbd {innodb} --innodb-log-file-size=16M {serving}"),
            ),
            MySql => {
                let program = format!("{}/bin/mysqld", shared.value("SELECT @@basedir"));
                (format!("{program} {innodb} --initialize"), format!("{program} {innodb} {serving} --mysqlx=OFF"))
            }
            Sqlite => unreachable!("it has no shared server either"),
        };
        fs::set_permissions(home.path(""), Permissions::from_mode(0o700)).unwrap();
        home.write("password", password).write(
            "account.sql",
            format!("CREATE USER IF NOT EXISTS {user} IDENTIFIED BY '{password}';\nGRANT ALL ON *.* TO {user};\n"),
        );
        let server = Self { login: Login { port, ..shared }, home, command_line, process: Mutex::default() };
        assert!(server.program(&create).status().unwrap().success(), "{}", server.home.read("log"));
        server.start();
        server
    }

    pub fn database(&self, setup: &str) -> Login {
        let db = Login { database: unique_name(), ..self.login.clone() };
        self.login.execute(&format!("CREATE DATABASE {}", db.database));
        db.execute(setup);
        db
    }

    /// Ends it with no chance to write anything, and returns once it has recovered.
    pub fn crash(&self) {
        self.end();
        self.start();
    }

    /// The names of the transactions that wait for their second phase.
    pub fn prepared(&self) -> Vec<String> {
        let query = if self.login.engine == Postgres { "SELECT gid FROM pg_prepared_xacts" } else { "XA RECOVER" };
        self.login.rows(query).into_iter().map(|mut row| row.pop().unwrap()).collect()
    }

    fn start(&self) {
        let mut process = self.process.lock().unwrap();
        let child = process.insert(self.program(&self.command_line).spawn().unwrap());
        wait_until("the server answers", || {
            assert!(child.try_wait().unwrap().is_none(), "the server ended:\n{}", self.home.read("log"));
            std::thread::sleep(Duration::from_millis(50));
            self.login.answers()
        });
    }

    fn end(&self) {
        let Some(mut child) = self.process.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        if child.try_wait().unwrap().is_none() {
            // KILL would leave PostgreSQL's backends running.
            let signal = if self.login.engine == Postgres { "QUIT" } else { "KILL" };
            process::Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]).status().unwrap();
            child.wait().unwrap();
        }
    }

    fn program(&self, line: &str) -> process::Command {
        let log = File::options().append(true).create(true).open(self.home.path("log")).unwrap();
        let is_root = log.metadata().unwrap().uid() == 0;
        let mut words = line.split_whitespace();
        let mut command = process::Command::new(words.next().unwrap());
        command.args(words).current_dir(self.home.path("")).stdin(Stdio::null());
        command.stdout(log.try_clone().unwrap()).stderr(log);
        // PostgreSQL refuses to run as root.
        if is_root {
            for name in ["", "password", "account.sql"] {
                chown(self.home.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
            }
            command.uid(NOBODY).gid(NOBODY).env("HOME", "/nonexistent");
        }
        command
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.end();
    }
}

/// Below the ports that the system hands out, so that no connection takes it during a crash.
fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 30_000 + (process::id() % 50) as u16 * 50;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, SeqCst));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

//! A connection to SQL Server. Rows are read through connectorx, and everything else through the driver beneath it.

use std::sync::Arc;
use std::time::Duration;

use bb8::{ManageConnection, Pool, RunError};
use bb8_tiberius::ConnectionManager;
use connectorx::sources::SourcePartition;
use connectorx::sources::mssql::{MsSQLSourceError, MsSQLSourcePartition, MsSQLTypeSystem};
use connectorx::sql::CXQuery;
use futures::TryStreamExt;
use tiberius::{AuthMethod, Config, EncryptionLevel, QueryItem};
use tokio::runtime::Runtime;

use super::{sql, values};
use crate::db::split::Split;
use crate::db::textual::catalog::TableName;
use crate::db::textual::{Described, Role, Rows, Session, bridge};
use crate::db::{Dialect, Endpoint, Reply, Scan};
use crate::sqlserver::dialect::SQL_SERVER;
use crate::{Error, ErrorKind, Result, Secret};

pub struct SqlServer {
    pool: Pool<ConnectionManager>,
    /// connectorx wants one of its own.
    runtime: Arc<Runtime>,
}

impl SqlServer {
    pub fn open(endpoint: &Endpoint, role: Role) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = Arc::new(runtime.map_err(|error| Error::new(error.to_string()).kind(ErrorKind::Failed))?);
        let manager = ConnectionManager::new(config(endpoint)?);
        let limit = endpoint.connect_timeout.unwrap_or(Duration::from_secs(3600));
        let pool = runtime.block_on(async {
            // The pool would try a wrong password again and again, and then give no reason.
            if role == Role::Planner {
                let login = tokio::time::timeout(limit, manager.connect()).await;
                login.map_err(|_| pool_failure(RunError::TimedOut))?.map_err(login_failure)?;
            }
            let pool = Pool::builder().max_size(1).connection_timeout(limit).max_lifetime(None).idle_timeout(None);
            pool.build(manager).await.map_err(login_failure)
        })?;
        Ok(Self { pool, runtime })
    }
}

fn config(endpoint: &Endpoint) -> Result<Config> {
    let mut config = Config::new();
    if let Some((host, port)) = endpoint.hosts.first() {
        config.host(host);
        config.port(*port);
    }
    if !endpoint.database.is_empty() {
        config.database(&endpoint.database);
    }
    config.application_name(&endpoint.application_name);
    let password = endpoint.password.as_ref().map_or("", Secret::expose);
    config.authentication(AuthMethod::sql_server(endpoint.login_name(), password));
    let encrypts = endpoint.flag("encrypt")?.unwrap_or(true);
    // As in Microsoft's driver, the login is encrypted either way, but then to a server that is not verified.
    config.encryption(if encrypts { EncryptionLevel::Required } else { EncryptionLevel::Off });
    if endpoint.flag("trustservercertificate")?.unwrap_or(false) || !encrypts {
        config.trust_cert();
    }
    Ok(config)
}

impl Session for SqlServer {
    fn dialect(&self) -> Dialect {
        SQL_SERVER
    }

    fn run(&mut self, sql: &str, on_reply: &mut dyn FnMut(Reply) -> Result<()>) -> Result<()> {
        // `on_reply` blocks, so it is called between the waits.
        let runtime = &self.runtime;
        let mut connection = runtime.block_on(self.pool.get()).map_err(pool_failure)?;
        let mut items = runtime.block_on(connection.simple_query(sql)).map_err(failure)?;
        let mut columns = Vec::new();
        while let Some(item) = runtime.block_on(items.try_next()).map_err(failure)? {
            match item {
                QueryItem::Metadata(metadata) => {
                    columns = metadata.columns().iter().map(values::described).collect();
                    on_reply(Reply::Columns(columns.iter().map(Described::heading).collect()))?;
                }
                QueryItem::Row(row) => {
                    on_reply(Reply::Row(row.into_iter().zip(&columns).map(values::value).collect()))?
                }
            }
        }
        drop(items);
        if columns.is_empty() {
            let counted = async { connection.simple_query("SELECT ROWCOUNT_BIG()").await?.into_row().await };
            let rows = runtime.block_on(counted).map_err(failure)?.and_then(|row| row.get::<i64, _>(0));
            on_reply(Reply::Changed(rows.unwrap_or(0) as u64))?;
        }
        Ok(())
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Described>> {
        sql::describe(self, query)
    }

    fn read(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
        // Only their number counts.
        let types = vec![MsSQLTypeSystem::Nvarchar(true); bridge::binary_columns(scan).len()];
        let query = CXQuery::naked(scan.sql(split));
        let mut partition = MsSQLSourcePartition::new(self.pool.clone(), self.runtime.clone(), &query, &types);
        bridge::pump(
            partition.parser().map_err(source_failure)?,
            scan,
            rows,
            |parser, is_binary, out| match is_binary {
                true => bridge::copy::<&[u8], _>(parser, out),
                false => bridge::copy::<&str, _>(parser, out),
            },
            source_failure,
        )
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(self.answer(&sql::tables(schema))?.first_column())
    }

    fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.answer(sql::DATABASES)?.first_column())
    }

    fn primary_key(&mut self, table: &TableName) -> Result<Vec<String>> {
        Ok(self.answer(&sql::primary_key(table))?.first_column())
    }
}

fn failure(error: tiberius::error::Error) -> Error {
    use tiberius::error::Error::*;
    let (kind, help) = match &error {
        Server(token) => return sql::failure(token.code(), token.message()),
        Io { .. } => (ErrorKind::ConnectionLost, "check the server and the network, then run the job again"),
        Tls(_) => {
            (ErrorKind::Other, "add its authority to the system's, or accept it with trustServerCertificate=true")
        }
        Utf8 | Utf16 | Encoding(_) => {
            (ErrorKind::BadData, "read the column in a [[query]], as CONVERT(varbinary(max), c)")
        }
        _ => (ErrorKind::Failed, "check that the URL names SQL Server 2016 or later"),
    };
    Error::new(error.to_string()).kind(kind).help(help)
}

fn login_failure(error: bb8_tiberius::Error) -> Error {
    match error {
        bb8_tiberius::Error::Tiberius(error) => failure(error),
        bb8_tiberius::Error::Io(error) => unreachable_server(error.to_string()),
    }
}

fn pool_failure(error: RunError<bb8_tiberius::Error>) -> Error {
    match error {
        RunError::User(error) => login_failure(error),
        RunError::TimedOut => unreachable_server("the login timed out".to_owned()),
    }
}

fn unreachable_server(cause: String) -> Error {
    Error::new(cause).kind(ErrorKind::Unreachable).help("check the host and the port, and that the server takes TCP")
}

fn source_failure(error: MsSQLSourceError) -> Error {
    match error {
        MsSQLSourceError::MsSQLError(error) => failure(error),
        MsSQLSourceError::MsSQLRuntimeError(error) => pool_failure(error),
        other => Error::new(other.to_string()).kind(ErrorKind::Failed),
    }
}

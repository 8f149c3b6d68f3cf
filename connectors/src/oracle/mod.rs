//! Oracle. Rows are read through connectorx, and everything else through the driver beneath it.

pub mod dialect;
#[cfg(feature = "odbc")]
mod odbc;
pub mod sql;

use connectorx::sources::SourcePartition;
use connectorx::sources::oracle::{OracleSource, OracleSourceError, OracleSourcePartition, OracleTypeSystem};
use connectorx::sql::CXQuery;
use oracle::{ColumnInfo, Connection, Connector};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::db::split::Split;
use crate::db::textual::catalog::TableName;
use crate::db::textual::form::Kind;
use crate::db::textual::{Described, Role, Rows, Session, bridge};
use crate::db::{Dialect, Endpoint, Reply, Scan, Value};
use crate::oracle::dialect::ORACLE;
use crate::{Error, ErrorKind, Result, Secret};

pub struct Oracle {
    link: Link,
    settings: String,
}

/// connectorx's pool tries a wrong password again and again, which locks an account. So the planner has none.
enum Link {
    Own(Connection),
    Pooled(OracleSource),
}

impl Oracle {
    pub(super) fn open(endpoint: &Endpoint, role: Role) -> Result<Self> {
        let user = endpoint.user.as_deref().unwrap_or_default();
        let password = endpoint.password.as_ref().filter(|_| !user.is_empty()).map_or("", Secret::expose);
        let settings = sql::settings(endpoint);
        let link = match role {
            Role::Planner => {
                let mut connector = Connector::new(user, password, &endpoint.database);
                let mut connection = connector.external_auth(user.is_empty()).connect().map_err(failure)?;
                connection.set_autocommit(true);
                connection.execute(&settings, &[]).map_err(failure)?;
                Link::Own(connection)
            }
            Role::Reader => {
                let url = connectorx_url(user, password, &endpoint.database);
                Link::Pooled(OracleSource::new(&url, 1).map_err(source_failure)?)
            }
        };
        Ok(Self { link, settings })
    }

    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        match &self.link {
            Link::Own(connection) => work(connection),
            Link::Pooled(source) => {
                let connection = source.get_conn().map_err(source_failure)?;
                connection.execute(&self.settings, &[]).map_err(failure)?;
                work(&connection)
            }
        }
    }
}

/// With `alias`, its host is handed to the client as the whole connect string.
fn connectorx_url(user: &str, password: &str, connect_string: &str) -> String {
    let [user, password, place] =
        [user, password, connect_string].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
    format!("oracle://{user}:{password}@{place}?alias=true")
}

fn described(columns: &[ColumnInfo]) -> Vec<Described> {
    columns.iter().map(|column| Described::new(column.name(), &column.oracle_type().to_string(), sql::form)).collect()
}

impl Session for Oracle {
    fn dialect(&self) -> Dialect {
        ORACLE
    }

    fn run(&mut self, sql: &str, on_reply: &mut dyn FnMut(Reply) -> Result<()>) -> Result<()> {
        self.with_connection(|connection| {
            let mut statement = connection.statement(sql::without_terminator(sql)).build().map_err(failure)?;
            if !statement.is_query() {
                statement.execute(&[]).map_err(failure)?;
                return on_reply(Reply::Changed(statement.row_count().map_err(failure)?));
            }
            let rows = statement.query(&[]).map_err(failure)?;
            let columns = described(rows.column_info());
            on_reply(Reply::Columns(columns.iter().map(Described::heading).collect()))?;
            for row in rows {
                let row = row.map_err(failure)?;
                let value = |(index, column): (usize, &Described)| match column.form.0 {
                    Kind::Binary => row.get::<_, Option<Vec<u8>>>(index).map(|bytes| bytes.map(Value::Bytes)),
                    _ => row.get::<_, Option<String>>(index).map(|text| Some(column.value(ORACLE, text?))),
                };
                let values = columns.iter().enumerate().map(value).collect::<Result<_, _>>();
                on_reply(Reply::Row(values.map_err(failure)?))?;
            }
            Ok(())
        })
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Described>> {
        let empty = format!("SELECT * FROM ({query}\n) WHERE 1 = 0");
        self.with_connection(|connection| Ok(described(connection.query(&empty, &[]).map_err(failure)?.column_info())))
    }

    fn read(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()> {
        let Link::Pooled(source) = &self.link else { return Err(Error::new("a planner was asked to read")) };
        let connection = source.get_conn().map_err(source_failure)?;
        connection.execute(&self.settings, &[]).map_err(failure)?;
        // Only their number counts.
        let types = vec![OracleTypeSystem::VarChar(true); bridge::binary_columns(scan).len()];
        let mut partition = OracleSourcePartition::new(connection, &CXQuery::naked(scan.sql(split)), &types);
        bridge::pump(
            partition.parser().map_err(source_failure)?,
            scan,
            rows,
            |parser, is_binary, out| match is_binary {
                true => bridge::copy::<Vec<u8>, _>(parser, out),
                false => bridge::copy::<String, _>(parser, out),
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

fn source_failure(error: OracleSourceError) -> Error {
    match error {
        OracleSourceError::OracleError(error) => failure(error),
        OracleSourceError::OraclePoolError(error) => {
            Error::new(error.to_string()).kind(ErrorKind::Unreachable).help("check the account's limit on sessions")
        }
        other => Error::new(other.to_string()).kind(ErrorKind::Failed),
    }
}

fn failure(error: oracle::Error) -> Error {
    let message = error.db_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
    let (kind, help) = match (error.oci_code(), error.dpi_code()) {
        (Some(code), _) => sql::meaning(code),
        (_, Some(1047)) => (ErrorKind::Other, "install Oracle's Instant Client, and put its folder in LD_LIBRARY_PATH"),
        (_, Some(1010 | 1080)) => sql::meaning(3113),
        _ => (ErrorKind::Other, "select a column of a rare type in a [[query]], with TO_CHAR or JSON_SERIALIZE"),
    };
    Error { code: error.oci_code(), ..Error::new(message.lines().next().unwrap_or_default()).kind(kind).help(help) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connectorx_hands_on_the_login_and_the_connect_string_as_they_are() {
        let place = "(DESCRIPTION=(ADDRESS=(HOST=Db)(PORT=1521))(CONNECT_DATA=(SID=ORCL)))";
        for (user, password) in [("hr", "a@b/c:%41 ü"), ("", "")] {
            let url = connectorx_url(user, password, place).parse().unwrap();
            let connector = connectorx::sources::oracle::connect_oracle(&url).unwrap();
            assert_eq!(&connector, Connector::new(user, password, place).external_auth(user.is_empty()));
        }
    }
}

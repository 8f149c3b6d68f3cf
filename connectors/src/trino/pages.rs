//! The pages of one statement, behind connectorx's traits.
//!
//! It takes the place of connectorx's own Trino parser, whose three faults the tests below show.

use connectorx::errors::ConnectorXError;
use connectorx::sources::{PartitionParser, Produce};
use connectorx::typesystem::TypeSystem;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::Described;
use super::client::{Client, send};
use crate::cancel::Cancel;
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    next_uri: Option<String>,
    pub columns: Option<Vec<Heading>>,
    pub data: Option<Vec<Vec<Value>>>,
    pub update_type: Option<String>,
    pub update_count: Option<u64>,
    error: Option<Failure>,
    stats: Stats,
}

#[derive(Deserialize)]
pub struct Heading {
    name: String,
    r#type: String,
}

#[derive(Deserialize)]
struct Stats {
    state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    message: Option<String>,
    error_name: String,
    error_type: String,
}

impl Page {
    pub fn described(&self) -> Vec<Described> {
        self.columns.iter().flatten().map(|column| Described::new(&column.name, &column.r#type, super::form)).collect()
    }
}

pub struct Pages<'a> {
    client: &'a Client,
    next: Option<RequestBuilder>,
    cancel: Option<Cancel>,
    values: std::iter::Flatten<std::vec::IntoIter<Vec<Value>>>,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, sql: &str) -> Self {
        Self { client, next: Some(client.statement(sql)), cancel: None, values: Vec::new().into_iter().flatten() }
    }

    pub fn next_page(&mut self) -> Result<Option<Page>> {
        let Some(request) = self.next.take() else { return Ok(None) };
        let mut page: Page = serde_json::from_slice(&send(&request)?)
            .map_err(|_| Error::protocol("a reply that is no page of results"))?;
        self.next = page.next_uri.as_ref().map(|uri| self.client.request(Method::GET, uri));
        self.cancel = page.next_uri.as_ref().map(|uri| {
            let request = self.client.request(Method::DELETE, uri);
            let cancel = async { request.send().await.map(drop).map_err(|error| Error::new(error.to_string())) };
            let cancel = std::sync::Mutex::new(Box::pin(cancel));
            Cancel::new(|| cancel.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner))
        });
        let width = page.columns.as_ref().map_or(0, Vec::len);
        match page.error.take() {
            Some(failure) => Err(failure.into()),
            None if page.data.iter().flatten().any(|row| row.len() != width) => Err(Error::protocol("a malformed row")),
            None if self.next.is_none() && page.stats.state == "FAILED" => {
                Err(Error::protocol("a failure with no cause"))
            }
            None => Ok(Some(page)),
        }
    }

    fn next_text(&mut self) -> Result<Option<String>> {
        self.values.next().map(text).ok_or_else(|| Error::protocol("too few columns"))
    }
}

impl Drop for Pages<'_> {
    fn drop(&mut self) {
        self.cancel.take().into_iter().for_each(|cancel| cancel.start(()));
    }
}

pub fn text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

/// connectorx is not asked to choose types.
#[derive(Clone, Copy)]
pub struct Untyped;

impl TypeSystem for Untyped {}

impl<'a> PartitionParser<'a> for Pages<'a> {
    type TypeSystem = Untyped;
    type Error = Error;

    fn fetch_next(&mut self) -> Result<(usize, bool)> {
        let rows = self.next_page()?.and_then(|page| page.data).unwrap_or_default();
        let count = rows.len();
        self.values = rows.into_iter().flatten();
        Ok((count, self.next.is_none()))
    }
}

impl Produce<'_, Option<String>> for Pages<'_> {
    type Error = Error;

    fn produce(&mut self) -> Result<Option<String>> {
        self.next_text()
    }
}

impl Produce<'_, Option<Vec<u8>>> for Pages<'_> {
    type Error = Error;

    fn produce(&mut self) -> Result<Option<Vec<u8>>> {
        self.next_text()?.as_deref().map(super::binary).transpose()
    }
}

impl From<ConnectorXError> for Error {
    fn from(error: ConnectorXError) -> Self {
        Self::new(error.to_string()).kind(ErrorKind::Failed)
    }
}

impl From<Failure> for Error {
    fn from(Failure { message, error_name: name, error_type }: Failure) -> Self {
        let (kind, help) = match name.as_str() {
            "TABLE_NOT_FOUND" | "SCHEMA_NOT_FOUND" | "CATALOG_NOT_FOUND" => (ErrorKind::NotFound, "check the name"),
            "MISSING_SCHEMA_NAME" | "MISSING_CATALOG_NAME" => (ErrorKind::Other, "end the URL with /CATALOG/SCHEMA"),
            "DIVISION_BY_ZERO" | "NUMERIC_VALUE_OUT_OF_RANGE" | "INVALID_CAST_ARGUMENT" => crate::error::BAD_DATA,
            "SERVER_STARTING_UP" | "SERVER_SHUTTING_DOWN" | "NO_NODES_AVAILABLE" | "REMOTE_HOST_GONE" => {
                (ErrorKind::ConnectionLost, "run the job again when the cluster is up")
            }
            "QUERY_QUEUE_FULL" => (ErrorKind::Busy, "run the job later, or with a lower [[num-mappers]]"),
            _ if error_type == "USER_ERROR" => (
                ErrorKind::Other,
                "check the account's rights, any SQL that was given, and the triggers and views of the tables",
            ),
            _ => (ErrorKind::Failed, "see the query in Trino's web interface"),
        };
        Error::new(format!("{} ({name})", message.unwrap_or_default())).kind(kind).help(help)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;
    use std::sync::Arc;

    use connectorx::sources::trino::{TrinoSourcePartitionParser, TrinoTypeSystem, build_client_from_url};
    use connectorx::sql::CXQuery;
    use serde_json::json;
    use tokio::runtime::Runtime;

    use super::*;
    use crate::db::Endpoint;

    /// A coordinator that answers one statement with these pages, and then perhaps with a failure.
    fn serve(pages: &[&[&str]], fails: bool) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let counters = "nodes totalSplits queuedSplits runningSplits completedSplits cpuTimeMillis wallTimeMillis \
            queuedTimeMillis elapsedTimeMillis processedRows processedBytes peakMemoryBytes spilledBytes";
        let mut stats = Value::from_iter(counters.split_whitespace().map(|name| (name, 0)));
        (stats["state"], stats["queued"], stats["scheduled"]) = (json!("RUNNING"), json!(false), json!(true));
        let reply = json!({"id": "q", "infoUri": "", "stats": stats, "warnings": []});
        let signature = json!({"rawType": "varchar", "arguments": [{"kind": "LONG", "value": 2147483647}]});
        let mut replies = Vec::from_iter(pages.iter().map(|rows| {
            let mut reply = reply.clone();
            reply["columns"] = json!([{"name": "v", "type": "varchar", "typeSignature": signature}]);
            reply["data"] = rows.iter().map(|value| json!([value])).collect();
            reply
        }));
        if fails {
            replies.push(reply);
            replies.last_mut().unwrap()["error"] = json!({
                "message": "Division by zero", "errorCode": 8, "errorName": "DIVISION_BY_ZERO",
                "errorType": "USER_ERROR", "failureInfo": {"type": "x", "suppressed": [], "stack": []},
            });
        }
        replies.iter_mut().rev().skip(1).for_each(|reply| reply["nextUri"] = json!(format!("http://{address}/next")));
        std::thread::spawn(move || {
            for (body, stream) in replies.iter().map(Value::to_string).zip(listener.incoming()) {
                let mut request = BufReader::new(stream.unwrap());
                let head = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok()).sum();
                request.read_exact(&mut vec![0; length]).unwrap();
                let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
                write!(request.get_mut(), "{head}\r\n\r\n{body}").unwrap();
            }
        });
        format!("trino://etl@{address}/memory")
    }

    /// The numbers of rows that a parser announces, which is how many its caller then takes.
    fn announced<'a, P: PartitionParser<'a>>(mut parser: P) -> Result<Vec<usize>, P::Error> {
        let mut counts = Vec::new();
        loop {
            let (count, is_last) = parser.fetch_next()?;
            counts.extend((count > 0).then_some(count));
            if is_last {
                return Ok(counts);
            }
        }
    }

    /// By connectorx's parser, and by ours.
    fn by_both(pages: &[&[&str]], fails: bool) -> (Vec<usize>, Result<Vec<usize>>) {
        let runtime = Arc::new(Runtime::new().unwrap());
        let client = Arc::new(build_client_from_url(&serve(pages, fails).parse::<url::Url>().unwrap()).unwrap());
        let types = [TrinoTypeSystem::Varchar(true)];
        let theirs = TrinoSourcePartitionParser::new(runtime.clone(), client, CXQuery::naked("SELECT v"), &types);
        let theirs = announced(theirs.unwrap()).unwrap();
        let _entered = runtime.enter();
        let client = Client::new(&Endpoint::parse(&serve(pages, fails)).unwrap()).unwrap();
        (theirs, announced(Pages::new(&client, "SELECT v")))
    }

    #[test]
    fn connectorx_drops_the_rows_of_a_first_reply() {
        let (theirs, ours) = by_both(&[&["a", "b"], &["c"], &[]], false);
        assert_eq!((theirs, ours.unwrap()), (vec![1], vec![2, 1]));
    }

    #[test]
    fn connectorx_announces_the_rows_of_a_last_reply_twice() {
        let (theirs, ours) = by_both(&[&[], &["a", "b"]], false);
        assert_eq!((theirs, ours.unwrap()), (vec![2, 2], vec![2]));
    }

    #[test]
    fn connectorx_takes_a_failed_query_for_a_complete_one() {
        let (theirs, ours) = by_both(&[&[], &["a"]], true);
        assert_eq!((theirs, ours.unwrap_err().kind), (vec![1], ErrorKind::BadData));
    }
}

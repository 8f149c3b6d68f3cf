//! HBase, through its Thrift2 gateway. The numbers are those of `thrift2/hbase.thrift`.

use std::time::Duration;

use crate::security::Login;
use crate::store::HadoopConfig;
use crate::thrift::{Client, Service, Struct, Value, Wire};
use crate::{Error, ErrorKind, Result};

const ATTEMPTS: u32 = 6;
const HOW_TO_START: &str = "start one with `hbase thrift2 start`, and name it with [[hbase-thrift]] HOST:PORT";
/// `DELETE_COLUMNS`: every version.
const ALL_VERSIONS: Value = Value::I32(1);

/// A row's key, and each qualifier with its value. For a write, `None` deletes the cell.
pub type Row<'a> = (&'a [u8], Vec<(&'a [u8], Option<&'a [u8]>)>);

/// One family of one table. A clone has a connection of its own. Every call may be repeated, and is if it must be.
pub struct Family {
    gateway: Service,
    client: Option<Client>,
    table: String,
    name: String,
}

impl Clone for Family {
    fn clone(&self) -> Self {
        Self { gateway: self.gateway.clone(), client: None, table: self.table.clone(), name: self.name.clone() }
    }
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "hbase://{}/{}/{}", self.gateway, self.table, self.name)
    }
}

pub struct Page(Struct);

impl Page {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.0
            .children(0)
            .map(|row| (row.bytes(1), row.children(2).map(|cell| (cell.bytes(2), Some(cell.bytes(3)))).collect()))
    }
}

impl Family {
    pub fn connect(address: Option<&str>, config: &HadoopConfig, table: &str, name: &str) -> Result<Self> {
        let host = config
            .first(&["hbase.thrift.server.name", "hbase.regionserver.thrift.ipaddress"])
            .filter(|host| host != "0.0.0.0");
        let port = config.first(&["hbase.thrift.server.port", "hbase.regionserver.thrift.port"]);
        let configured = host.map(|host| format!("{host}:{}", port.as_deref().unwrap_or("9090")));
        let named =
            address.map(str::to_owned).or(std::env::var("SQARROW_HBASE_THRIFT").ok().filter(|value| !value.is_empty()));
        let address = named.or(configured).ok_or_else(|| {
            Error::new("sqarrow reaches HBase through a Thrift2 gateway, and none is named").help(HOW_TO_START)
        })?;
        let set = Wire {
            framed: config.is_true(&["hbase.regionserver.thrift.framed"]),
            compact: config.is_true(&["hbase.regionserver.thrift.compact"]),
            sasl: config.first(&["hbase.thrift.security.qop"]).is_some(),
        };
        // These are often set on the gateway's command line alone.
        let others = [(false, false), (true, false), (true, true), (false, true)].map(|(framed, compact)| Wire {
            framed,
            compact,
            sasl: false,
        });
        let wires = [set].into_iter().chain(others.into_iter().filter(|wire| *wire != set && !set.sasl)).collect();
        let principal = config.first(&["hbase.thrift.kerberos.principal"]).unwrap_or("hbase/_HOST".to_owned());
        let gateway =
            Service::at(&address, 9090, wires, Login { principal, keytab: config.keytab.clone(), token_kind: None })?;
        let mut family = Self { gateway, client: None, table: table.to_owned(), name: name.to_owned() };
        family.client = Some(family.open()?);
        Ok(family)
    }

    fn open(&mut self) -> Result<Client> {
        let meta = Struct::default().with(1, Struct::default().with(1, "hbase").with(2, "meta"));
        let opened = self.gateway.connect(|client| client.call("tableExists", &meta).map(drop));
        opened.map_err(|error| {
            let error = match error.code {
                Some(crate::thrift::UNKNOWN_METHOD) => {
                    Error::new("it is not the Thrift2 gateway of HBase 2.2 or later")
                }
                _ => error,
            };
            Error {
                help: error.help.clone().or(Some(HOW_TO_START.to_owned())),
                ..error.during(format_args!("cannot use the HBase gateway at {}", self.gateway))
            }
        })
    }

    fn call(&mut self, method: &str, arguments: &Struct) -> Result<Struct> {
        let mut attempt = 0;
        loop {
            let reply = self.client.take().map_or_else(|| self.open(), Ok).and_then(|mut client| {
                let reply = client.call(method, arguments)?;
                self.client = Some(client);
                let Some((_, exception)) = reply.exception() else { return Ok(reply) };
                Err(refusal(method, &exception.text(1), exception.is_true(2)))
            });
            attempt += 1;
            match reply {
                Err(error) if error.kind == ErrorKind::ConnectionLost && attempt < ATTEMPTS => {
                    log::debug!("{error}; trying again");
                    tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(100 << attempt)));
                }
                Err(error) => {
                    return Err(Error { help: error.help.or(Some("see the gateway's log".to_owned())), ..error });
                }
                reply => return reply,
            }
        }
    }

    fn table_name(&self) -> Struct {
        let (namespace, name) = self.table.split_once(':').unwrap_or(("default", &self.table));
        Struct::default().with(1, namespace).with(2, name)
    }

    /// Fails unless the table and the family exist, or may be created. Returns whether the family is new.
    pub fn require(&mut self, may_create: bool, remedy: &str) -> Result<bool> {
        let (table, family) =
            (Struct::default().with(1, self.table_name()), Struct::default().with(1, self.name.as_str()));
        let (missing, method, arguments) = if !self.call("tableExists", &table)?.is_true(0) {
            (
                format!("HBase has no table `{}`", self.table),
                "createTable",
                Struct::default().with(1, table.with(2, Value::structs([family]))),
            )
        } else if self.call("getTableDescriptor", &table)?.child(0).children(2).all(|known| known.text(1) != self.name)
        {
            (
                format!("the HBase table `{}` has no family `{}`", self.table, self.name),
                "addColumnFamily",
                table.with(2, family),
            )
        } else {
            return Ok(false);
        };
        match may_create {
            true => self.call(method, &arguments).map(|_| true),
            false => Err(Error::new(missing).kind(ErrorKind::NotFound).help(remedy)),
        }
    }

    pub fn write(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let (mut puts, mut deletes) = (Vec::new(), Vec::new());
        for (key, cells) in rows {
            let column = |qualifier: &[u8]| Struct::default().with(1, self.name.as_str()).with(2, qualifier);
            let values: Vec<_> =
                cells.iter().filter_map(|(qualifier, value)| Some(column(qualifier).with(3, (*value)?))).collect();
            let nulls: Vec<_> =
                cells.iter().filter(|(_, value)| value.is_none()).map(|(qualifier, _)| column(qualifier)).collect();
            let row = |columns: Vec<Struct>| {
                (!columns.is_empty()).then(|| Struct::default().with(1, *key).with(2, Value::structs(columns)))
            };
            puts.extend(row(values));
            deletes.extend(row(nulls).map(|delete| delete.with(4, ALL_VERSIONS)));
        }
        for (method, changes) in
            [("putMultiple", puts), ("deleteMultiple", deletes)].into_iter().filter(|(_, changes)| !changes.is_empty())
        {
            let arguments = Struct::default().with(1, self.table.as_str()).with(2, Value::structs(changes));
            if self.call(method, &arguments)?.children(0).next().is_some() {
                return Err(Error::new("HBase did not delete some cells").help("see the gateway's log"));
            }
        }
        Ok(())
    }

    /// The first key of each region but the first, in order.
    pub fn region_starts(&mut self) -> Result<Vec<Vec<u8>>> {
        let reply = self.call("getAllRegionLocations", &Struct::default().with(1, self.table.as_str()))?;
        let starts: std::collections::BTreeSet<_> =
            reply.children(0).map(|place| place.child(2).bytes(3).to_vec()).collect();
        Ok(starts.into_iter().filter(|start| !start.is_empty()).collect())
    }

    /// Up to `rows` rows from `start` on, and before `stop` unless that is empty. No scanner is left open, or can expire.
    pub fn scan(&mut self, start: &[u8], stop: &[u8], rows: i32) -> Result<Page> {
        let family = Value::structs([Struct::default().with(1, self.name.as_str())]);
        let range = Struct::default().with(1, start).with(2, stop).with(3, family);
        let scan = range.with(4, Value::I32(rows)).with(12, Value::Bool(false)).with(15, Value::I32(rows));
        self.call(
            "getScannerResults",
            &Struct::default().with(1, self.table.as_str()).with(2, scan).with(3, Value::I32(rows)),
        )
        .map(Page)
    }
}

/// The error for an exception of the gateway, whose class is known only from its text.
fn refusal(method: &str, text: &str, can_retry: bool) -> Error {
    let text = text.lines().next().unwrap_or_default();
    let is_final = text.contains("DoNotRetry") || text.contains("AccessDenied") || !can_retry;
    let error = Error::new(format!("HBase refused {method}: {text}"));
    let error = error.kind(if is_final { ErrorKind::Other } else { ErrorKind::ConnectionLost });
    match text.contains("NamespaceNotFound") {
        true => error.help("create the namespace first, with create_namespace in HBase's shell"),
        false => error,
    }
}

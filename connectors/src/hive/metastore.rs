//! The calls to a Metastore that Hive 2.3, 3 and 4 all have.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ::thrift::protocol::TType;

use super::{Partition, Table};
use crate::security::Login;
use crate::store::{HadoopConfig, user_name};
use crate::thrift::{Client, Service, Struct, Value, Wire};
use crate::{Error, ErrorKind, Result};

const LOST_STORE: [&str; 4] = ["java.io.EOFException", "java.net.ConnectException", "Connection reset", "Broken pipe"];
const ON_REFUSAL: &str =
    "check this account's rights on the table and its directory, the quota there, and the Metastore's log";

const PARTITIONS_AT_ONCE: usize = 300;
/// A connection that has been idle for longer is asked whether it is still there, before it is trusted with a change.
const FRESH: Duration = Duration::from_secs(5);

pub struct Metastore {
    /// The one in use is first.
    servers: Vec<Service>,
    user: String,
    connection: Option<(Client, Instant)>,
}

impl Metastore {
    /// `None` if neither `uris` nor the configuration names one. It connects when it is first used.
    pub fn configured(uris: Option<&str>, config: &HadoopConfig) -> Result<Option<Self>> {
        let Some(uris) = uris.map(str::to_owned).or(config.first(&["hive.metastore.uris", "metastore.thrift.uris"]))
        else {
            return Ok(None);
        };
        let wire = Wire {
            framed: config.is_true(&[
                "hive.metastore.thrift.framed.transport.enabled",
                "metastore.thrift.framed.transport.enabled",
            ]),
            compact: config.is_true(&[
                "hive.metastore.thrift.compact.protocol.enabled",
                "metastore.thrift.compact.protocol.enabled",
            ]),
            sasl: config.is_true(&["hive.metastore.sasl.enabled", "metastore.sasl.enabled"]),
        };
        if config.is_true(&["hive.metastore.use.SSL", "metastore.use.SSL"]) {
            return Err(Error::new("the Metastore is set to use TLS, which sqarrow cannot do")
                .help("pass -D hive.metastore.uris= to load through the `hive` program"));
        }
        let principal = config.first(&["hive.metastore.kerberos.principal", "metastore.kerberos.principal"]);
        let login = Login {
            principal: principal.unwrap_or("hive/_HOST".to_owned()),
            keytab: config.keytab.clone(),
            token_kind: Some("HIVE_DELEGATION_TOKEN"),
        };
        let servers =
            uris.split(',').map(|uri| Service::at(uri, 9083, vec![wire], login.clone())).collect::<Result<_>>()?;
        Ok(Some(Self { servers, user: user_name(config.keytab.as_ref()), connection: None }))
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    fn connect(&mut self) -> Result<Client> {
        let mut failures = Vec::new();
        for _ in 0..self.servers.len() {
            match self.servers[0].connect(|client| greet(client, &self.user)) {
                Ok(client) => return Ok(client),
                Err(error) if error.kind == ErrorKind::ConnectionLost => {
                    failures.push(format!("{}: {error}", self.servers[0]))
                }
                Err(error) => {
                    return Err(error.during(format_args!("cannot log in to the Metastore at {}", self.servers[0])));
                }
            }
            self.servers.rotate_left(1);
        }
        Err(Error::new(format!("cannot reach the Metastore at {}", failures.join("; or at ")))
            .kind(ErrorKind::Unreachable)
            .help(
                "check [[hive-metastore]], or hive.metastore.uris; its usual port is 9083, and 10000 is HiveServer2's",
            ))
    }

    /// A call that `may_repeat` goes to the next server if one fails. An exception of the field `absent` is `NotFound`.
    fn call(&mut self, method: &str, arguments: Struct, may_repeat: bool, absent: i16) -> Result<Struct> {
        let mut attempts = if may_repeat { self.servers.len() } else { 0 };
        let reply = loop {
            let alive = self.connection.take().and_then(|(mut client, used)| {
                (used.elapsed() < FRESH || greet(&mut client, &self.user).is_ok()).then_some(client)
            });
            let mut client = alive.map_or_else(|| self.connect(), Ok)?;
            match client.call(method, &arguments) {
                Err(error) if error.kind == ErrorKind::ConnectionLost && attempts > 0 => {
                    self.servers.rotate_left(1);
                    attempts -= 1;
                }
                Err(error) if error.kind == ErrorKind::ConnectionLost => {
                    return Err(error.during("the Metastore").help("run the job again"));
                }
                reply => {
                    self.connection = Some((client, Instant::now()));
                    break reply.map_err(|error| error.during("the Metastore"))?;
                }
            }
        };
        let Some((field, exception)) = reply.exception() else { return Ok(reply) };
        let text = exception.text(1);
        let (kind, verb, help) = match &text {
            // Its own connection to the file system broke, which it reports only as text.
            text if LOST_STORE.iter().any(|sign| text.contains(sign)) => {
                (ErrorKind::ConnectionLost, "lost its connection in", "run the job again")
            }
            _ if field == absent => (ErrorKind::NotFound, "refused", ON_REFUSAL),
            // It could not make a directory, and does not always say why.
            text if text.contains("Quota") || text.contains("unable to create") => {
                (ErrorKind::Failed, "refused", ON_REFUSAL)
            }
            _ => (ErrorKind::Other, "refused", ON_REFUSAL),
        };
        let cause = text.lines().next().unwrap_or_default();
        Err(Error::new(format!("the Metastore {verb} {method}: {cause}")).kind(kind).help(help))
    }

    pub fn database_location(&mut self, name: &str) -> Result<String> {
        match self.call("get_database", Struct::default().with(1, name), true, 1) {
            Err(error) if error.kind == ErrorKind::NotFound => {
                Err(Error::new(format!("Hive has no database `{name}`"))
                    .help("create it, or name another with [[hive-database]]"))
            }
            reply => Ok(reply?.child(0).text(3)),
        }
    }

    pub fn table(&mut self, database: &str, name: &str) -> Result<Option<Table>> {
        // Without the capability, an insert-only table is an error and not an answer.
        let capabilities = Struct::default().with(1, Value::List(TType::I32, vec![Value::I32(2)]));
        let names = Struct::default().with(1, database).with(2, name);
        let request = Struct::default().with(1, names.clone().with(3, capabilities));
        let found = match self.call("get_table_req", request, true, 2) {
            Err(error) if error.code == Some(crate::thrift::UNKNOWN_METHOD) => {
                self.call("get_table", names, true, 2).map(|reply| reply.child(0).clone())
            }
            reply => reply.map(|reply| reply.child(0).child(1).clone()),
        };
        match found {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            table => Ok(Some(Table(table?))),
        }
    }

    pub fn create_table(&mut self, table: &Table) -> Result<()> {
        self.call("create_table", Struct::default().with(1, table.0.clone()), false, 0).map(drop)
    }

    /// If `counts_files`, the Metastore lists the directory for its size.
    pub fn alter_table(&mut self, table: &Table, counts_files: bool) -> Result<()> {
        let arguments = names(table).with(3, table.0.clone()).with(4, context(counts_files));
        self.call("alter_table_with_environment_context", arguments, true, 0).map(drop)
    }

    /// Its files stay.
    pub fn drop_table(&mut self, database: &str, name: &str) -> Result<()> {
        self.call("drop_table", Struct::default().with(1, database).with(2, name).with(3, Value::Bool(false)), false, 1)
            .map(drop)
    }

    /// Such as `day=2025-01-31/region=north`.
    pub fn partition_names(&mut self, table: &Table) -> Result<Vec<String>> {
        Ok(self.call("get_partition_names", names(table).with(3, Value::I16(-1)), true, 0)?.texts(0))
    }

    /// Those that exist.
    pub fn partitions(&mut self, table: &Table, wanted: &[String]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for some in wanted.chunks(PARTITIONS_AT_ONCE) {
            let reply = self.call("get_partitions_by_names", names(table).with(3, Value::strings(some)), true, 0)?;
            partitions.extend(reply.children(0).cloned().map(Partition));
        }
        Ok(partitions)
    }

    pub fn add_partitions(&mut self, table: &Table, partitions: &[Partition]) -> Result<()> {
        partitions.chunks(PARTITIONS_AT_ONCE).try_for_each(|some| {
            let request = names(table).with(3, list(some)).with(4, Value::Bool(true)).with(5, Value::Bool(false));
            self.call("add_partitions_req", Struct::default().with(1, request), true, 0).map(drop)
        })
    }

    pub fn alter_partitions(&mut self, table: &Table, partitions: &[Partition], counts_files: bool) -> Result<()> {
        partitions.chunks(PARTITIONS_AT_ONCE).try_for_each(|some| {
            let arguments = names(table).with(3, list(some)).with(4, context(counts_files));
            self.call("alter_partitions_with_environment_context", arguments, true, 0).map(drop)
        })
    }

    /// Its files stay. It need not exist.
    pub fn drop_partition(&mut self, table: &Table, values: &[String]) -> Result<()> {
        match self.call(
            "drop_partition",
            names(table).with(3, Value::strings(values)).with(4, Value::Bool(false)),
            true,
            1,
        ) {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

/// Without a login, the Metastore makes directories as the user that it is told of.
fn greet(client: &mut Client, user: &str) -> Result<()> {
    match client.has_logged_in() {
        true => client.call("getStatus", &Struct::default()),
        false => client.call("set_ugi", &Struct::default().with(1, user).with(2, Value::strings(&[]))),
    }
    .map(drop)
}

fn names(table: &Table) -> Struct {
    Struct::default().with(1, table.database().as_str()).with(2, table.name().as_str())
}

fn list(partitions: &[Partition]) -> Value {
    Value::structs(partitions.iter().map(|partition| partition.0.clone()))
}

fn context(counts_files: bool) -> Struct {
    Struct::default().with(1, &BTreeMap::from([("DO_NOT_UPDATE_STATS".to_owned(), (!counts_files).to_string())]))
}

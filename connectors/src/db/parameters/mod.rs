//! Connection parameters, from a URL or a file. Each takes effect, is known to be harmless, or is reported.

mod harmless;
mod parameter;
mod session;

use std::time::Duration;

pub use parameter::Parameter;
pub use session::TIME_ZONE;

use super::{Access, Dialect, Endpoint, ZeroDates};
use crate::{Error, Result, Secret, names};

/// Those that choose the server, the database or the schema, by the names that [`setting_of`] gives.
const PLACE: [&str; 6] = ["host", "port", "dbname", "currentSchema", "targetServerType", "target_session_attrs"];
/// The others that take effect, as their drivers write them.
const SETTINGS: [&str; 21] = [
    "user",
    "password",
    "passfile",
    "applicationName",
    "options",
    "sessionVariables",
    "connectTimeout",
    "loginTimeout",
    "connect_timeout",
    "socketTimeout",
    "tinyInt1isBit",
    "zeroDateTimeBehavior",
    "serverTimezone",
    "connectionTimeZone",
    "connectionCollation",
    "readOnly",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "useSSL",
];
/// They choose a server, a login or rows, in a way that sqarrow does not have.
const UNSUPPORTED: &str = "address applicationIntent catalog cloudSqlInstance current_schema dnsSrv httpProxy initSql \
    instance instanceName localSocket maxRows namedPipe namedPipePath path pipe propertiesTransform protocol \
    queryInterceptors replication require_auth requirepeer role roles serverAffinityOrder service service_name \
    servicefile sessionUser sharedMemory sid socket socketFactory socksProxy socksProxyHost statementInterceptors \
    unix_socket unixSocket";

impl Endpoint {
    /// Applies a driver parameter. One that has no effect is noted in [`Endpoint::ignored`].
    pub fn set_parameter(&mut self, name: &str, value: &str) -> Result<()> {
        self.note_given(name, value)?;
        self.apply_parameter(name, value)
    }

    /// Fails if the place was given another way before. Of other settings the last value holds.
    pub(crate) fn note_given(&mut self, name: &str, value: &str) -> Result<()> {
        let setting = setting_of(self.dialect, name);
        let is_place =
            PLACE.iter().chain(&["dsn", "server", "socket"]).any(|place| place.eq_ignore_ascii_case(&setting));
        let is_exact = ["dbname", "currentschema", "user", "password"].contains(&setting.as_str());
        let is_same = |earlier: &str| earlier == value || (!is_exact && earlier.eq_ignore_ascii_case(value));
        let earlier = self.given.insert(setting.clone(), Secret::new(value));
        if earlier.is_some_and(|earlier| !is_same(earlier.expose())) && !harmless::has(&setting) {
            let conflict = Error::new(format!(
                "the connection parameter `{name}` contradicts an earlier value, in the URL or in [[connection-param-file]]"
            ))
            .help("give it once");
            if is_place {
                return Err(conflict);
            }
            self.ignored.push(conflict);
        }
        Ok(())
    }

    /// As [`Endpoint::set_parameter`], for a value that the user's own may replace.
    pub(crate) fn apply_parameter(&mut self, name: &str, value: &str) -> Result<()> {
        let parameter = Parameter { name, value, setting: setting_of(self.dialect, name) };
        if self.dialect.parts().connector.apply(self, &parameter)? {
            return Ok(());
        }
        // The command line's flags for one database come as parameters, whichever the URL names.
        match parameter.lower_name().as_str() {
            "tablehints" | "identityinsert" => {
                return Err(
                    Error::new("[[table-hints]] and [[identity-insert]] are for SQL Server").help("remove them")
                );
            }
            "oracle.sessiontimezone" => return Ok(()),
            _ if self.tls.set(name, value, || parameter.flag())? => return Ok(()),
            _ => {}
        }
        let is_server = self.dialect.is_native_server();
        match parameter.setting.as_str() {
            "host" | "port" if is_server => self.take_given_hosts()?,
            "socket" if is_server => self.take_socket(name, value)?,
            "dbname" if is_server => self.database = value.to_owned(),
            "user" => self.user = Some(value.to_owned()),
            "password" => self.password = Some(Secret::new(value)),
            "applicationname" => self.application_name = value.to_owned(),
            "readonly" => self.is_read_only = parameter.flag()?,
            "connecttimeout" | "logintimeout" | "connect_timeout" => {
                self.connect_timeout = parameter.timeout(Duration::from_secs)?
            }
            "sockettimeout" => self.socket_timeout = parameter.timeout(Duration::from_secs)?,
            "tinyint1isbit" => self.tinyint_is_boolean = Some(parameter.flag()?),
            "zerodatetimebehavior" => {
                self.zero_dates = Some(match parameter.word().as_str() {
                    "exception" => ZeroDates::Fail,
                    "converttonull" => ZeroDates::Null,
                    "round" => ZeroDates::Round,
                    _ => return Err(parameter.invalid("exception, convertToNull or round")),
                });
            }
            "timezone" => self.set_time_zone(&parameter)?,
            "connectioncollation" => {}
            setting if harmless::has(setting) || harmless::has_with(setting, &value.to_ascii_lowercase()) => {}
            setting => self.reject_parameter(name, setting)?,
        }
        Ok(())
    }

    /// Fails if it may choose the place or the rows, and otherwise notes it.
    fn reject_parameter(&mut self, name: &str, setting: &str) -> Result<()> {
        let is_place = |name: &str| PLACE.iter().any(|place| place.eq_ignore_ascii_case(name));
        let is_unsupported = UNSUPPORTED.split(' ').any(|unsupported| unsupported.eq_ignore_ascii_case(setting));
        if is_place(setting) || is_unsupported || setting == "options" {
            return Err(Error::new(format!(
                "the connection parameter `{name}` chooses the server, the login or the rows, and sqarrow does not \
                 have it for {}",
                self.dialect
            ))
            .help("remove it; name the server and the database in the URL's address, and a schema with [[schema]]"));
        }
        if let Some(meant) = name.strip_prefix("amp;") {
            let escaped = Error::new(format!(
                "the connection parameter `{meant}` follows `&amp;`, which is XML's way to write `&`"
            ))
            .help("write `&` alone");
            if is_place(&setting_of(self.dialect, meant)) {
                return Err(escaped);
            }
            self.ignored.push(escaped);
            return Ok(());
        }
        let known = PLACE.into_iter().chain(["database", "databaseName"]).chain(SETTINGS).chain(harmless::names());
        let nearest = names::nearest(name, known).filter(|nearest| !nearest.eq_ignore_ascii_case(name));
        let help = match nearest {
            Some(nearest) => format!("did you mean `{nearest}`? If not, remove it"),
            None => "remove it; docs/import.md lists the parameters".to_owned(),
        };
        let unknown = Error::new(format!("the connection parameter `{name}` is unknown")).help(help);
        if nearest.is_some_and(|nearest| is_place(&setting_of(self.dialect, nearest))) {
            return Err(unknown);
        }
        self.ignored.push(unknown);
        Ok(())
    }

    /// It takes the place of a host that is this machine, as in MySQL's own client.
    fn take_socket(&mut self, name: &str, path: &str) -> Result<()> {
        if !path.starts_with('/') {
            return Err(
                Error::new(format!("the connection parameter `{name}` is no full path")).help("start it with `/`")
            );
        }
        if self.hosts.iter().any(|(host, _)| host != "localhost" && host != path) {
            return Err(Error::new(format!("the connection parameter `{name}` contradicts the URL's host"))
                .help("for a Unix socket, write localhost or no host"));
        }
        self.take_given_hosts()
    }

    /// Each of `host` and `port` is a list, and one port serves all hosts.
    pub(crate) fn take_given_hosts(&mut self) -> Result<()> {
        let list =
            |name| self.given.get(name).map(|given| given.expose().split(',').map(str::trim).collect::<Vec<_>>());
        let hosts = list("socket").or(list("host"));
        let hosts = hosts.unwrap_or_else(|| self.hosts.iter().map(|(host, _)| host.as_str()).collect());
        let ports: Vec<u16> = match list("port") {
            Some(ports) => ports.into_iter().map(str::parse).collect::<Result<_, _>>().map_err(|_| {
                Error::new("the connection parameter `port` is not a number from 0 to 65535").help("correct it")
            })?,
            None => self.hosts.iter().take(1).map(|(_, port)| *port).collect(),
        };
        let is_path = |host: &str| host.starts_with('/') && !self.dialect.is_native_server();
        if hosts.iter().any(|host| host.is_empty() || host.starts_with('@') || is_path(host)) {
            return Err(Error::new("the connection parameter `host` names no host").help(
                "give a host's name or address; for PostgreSQL or MySQL, the full path of a Unix socket will do",
            ));
        }
        // The list of hosts may be still to come.
        if ports.len() > 1 && ports.len() != hosts.len() {
            return if self.given.contains_key("host") { Err(uneven_ports()) } else { Ok(()) };
        }
        let hosts = hosts.into_iter().map(|host| host.trim_matches(['[', ']']).to_owned());
        self.hosts = hosts.zip(ports.into_iter().cycle()).collect();
        Ok(())
    }

    /// Once all parameters are set.
    pub fn check_parameters(&self) -> Result<()> {
        let is_list = |name| self.given.get(name).is_some_and(|given| given.expose().contains(','));
        let has_no_hosts = self.dialect.is_native_server() && !self.given.contains_key("host");
        if has_no_hosts && is_list("port") { Err(uneven_ports()) } else { Ok(()) }
    }
}

fn uneven_ports() -> Error {
    Error::new("the connection parameter `port` has neither one port nor one for each host").help("correct it")
}

/// One name, in lower case, for all the ways in which drivers write a setting.
fn setting_of(dialect: Dialect, name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let setting = match name.as_str() {
        "username" | "uid" => "user",
        "pwd" => "password",
        "database" => "dbname",
        "servertimezone" => "timezone",
        // The others mean what the driver says.
        other if dialect.capabilities().access == Access::Odbc => other,
        "hostaddr" | "pghost" | "servername" => "host",
        "unix_socket" | "unixsocket" | "localsocket" => "socket",
        "pgport" | "portnumber" => "port",
        "databasename" | "pgdbname" => "dbname",
        "search_path" | "searchpath" | "schema" => "currentschema",
        "application_name" | "appname" => "applicationname",
        "sessionvariables" => "options",
        "connectiontimezone" | "oracle.sessiontimezone" => "timezone",
        "ssl-mode" | "ssl_mode" => "sslmode",
        other => other,
    };
    setting.to_owned()
}

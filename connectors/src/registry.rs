//! The list of all databases, and the choice among them by a URL.

use crate::db::dialect::Connector;
use crate::db::url::{FORMS, is_secret, strip_prefix_ignoring_case, without_secret_parameters};
use crate::db::{Dialect, Endpoint};
use crate::mainframe::dialect::MAINFRAME;
use crate::mysql::dialect::MYSQL;
use crate::mysql::dialect::MYSQL_BY_ODBC;
use crate::odbc::ODBC;
use crate::oracle::dialect::ORACLE;
use crate::postgres::dialect::POSTGRES;
use crate::postgres::dialect::POSTGRES_BY_ODBC;
use crate::sqlite::dialect::SQLITE;
use crate::sqlserver::dialect::SQL_SERVER;
use crate::trino::dialect::TRINO;
use crate::{Error, Result};

static DIALECTS: &[Dialect] =
    &[POSTGRES, MYSQL, SQLITE, ORACLE, SQL_SERVER, TRINO, ODBC, MAINFRAME, POSTGRES_BY_ODBC, MYSQL_BY_ODBC];

fn connectors() -> impl Iterator<Item = &'static dyn Connector> {
    DIALECTS.iter().map(|dialect| dialect.parts().connector)
}

impl Dialect {
    /// The first that is shown by this name.
    pub fn named(name: &str) -> Option<Self> {
        DIALECTS.iter().copied().find(|dialect| dialect.parts().name == name)
    }
}

impl Endpoint {
    /// Reads a JDBC URL or a plain one. No error repeats it, since a password may stand anywhere in a malformed one.
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        let url = strip_prefix_ignoring_case(url, "jdbc:").unwrap_or(url);
        let (scheme, rest) =
            url.split_once(':').ok_or_else(|| Error::new("the connection URL has no scheme").help(FORMS))?;
        let scheme = scheme.to_ascii_lowercase();
        let parsed = connectors().find_map(|connector| connector.parse(&scheme, rest)).unwrap_or_else(|| {
            let help = format!("reach that database through its ODBC driver, as odbc:DSN=NAME; or {FORMS}");
            Err(Error::new(format!("sqarrow has no connector for `{scheme}` URLs")).help(help))
        });
        Ok(Self { known_dialects: DIALECTS, ..parsed? })
    }
}

/// Whether a word is meant as a database's URL, even if it is a malformed one.
pub fn is_database_url(word: &str) -> bool {
    word.split_once(':').is_some_and(|(scheme, rest)| {
        let scheme = scheme.to_ascii_lowercase();
        scheme == "jdbc" || connectors().any(|connector| connector.parse(&scheme, rest).is_some())
    })
}

/// The path of a database that is a file, from its URL as an [`Endpoint`] shows it.
pub fn database_file(shown: &str) -> Option<&str> {
    connectors().find_map(|connector| connector.file_of(shown))
}

/// Makes a word that may be a URL fit to show: everything after the scheme goes if it could hold a password.
pub fn redact(word: &str) -> String {
    match irregular_scheme(word).map(|(_, end)| end).or(word.find("://")).or(word.find('=')) {
        Some(end) if word.contains('@') || is_secret(word) => {
            format!("{}...", &word[..end])
        }
        _ => word.to_owned(),
    }
}

/// The same URL, less a password in its login or among its parameters.
pub fn without_password(url: &str) -> String {
    match irregular_scheme(url) {
        Some((connector, end)) => url[..end].to_owned() + &connector.without_password(&url[end..]),
        None => without_secret_parameters(url),
    }
}

/// The connector of a URL that has a grammar of its own, and where its scheme ends.
fn irregular_scheme(url: &str) -> Option<(&'static dyn Connector, usize)> {
    let head = url[..url.find(['/', '@', ';']).unwrap_or(url.len())].to_ascii_lowercase();
    connectors().find_map(|connector| {
        let scheme = connector.irregular_scheme()?;
        Some((connector, head.find(scheme)? + scheme.len()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secret;

    #[test]
    fn jdbc_and_plain_urls_name_the_same_database() {
        for url in ["jdbc:postgresql://db/shop", "POSTGRES://u:p%40@db:5432/shop", "JDBC:PostgreSQL://db/shop?ssl=no"] {
            assert_eq!(Endpoint::parse(url).unwrap().to_string(), "postgresql://db:5432/shop");
        }
        assert_eq!(Endpoint::parse("mysql://[::1],b:7/x").unwrap().to_string(), "mysql://[::1]:3306,b:7/x");
        assert_eq!(Endpoint::parse("jdbc:sqlite:/a/b.db").unwrap().database, "/a/b.db");
    }

    #[test]
    fn a_password_may_hold_the_characters_that_divide_a_url() {
        let endpoint = Endpoint::parse("mysql://u:a@b/c:d@db/shop").unwrap();
        assert_eq!(endpoint.password, Some(Secret::new("a@b/c:d")));
    }

    #[test]
    fn no_error_shows_the_password() {
        for url in ["mysql://u:hunter2?@db/x", "oracle:thin:u/hunter2", "mysql://db/x;password=hunter2"] {
            assert!(!format!("{:?}", Endpoint::parse(url).unwrap_err()).contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn each_drivers_words_for_tls_give_its_mode() {
        use crate::db::tls::Mode::*;
        for (url, mode) in [
            ("postgresql://db/x?ssl", VerifyFull),
            ("postgresql://db/x?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", Require),
            ("postgresql://db/x?sslmode=require&sslrootcert=ca.pem", VerifyCa),
            ("mysql://db/x", Prefer),
            ("mysql://db/x?useSSL=false&verifyServerCertificate=true", Disable),
            ("mysql://db/x?useSSL=true&verifyServerCertificate=false", Require),
            ("mysql://db/x?verifyServerCertificate=true&useSSL=true", VerifyCa),
            ("mysql://db/x?sslMode=VERIFY_IDENTITY&useSSL=false", VerifyFull),
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().tls.mode().unwrap(), mode, "{url}");
        }
    }

    /// The forms of Oracle's JDBC Developer's Guide, "Database URLs and Database Specifiers".
    #[test]
    fn oracles_forms_become_connect_strings() {
        let descriptor = "(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=db)(PORT=1521))(CONNECT_DATA=(SID=ORCL)))";
        for (place, expected) in [
            ("db:1521:ORCL", descriptor),
            (descriptor, descriptor),
            ("//db:1521/shop.example.com", "//db:1521/shop.example.com"),
            ("db:1521/shop:pooled", "db:1521/shop:pooled"),
            ("tcps://db:2484/shop", "tcps://db:2484/shop"),
            ("SHOP", "SHOP"),
        ] {
            for driver in ["thin", "oci"] {
                let endpoint = Endpoint::parse(&format!("jdbc:oracle:{driver}:hr/\"a@b/c\"@{place}")).unwrap();
                assert_eq!(endpoint.database, expected);
                assert_eq!((endpoint.user.unwrap(), endpoint.password.unwrap()), ("hr".into(), Secret::new("a@b/c")));
            }
        }
        assert_eq!(Endpoint::parse("jdbc:oracle:thin:/@WALLET").unwrap().user, None);
    }

    /// The forms of Microsoft's "Building the connection URL", and of jTDS's FAQ.
    #[test]
    fn sql_servers_forms_name_the_same_database() {
        for url in [
            "jdbc:sqlserver://db;databaseName=shop",
            r"jdbc:sqlserver://db\ONE:1433;DATABASE=shop;",
            "jdbc:sqlserver://;serverName=db;portNumber=1433;instanceName=ONE;databaseName={shop}",
            "jdbc:jtds:sqlserver://db:1433/shop;instance=ONE",
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().to_string(), "sqlserver://db:1433/shop", "{url}");
        }
        let endpoint = Endpoint::parse("jdbc:sqlserver://db;password={a;}}b{};user=etl").unwrap();
        assert_eq!((endpoint.user.unwrap(), endpoint.password.unwrap()), ("etl".into(), Secret::new("a;}b{")));
        for url in [r"jdbc:sqlserver://db\ONE", "jdbc:sqlserver://db;integratedSecurity=true", "sqlserver://db;x"] {
            assert!(Endpoint::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_socket_time_out_is_in_its_own_drivers_unit() {
        for url in [
            "jdbc:sqlserver://db;socketTimeout=5000",
            "jdbc:jtds:sqlserver://db;socketTimeout=5",
            "odbc:DSN=shop;SocketTimeout=5",
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().socket_timeout.unwrap().as_secs(), 5, "{url}");
        }
    }

    #[test]
    fn passwords_are_neither_shown_nor_stored() {
        for (url, stored) in [
            ("jdbc:oracle:thin:hr/hunter2@db:1521:ORCL", "jdbc:oracle:thin:hr@db:1521:ORCL"),
            ("jdbc:oracle:thin:hr/hunter2@(DESCRIPTION=(X=1))", "jdbc:oracle:thin:hr@(DESCRIPTION=(X=1))"),
            ("jdbc:sqlserver://db;password={hunter2;?@};user=etl", "jdbc:sqlserver://db;user=etl"),
            ("odbc:DSN=shop;PWD=hunter2;Auth_AccessToken=hunter2", "odbc:DSN=shop"),
            ("odbc:PWD=hunter2;DSN=shop", "odbc:DSN=shop"),
        ] {
            assert_eq!(without_password(url), stored);
            let endpoint = Endpoint::parse(url).unwrap();
            assert!(!format!("{} {endpoint} {endpoint:?}", redact(url)).contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn quotes_and_backslashes_stay_inside() {
        assert_eq!(POSTGRES.quote(r#"a"b"#), r#""a""b""#);
        assert_eq!(MYSQL.quote("a`b"), "`a``b`");
        assert_eq!(POSTGRES.string(r"o'\"), r"E'o''\\'");
        assert_eq!(MYSQL.string(r"'\"), "_utf8mb4 X'275c'");
        assert_eq!(SQLITE.string(r"o'\"), r"'o''\'");
    }
}

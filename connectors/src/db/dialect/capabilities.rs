//! What a database can and cannot do, as data.

/// How a database is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// sqarrow speaks the server's protocol itself.
    Server,
    /// It is a file on this machine, and has one writer at a time.
    File,
    /// Through a driver for that product.
    Driver,
    /// Through an ODBC driver, which may be any product's.
    Odbc,
}

/// What a table's name is unique within.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Namespace {
    /// A schema of the URL's database.
    DatabaseAndSchema,
    /// A database, for which a schema is another word.
    Database,
    /// The database's file.
    File,
    /// A schema. The URL has no name for the database that would be the same each time.
    Schema,
}

/// The facts that planners read in place of a database's name.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    pub access: Access,
    pub namespace: Namespace,
    /// A database that every server has, for a URL that names none.
    pub maintenance_database: Option<&'static str>,
    /// TLS and Unix sockets have libpq's parameters, variables and files.
    pub follows_libpq: bool,
    /// Its JDBC driver puts a session in the process's time zone.
    pub jdbc_sets_zone: bool,
    /// Readers in several processes can see one snapshot.
    pub exports_snapshots: bool,
    /// Only some kinds of table take part in a snapshot.
    pub has_tables_without_snapshots: bool,
    /// A column of a primary key is never NULL.
    pub enforces_primary_keys: bool,
    /// Dates and timestamps include infinity.
    pub has_infinite_times: bool,
    /// Times are stored as numbers or text, in a unit that the column does not state.
    pub has_untyped_times: bool,
    /// A type of times that states no digits has none.
    pub has_whole_seconds_by_default: bool,
    /// A text column can be read as its bytes.
    pub reads_text_as_bytes: bool,
    /// Targets of the first release lack its invisible columns, and have geometry with the server's order of axes.
    pub has_earlier_column_forms: bool,
    /// The rows of one INSERT beyond which it is no faster.
    pub rows_per_insert: usize,
    /// Advice for users, if the connector has not been run against a real server.
    pub unproven: Option<&'static str>,
}

impl Capabilities {
    /// For a database of which nothing is known.
    pub(crate) const CAUTIOUS: Self = Self {
        access: Access::Driver,
        namespace: Namespace::Schema,
        maintenance_database: None,
        follows_libpq: false,
        jdbc_sets_zone: true,
        exports_snapshots: false,
        has_tables_without_snapshots: false,
        enforces_primary_keys: false,
        has_infinite_times: false,
        has_untyped_times: false,
        has_whole_seconds_by_default: false,
        reads_text_as_bytes: false,
        has_earlier_column_forms: false,
        rows_per_insert: 1000,
        unproven: None,
    };
}

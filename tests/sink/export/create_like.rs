//! Tables that are created like those of another database.

use arrow::datatypes::Schema;
use sqarrow_connectors::db::write::{Writer, create_copy};
use sqarrow_connectors::db::{self, Endpoint, Selection, definition};
use sqarrow_connectors::{Result, Secret};

use crate::support::{Database, Engine, Login, MariaDb, MySql, Postgres, Sqlite};

fn endpoint(login: &Login) -> Endpoint {
    let mut endpoint = Endpoint::parse(&login.url()).unwrap();
    (endpoint.user, endpoint.password) = (Some(login.user.clone()), Some(Secret::new(&login.password)));
    endpoint
}

async fn statement(from: &Login, to: &Login) -> Result<String> {
    let mut source = db::connect(&endpoint(from)).await?;
    let table = Selection::Table { name: "t".to_owned(), filter: None };
    let relation = source.describe(&table, &Default::default()).await?;
    let not_null = definition::not_null_columns(source.as_mut(), &relation).await?;
    let fields = relation.columns.iter().enumerate();
    let fields: Vec<_> = fields.map(|(at, column)| column.field().with_nullable(!not_null.contains(&at))).collect();
    let mut writer = Writer::connect(&endpoint(to), None).await?;
    let (schema, key) = (Schema::new(fields), &relation.primary_key);
    let sql = create_copy(&mut writer, &endpoint(to), "t", &schema, key, relation.declaring_dialect()).await?;
    writer.execute(&sql).await.map(|_| sql)
}

/// The types of the new table's columns, as its catalog has them, each with `!` if it is NOT NULL and `*` if it is in the key.
fn types(from: &Database, engine: Engine) -> String {
    let to = Database::new(engine, "CREATE TABLE other (n int)");
    tokio::runtime::Runtime::new().unwrap().block_on(statement(from, &to)).unwrap();
    let sql = match engine {
        Postgres => {
            "SELECT concat(format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN '!' END, \
             (SELECT '*' FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey))) \
             FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"
        }
        MariaDb | MySql => {
            "SELECT CONCAT(column_type, IF(is_nullable = 'NO', '!', ''), IF(column_key = 'PRI', '*', '')) \
             FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't' ORDER BY ordinal_position"
        }
        Sqlite => "SELECT lower(type) || iif(`notnull`, '!', '') || iif(pk, '*', '') FROM pragma_table_info('t')",
    };
    to.lines(sql).join("; ")
}

#[test]
fn a_table_of_postgresql_keeps_its_key_and_its_types() {
    let from = Database::new(
        Postgres,
        "CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (k text, c char(3), u uuid NOT NULL, j jsonb NOT NULL, \
         n numeric(50, 10), at timestamp(3), m mood, wide varchar(20000), PRIMARY KEY (k, c))",
    );
    let same = "text!*; character(3)!*; uuid!; jsonb!; numeric(50,10); timestamp(3) without time zone; text; \
                character varying(20000)";
    assert_eq!(types(&from, Postgres), same);
    for engine in [MariaDb, MySql] {
        let closest =
            "varchar(765)!*; varchar(3)!*; char(36)!; longtext!; decimal(50,10); datetime(3); longtext; longtext";
        assert_eq!(types(&from, engine), closest);
    }
    assert_eq!(types(&from, Sqlite), "text!*; varchar(3)!*; text!; text!; text; datetime; text; varchar(20000)");
}

#[test]
fn a_table_of_mariadb_keeps_its_key_and_its_types() {
    let from = Database::new(
        MariaDb,
        "CREATE TABLE t (k varchar(9) PRIMARY KEY, n decimal(5,2) unsigned NOT NULL, e enum('a','b'), \
         at timestamp(2) NULL, u uuid)",
    );
    assert_eq!(types(&from, MariaDb), "varchar(9)!*; decimal(5,2) unsigned!; enum('a','b'); timestamp(2); uuid");
    assert_eq!(types(&from, MySql), "varchar(9)!*; decimal(5,2) unsigned!; enum('a','b'); timestamp(2); char(36)");
    let closest = "character varying(9)!*; numeric(5,2)!; text; timestamp(2) with time zone; uuid";
    assert_eq!(types(&from, Postgres), closest);
}

#[test]
fn only_sqlite_takes_sqlites_sizes_at_their_word() {
    let from = Database::new(Sqlite, "CREATE TABLE t (k integer PRIMARY KEY, v varchar(2) NOT NULL)");
    assert_eq!(types(&from, Sqlite), "integer*; varchar(2)!");
    assert_eq!(types(&from, Postgres), "bigint!*; text!");
}

//! One chunk of rows like TPC-H's `lineitem`, as a real server sends it.

use arrow::array::RecordBatch;
use sqarrow_connectors::Result;
use sqarrow_connectors::db::split::Split;
use sqarrow_connectors::db::{self, Chunk, Endpoint, ReadOptions, Scan, Selection};

/// That of an import under the default memory limit.
const CHUNK_BYTES: usize = 512 << 10;

pub struct Sample {
    pub scan: Scan,
    pub chunk: Chunk,
}

impl Sample {
    pub fn from_postgres() -> Self {
        let day = "DATE '1992-01-02' + n * 37 % 2525";
        Self::read("TEST_POSTGRES_URL", "postgres", query(day, "generate_series(1, 20000) AS n"))
    }

    pub fn from_mariadb() -> Self {
        let day = "DATE '1992-01-02' + INTERVAL n * 37 % 2525 DAY";
        let numbers = "(SELECT CAST(seq AS SIGNED) AS n FROM seq_1_to_20000) AS s";
        Self::read("TEST_MYSQL_URL", "mysql", query(day, numbers))
    }

    pub fn decode(&self) -> RecordBatch {
        let decoded = self.scan.decode(&self.chunk).unwrap();
        assert!(decoded.bad_values.is_empty());
        decoded.batch
    }

    fn read(setting: &str, database: &str, query: String) -> Self {
        let server = std::env::var(setting).unwrap_or_else(|_| panic!("{setting} is not set: see docs/development.md"));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(Self::first_chunk(&format!("{server}/{database}"), query)).unwrap()
    }

    async fn first_chunk(url: &str, query: String) -> Result<Self> {
        let mut database = db::connect(&Endpoint::parse(url)?).await?;
        let relation = database.describe(&Selection::Query(query), &ReadOptions::default()).await?;
        let scan = Scan::new(&relation, (0..relation.columns.len()).collect(), Vec::new());
        let readers = database.readers(&[&relation], 1, false).await?;
        let mut reader = readers.open().await?;
        reader.start(&scan, &Split::default()).await?;
        let chunk = reader.next(CHUNK_BYTES).await?.expect("the query has rows");
        Ok(Self { scan, chunk })
    }
}

fn query(day: &str, numbers: &str) -> String {
    format!(
        "SELECT n AS order_key, n * 7919 % 200000 AS part_key, n * 104729 % 10000 AS supplier_key, n % 7 + 1 AS line,
                CAST(n * 13 % 50 + 1 AS DECIMAL(15,2)) AS quantity,
                CAST(n * 7919 % 10000000 * 0.01 AS DECIMAL(15,2)) AS price,
                CAST(n * 3 % 11 * 0.01 AS DECIMAL(15,2)) AS discount,
                CASE n % 3 WHEN 0 THEN 'A' WHEN 1 THEN 'N' ELSE 'R' END AS flag,
                {day} AS shipped,
                CASE n % 5 WHEN 0 THEN 'TRUCK' WHEN 1 THEN 'REG AIR' WHEN 2 THEN 'RAIL' WHEN 3 THEN 'MAIL' END AS carrier,
                LEFT(MD5(CONCAT(n)), 10 + n % 22) AS remark
         FROM {numbers}"
    )
}

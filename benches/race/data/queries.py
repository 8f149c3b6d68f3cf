"""The rows that a run must produce. The SQL means the same to PostgreSQL, DuckDB, Spark and sqarrow."""

from dataclasses import dataclass

from race.data.source import EXACT, Columns


@dataclass(frozen=True)
class Query:
    # Reads from `{source}`.
    sql: str
    # The result's, unless they are the source's.
    columns: Columns | None = None
    # Whether the answers for the parts of a table make up the answer for the whole.
    is_row_wise: bool = True

    def over(self, table: str) -> str:
        return " ".join(self.sql.split()).format(source=table)


PLAIN = Query("SELECT * FROM {source}")

ROW_WISE = Query(
    """
    SELECT l_orderkey + 1 AS l_orderkey, l_partkey * 2 AS l_partkey, l_suppkey - 1 AS l_suppkey,
           l_linenumber * 10 AS l_linenumber,
           l_quantity + 1 AS l_quantity, l_extendedprice * (1 - l_discount) AS l_extendedprice,
           l_discount * 100 AS l_discount, l_tax * 100 AS l_tax,
           lower(l_returnflag) AS l_returnflag,
           CASE l_linestatus WHEN 'O' THEN 'open' ELSE 'filled' END AS l_linestatus,
           CAST(l_shipdate + INTERVAL '1' DAY AS DATE) AS l_shipdate,
           CAST(l_commitdate + INTERVAL '7' DAY AS DATE) AS l_commitdate,
           CAST(l_receiptdate - INTERVAL '1' DAY AS DATE) AS l_receiptdate,
           lower(l_shipinstruct) AS l_shipinstruct, replace(l_shipmode, ' ', '_') AS l_shipmode,
           upper(l_comment) AS l_comment
    FROM {source}
    """
)

Q1 = Query(
    """
    SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price,
           sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
           sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
           avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc,
           count(*) AS count_order
    FROM {source}
    WHERE l_shipdate <= DATE '1998-09-02'
    GROUP BY l_returnflag, l_linestatus
    ORDER BY l_returnflag, l_linestatus
    """,
    {
        **dict.fromkeys(["l_returnflag", "l_linestatus"], "VARCHAR"),
        **dict.fromkeys(["sum_qty", "sum_base_price", "sum_disc_price", "sum_charge"], EXACT),
        # Each engine gives an average its own scale.
        **dict.fromkeys(["avg_qty", "avg_price", "avg_disc"], "DECIMAL(18,4)"),
        "count_order": "BIGINT",
    },
    is_row_wise=False,
)

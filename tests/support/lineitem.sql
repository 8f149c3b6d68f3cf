CREATE TABLE lineitem (
    l_orderkey bigint NOT NULL, l_partkey bigint NOT NULL, l_suppkey bigint NOT NULL, l_linenumber int NOT NULL,
    l_quantity numeric(15,2) NOT NULL, l_extendedprice numeric(15,2) NOT NULL,
    l_discount numeric(15,2) NOT NULL, l_tax numeric(15,2) NOT NULL,
    l_returnflag char(1) NOT NULL, l_linestatus char(1) NOT NULL,
    l_shipdate date NOT NULL, l_commitdate date NOT NULL, l_receiptdate date NOT NULL,
    l_shipinstruct varchar(25) NOT NULL, l_shipmode varchar(10) NOT NULL, l_comment varchar(44) NOT NULL,
    PRIMARY KEY (l_orderkey, l_linenumber)
);

SELECT setseed(0.25);

INSERT INTO lineitem
SELECT n / 4 + 1, part, part % 100 + 1, n % 4 + 1,
       quantity, quantity * (900 + part / 100.0), floor(random() * 11) / 100, floor(random() * 9) / 100,
       CASE WHEN shipped > '1995-06-01' THEN 'N' WHEN n % 2 = 0 THEN 'R' ELSE 'A' END,
       CASE WHEN shipped > '1995-06-17' THEN 'O' ELSE 'F' END,
       shipped, shipped + n % 60 - 30, shipped + n % 30 + 1,
       (ARRAY['DELIVER IN PERSON', 'COLLECT COD', 'NONE', 'TAKE BACK RETURN'])[n % 4 + 1],
       (ARRAY['REG AIR', 'AIR', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'FOB'])[n % 7 + 1],
       left(md5(n::text), 10 + n % 22)
FROM (
    SELECT n, floor(random() * 2000)::int + 1 AS part, floor(random() * 50)::int + 1 AS quantity,
           date '1992-01-02' + floor(random() * 2525)::int AS shipped
    FROM generate_series(0, 49999) AS n
) AS drawn;

ANALYZE lineitem;

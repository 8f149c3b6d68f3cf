-- The sample database of the README and of docs/recipes.md. Its people and orders are invented.
-- To rebuild it: rm examples/shop.db && sqlite3 examples/shop.db < examples/shop.sql

CREATE TABLE regions (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
);

-- People who signed up twice have two rows, and the form took any text for the year of birth.
CREATE TABLE customers (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    email      TEXT NOT NULL,
    phone      TEXT,
    birth_year TEXT,
    updated    DATETIME NOT NULL
);

CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    region_id   INTEGER REFERENCES regions,
    status      TEXT NOT NULL,
    total       DECIMAL(10,2) NOT NULL,
    placed      DATETIME NOT NULL
);

INSERT INTO regions VALUES (1, 'North'), (2, 'South'), (3, 'West');

INSERT INTO customers VALUES
    (1, 'Ada Okafor',   'ada@example.com',  '555-0101', '1985',    '2024-11-02 09:15:00'),
    (2, 'Bo Lindqvist', 'bo@example.org',   NULL,       ' 1992 ',  '2024-11-20 17:40:00'),
    (3, 'Chen Wei',     'chen@example.net', '555-0123', 'unknown', '2024-12-05 08:00:00'),
    (4, 'Ada Okafor',   'Ada@Example.com',  '555-0199', '1985',    '2025-01-10 12:30:00'),
    (5, 'Zoë Müller',   'zoe@example.com',  '555-0142', NULL,      '2025-02-01 19:05:00');

INSERT INTO orders VALUES
    (1, 1, 1,    'paid',      120.50, '2025-01-14 10:02:11'),
    (2, 2, 2,    'paid',       19.99, '2025-01-14 16:45:00'),
    (3, 3, 1,    'cancelled',  75.00, '2025-01-15 08:30:27'),
    (4, 4, 1,    'paid',        0.10, '2025-01-15 21:12:09'),
    (5, 2, 3,    'paid',      310.20, '2025-02-03 11:00:00'),
    (6, 5, NULL, 'paid',       42.00, '2025-02-03 13:37:42'),
    (7, 3, 2,    'refunded',   58.25, '2025-02-04 09:09:09'),
    (8, 5, 3,    'paid',        8.80, '2025-02-04 18:20:00');

//! The values, sessions and versions of PostgreSQL.

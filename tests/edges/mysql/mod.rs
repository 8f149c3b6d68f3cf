//! The values, sessions and logins of MySQL and MariaDB.

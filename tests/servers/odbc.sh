# shellcheck shell=bash
# Not a server: Debian's ODBC drivers for the test PostgreSQL and MariaDB.

odbc_up() { apt_install unixodbc odbc-postgresql odbc-mariadb; }

odbc_down() { :; }

odbc_running() {
    local driver
    for driver in 'PostgreSQL Unicode' 'MariaDB Unicode'; do
        odbcinst -q -d -n "$driver" >/dev/null 2>&1 || return
    done
}

# Each URL lacks only `;Database=NAME`, and the account of TEST_POSTGRES_URL or TEST_MYSQL_URL.
odbc_env() {
    print_export TEST_ODBC_POSTGRES_URL "odbc:Driver={PostgreSQL Unicode};Server=127.0.0.1;Port=$POSTGRES_PORT"
    print_export TEST_ODBC_MARIADB_URL "odbc:Driver={MariaDB Unicode};Server=127.0.0.1;Port=$MARIADB_PORT"
}

# shellcheck shell=bash
# Debian's MariaDB.

# shellcheck source=tests/servers/mysql-family.sh
source "$SERVERS_DIR/mysql-family.sh"

MARIADB_PORT=23306

mariadb_up() {
    # The core package has the server without a system service.
    apt_install mariadb-server-core mariadb-client tzdata
    mariadb_initialise mariadb
    # The pool holds the benchmark's table, and takes memory only as it fills.
    is_running mariadb || mysql_family_start mariadb "$MARIADB_PORT" /usr/sbin/mariadbd \
        --innodb-buffer-pool-size=2G --innodb-log-file-size=512M
    mysql_family_finish mariadb mariadb-tzinfo-to-sql
}

mariadb_down() { stop_process mariadb; }

mariadb_running() { is_running mariadb; }

mariadb_env() { print_export TEST_MYSQL_URL "$(mysql_family_url "$MARIADB_PORT")"; }

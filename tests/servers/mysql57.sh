# shellcheck shell=bash
# The oldest MySQL that sqarrow supports, from conda-forge, and a small MariaDB that is set up as hosted ones are.
#
# That MariaDB calls itself MySQL, keeps New York's time with no table of zones, and has a `sql_mode` that changes values.

# shellcheck source=tests/servers/mysql-family.sh
source "$SERVERS_DIR/mysql-family.sh"

MYSQL57_PORT=23308
MYSQL57_PREFIX=$STATE/mysql-5.7
HOSTED_MARIADB_PORT=23309

mysql57_server_up() {
    local dir=$STATE/mysql57
    if [[ ! -e $dir/ready ]]; then
        stop_process mysql57
        fresh_server_dir "$dir"
        quietly "${UNPRIVILEGED[@]}" "$MYSQL57_PREFIX/bin/mysqld" --no-defaults --initialize-insecure \
            --datadir="$dir/data" --innodb-flush-method=nosync
    fi
    is_running mysql57 || mysql_family_start mysql57 "$MYSQL57_PORT" "$MYSQL57_PREFIX/bin/mysqld" \
        --innodb-buffer-pool-size=64M --performance-schema=OFF --federated \
        --lc-messages-dir="$MYSQL57_PREFIX/share/mysql" --plugin-dir="$MYSQL57_PREFIX/lib/plugin" \
        --plugin-load-add=cleartext_plugin_server=auth_test_plugin.so
    mysql_family_finish mysql57 "$MYSQL57_PREFIX/bin/mysql_tzinfo_to_sql"
}

hosted_mariadb_up() {
    mariadb_initialise hosted-mariadb
    is_running hosted-mariadb || TZ=America/New_York mysql_family_start hosted-mariadb "$HOSTED_MARIADB_PORT" \
        /usr/sbin/mariadbd --innodb-buffer-pool-size=32M --version=8.0.30-hosted --default-time-zone=SYSTEM \
        --sql-mode=EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH,PIPES_AS_CONCAT --max-allowed-packet=1M
    mysql_family_finish hosted-mariadb true
}

mysql57_up() {
    apt_install mariadb-server-core mariadb-client tzdata
    conda_install "$MYSQL57_PREFIX" mysql=5.7
    mysql57_server_up
    hosted_mariadb_up
}

mysql57_down() {
    stop_process mysql57
    stop_process hosted-mariadb
}

mysql57_running() { is_running mysql57 && is_running hosted-mariadb; }

mysql57_env() {
    print_export TEST_MYSQL57_URL "$(mysql_family_url "$MYSQL57_PORT")"
    print_export TEST_HOSTED_MARIADB_URL "$(mysql_family_url "$HOSTED_MARIADB_PORT")"
}

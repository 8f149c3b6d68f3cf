# shellcheck shell=bash
# MySQL from conda-forge, since Debian has none. Its accounts use caching_sha2_password.

# shellcheck source=tests/servers/mysql-family.sh
source "$SERVERS_DIR/mysql-family.sh"

MYSQL_PORT=23307
MYSQL_VERSION=9.6
MYSQL_PREFIX=$STATE/mysql-$MYSQL_VERSION

mysql_install() { conda_install "$MYSQL_PREFIX" "mysql-server=$MYSQL_VERSION" "mysql-client=$MYSQL_VERSION"; }

mysql_up() {
    local dir=$STATE/mysql
    apt_install mariadb-client tzdata
    mysql_install
    if [[ ! -e $dir/ready ]]; then
        stop_process mysql
        fresh_server_dir "$dir"
        quietly "${UNPRIVILEGED[@]}" "$MYSQL_PREFIX/bin/mysqld" --no-defaults --initialize-insecure \
            --datadir="$dir/data" --innodb-flush-method=nosync
    fi
    is_running mysql || mysql_family_start mysql "$MYSQL_PORT" "$MYSQL_PREFIX/bin/mysqld" --mysqlx=OFF
    mysql_family_finish mysql "$MYSQL_PREFIX/bin/mysql_tzinfo_to_sql"
}

mysql_down() { stop_process mysql; }

mysql_running() { is_running mysql; }

mysql_env() { print_export TEST_MYSQL8_URL "$(mysql_family_url "$MYSQL_PORT")"; }

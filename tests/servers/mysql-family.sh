# shellcheck shell=bash
# What MariaDB and MySQL have in common.

MYSQL_FAMILY_USER=tester

# mysql_family_start NAME PORT PROGRAM [OPTION...]
mysql_family_start() {
    local name=$1 port=$2 program=$3 dir=$STATE/$1
    shift 3
    # Left by a killed server, it may name a pid that now belongs to another program.
    rm -f "$dir/socket.lock"
    start_process "$name" "$port" "${UNPRIVILEGED[@]}" "$program" --no-defaults \
        --datadir="$dir/data" --socket="$dir/socket" --pid-file="$dir/pid" --tmpdir="$dir" \
        --bind-address=127.0.0.1 --port="$port" --skip-name-resolve --max-connections=200 \
        --default-time-zone=+00:00 --character-set-server=utf8mb4 --max-allowed-packet=256M --local-infile=ON \
        --skip-log-bin --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF --innodb-flush-method=nosync "$@"
}

# mysql_family_finish NAME TZINFO_PROGRAM: adds the account and the time zones to a new server.
mysql_family_finish() {
    local dir=$STATE/$1
    # root has no password, but only on the socket, which is in a private directory.
    local client=(mariadb --no-defaults --socket="$dir/socket" --user=root)
    await "$1" "${client[@]}" --execute 'SELECT 1'
    if [[ -e $dir/ready ]]; then return; fi
    "$2" /usr/share/zoneinfo 2>/dev/null | "${client[@]}" mysql
    "${client[@]}" <<EOF
CREATE USER '$MYSQL_FAMILY_USER'@'%' IDENTIFIED BY '$(password)';
GRANT ALL ON *.* TO '$MYSQL_FAMILY_USER'@'%' WITH GRANT OPTION;
DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
EOF
    touch "$dir/ready"
}

# mysql_family_url PORT
mysql_family_url() { echo "mysql://$MYSQL_FAMILY_USER:$(password)@127.0.0.1:$1"; }

# mariadb_initialise NAME: makes the server's data directory, unless it has one that is ready.
mariadb_initialise() {
    local dir=$STATE/$1
    if [[ ! -e $dir/ready ]]; then
        stop_process "$1"
        fresh_server_dir "$dir"
        quietly "${UNPRIVILEGED[@]}" mariadb-install-db --no-defaults --datadir="$dir/data" \
            --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve
    fi
}

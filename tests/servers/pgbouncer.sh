# shellcheck shell=bash
# Debian's PgBouncer, in transaction mode, in front of PostgreSQL. It needs that server only once a client comes.
# A second one gives each database a single server connection, so that a test can see what is left in it.

PGBOUNCER_PORT=25450
PGBOUNCER_SINGLE_PORT=25451

# pgbouncer_start NAME PORT POOL_SIZE
pgbouncer_start() {
    local name=$1 port=$2 dir=$STATE/$1
    if ! is_running "$name"; then
        fresh_server_dir "$dir"
        echo "\"$POSTGRES_USER\" \"$(password)\"" | "${UNPRIVILEGED[@]}" tee "$dir/users" >/dev/null
        "${UNPRIVILEGED[@]}" tee "$dir/pgbouncer.ini" >/dev/null <<EOF
[databases]
* = host=127.0.0.1 port=$POSTGRES_PORT

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users
admin_users = $POSTGRES_USER
pool_mode = transaction
default_pool_size = $3
EOF
        start_process "$name" "$port" "${UNPRIVILEGED[@]}" /usr/sbin/pgbouncer "$dir/pgbouncer.ini"
    fi
    await "$name" port_is_open "$port"
}

pgbouncer_up() {
    apt_install pgbouncer
    pgbouncer_start pgbouncer "$PGBOUNCER_PORT" 20
    pgbouncer_start pgbouncer-single "$PGBOUNCER_SINGLE_PORT" 1
}

pgbouncer_down() {
    # From version 1.23, TERM would wait for every client to leave.
    stop_process pgbouncer KILL
    stop_process pgbouncer-single KILL
}

pgbouncer_running() { is_running pgbouncer; }

pgbouncer_env() {
    print_export TEST_PGBOUNCER_URL "$(postgres_url "$PGBOUNCER_PORT")"
    print_export TEST_PGBOUNCER_SINGLE_URL "$(postgres_url "$PGBOUNCER_SINGLE_PORT")"
}

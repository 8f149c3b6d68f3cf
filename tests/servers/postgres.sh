# shellcheck shell=bash
# Debian's PostgreSQL, with a streaming hot standby.

POSTGRES_PORT=25432
POSTGRES_STANDBY_PORT=25433
POSTGRES_USER=tester

postgres_program() { printf '%s\n' /usr/lib/postgresql/*/bin/"$1" | sort -V | tail -n 1; }

# postgres_url PORT
postgres_url() { echo "postgresql://$POSTGRES_USER:$(password)@127.0.0.1:$1"; }

# postgres_sql PORT SQL
postgres_sql() {
    PGPASSWORD=$(password) psql -XqAt -h 127.0.0.1 -p "$1" -U "$POSTGRES_USER" -d postgres -c "$2"
}

# postgres_create NAME
postgres_create() {
    local dir=$STATE/$1
    fresh_server_dir "$dir"
    password | "${UNPRIVILEGED[@]}" tee "$dir/password" >/dev/null
    quietly "${UNPRIVILEGED[@]}" "$(postgres_program initdb)" --pgdata "$dir/data" --no-sync \
        --username "$POSTGRES_USER" --pwfile "$dir/password" --auth scram-sha-256 --encoding UTF8 --locale C.UTF-8
    rm "$dir/password"
    cat >"$dir/data/pg_hba.conf" <<EOF
host all         md5_user   127.0.0.1/32 md5
host all         plain_user 127.0.0.1/32 password
host all         all        127.0.0.1/32 scram-sha-256
host replication all        127.0.0.1/32 scram-sha-256
EOF
    touch "$dir/ready"
}

# postgres_start NAME PORT
postgres_start() {
    # Left by a killed server, it may name a pid that now belongs to another program.
    rm -f "$STATE/$1/data/postmaster.pid"
    start_process "$1" "$2" "${UNPRIVILEGED[@]}" "$(postgres_program postgres)" -D "$STATE/$1/data" -p "$2" \
        -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c timezone=UTC -c max_connections=200 \
        -c fsync=off -c full_page_writes=off -c shared_buffers=256MB -c max_wal_size=2GB \
        -c max_slot_wal_keep_size=4GB
}

# A new copy at every start: an old one may be ahead of a primary that crashed, or too far behind it.
postgres_create_standby() {
    fresh_server_dir "$STATE/postgres-standby"
    quietly postgres_sql "$POSTGRES_PORT" \
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'standby'"
    PGPASSWORD=$(password) quietly "${UNPRIVILEGED[@]}" "$(postgres_program pg_basebackup)" \
        -h 127.0.0.1 -p "$POSTGRES_PORT" -U "$POSTGRES_USER" --pgdata "$STATE/postgres-standby/data" \
        --checkpoint fast --no-sync --write-recovery-conf --create-slot --slot standby
}

postgres_up() {
    apt_install postgresql postgresql-client
    if ! is_running postgres; then
        stop_process postgres-standby QUIT
        [[ -e $STATE/postgres/ready ]] || postgres_create postgres
        postgres_start postgres "$POSTGRES_PORT"
    fi
    await postgres postgres_sql "$POSTGRES_PORT" 'SELECT 1'
    if ! is_running postgres-standby; then
        postgres_create_standby
        postgres_start postgres-standby "$POSTGRES_STANDBY_PORT"
    fi
    await postgres-standby postgres_sql "$POSTGRES_STANDBY_PORT" 'SELECT 1'
}

postgres_down() {
    # TERM would wait for every client to leave.
    stop_process postgres-standby QUIT
    stop_process postgres INT
}

postgres_running() { is_running postgres; }

postgres_env() {
    print_export TEST_POSTGRES_URL "$(postgres_url "$POSTGRES_PORT")"
    if is_running postgres-standby; then
        print_export TEST_POSTGRES_STANDBY_URL "$(postgres_url "$POSTGRES_STANDBY_PORT")"
    fi
}

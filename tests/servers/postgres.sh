# shellcheck shell=bash
# Debian's PostgreSQL, with PostGIS and a streaming hot standby. A second, quiet pair is for the tests that pause replay.

POSTGRES_PORT=25432
POSTGRES_STANDBY_PORT=25433
POSTGRES_LAGGING_PORT=25435
POSTGRES_LAGGING_STANDBY_PORT=25436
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

# postgres_create_standby NAME PRIMARY_PORT
# A new copy at every start: an old one may be ahead of a primary that crashed, or too far behind it.
postgres_create_standby() {
    fresh_server_dir "$STATE/$1"
    quietly postgres_sql "$2" \
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'standby'"
    PGPASSWORD=$(password) quietly "${UNPRIVILEGED[@]}" "$(postgres_program pg_basebackup)" \
        -h 127.0.0.1 -p "$2" -U "$POSTGRES_USER" --pgdata "$STATE/$1/data" \
        --checkpoint fast --no-sync --write-recovery-conf --create-slot --slot standby
}

# postgres_pair_up NAME PORT STANDBY_PORT
postgres_pair_up() {
    local name=$1 port=$2 standby=$1-standby standby_port=$3
    if ! is_running "$name"; then
        stop_process "$standby" QUIT
        [[ -e $STATE/$name/ready ]] || postgres_create "$name"
        postgres_start "$name" "$port"
    fi
    await "$name" postgres_sql "$port" 'SELECT 1'
    if ! is_running "$standby"; then
        postgres_create_standby "$standby" "$port"
        postgres_start "$standby" "$standby_port"
    fi
    await "$standby" postgres_sql "$standby_port" 'SELECT 1'
}

postgres_up() {
    # A locale decides the places and the spelling of money.
    apt_install postgresql postgresql-client postgresql-postgis postgresql-postgis-scripts locales-all
    postgres_pair_up postgres "$POSTGRES_PORT" "$POSTGRES_STANDBY_PORT"
    postgres_pair_up postgres-lagging "$POSTGRES_LAGGING_PORT" "$POSTGRES_LAGGING_STANDBY_PORT"
}

postgres_down() {
    local name
    for name in postgres postgres-lagging; do
        # TERM would wait for every client to leave.
        stop_process "$name-standby" QUIT
        stop_process "$name" INT
    done
}

postgres_running() { is_running postgres; }

postgres_env() {
    print_export TEST_POSTGRES_URL "$(postgres_url "$POSTGRES_PORT")"
    if is_running postgres-standby; then
        print_export TEST_POSTGRES_STANDBY_URL "$(postgres_url "$POSTGRES_STANDBY_PORT")"
    fi
    if is_running postgres-lagging-standby; then
        print_export TEST_POSTGRES_LAGGING_URL "$(postgres_url "$POSTGRES_LAGGING_PORT")"
        print_export TEST_POSTGRES_LAGGING_STANDBY_URL "$(postgres_url "$POSTGRES_LAGGING_STANDBY_PORT")"
    fi
}

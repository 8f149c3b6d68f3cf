# shellcheck shell=bash
# The oldest and the newest PostgreSQL that the docs name, from conda-forge. Both are small, and have a Unix socket too.
# The newest has pgvector, which Debian 12 lacks. A third, of the newest, has a lock table that a few tables fill.

POSTGRES_OLDEST_PORT=25437
POSTGRES_OLDEST_VERSION=9.6
POSTGRES_NEWEST_PORT=25438
POSTGRES_NEWEST_VERSION=18
POSTGRES_FEW_LOCKS_PORT=25439

# postgres_version_up NAME PORT VERSION [OPTION...]
postgres_version_up() {
    local name=$1 port=$2 dir=$STATE/$1 prefix=$STATE/postgresql-$3
    shift 3
    if [[ ! -e $dir/ready ]]; then
        stop_process "$name" INT
        fresh_server_dir "$dir"
        password | "${UNPRIVILEGED[@]}" tee "$dir/password" >/dev/null
        # Where the stored password is one for SCRAM, `md5` means that.
        quietly "${UNPRIVILEGED[@]}" "$prefix/bin/initdb" --pgdata "$dir/data" -N \
            --username "$POSTGRES_USER" --pwfile "$dir/password" --auth md5 --encoding UTF8 --locale C.UTF-8
        rm "$dir/password"
        touch "$dir/ready"
    fi
    if ! is_running "$name"; then
        rm -f "$dir/data/postmaster.pid" "$dir"/.s.PGSQL.*
        start_process "$name" "$port" "${UNPRIVILEGED[@]}" "$prefix/bin/postgres" -D "$dir/data" -p "$port" \
            -c listen_addresses=127.0.0.1 -c unix_socket_directories="$dir" -c timezone=UTC \
            -c fsync=off -c full_page_writes=off -c shared_buffers=32MB "$@"
    fi
    await "$name" postgres_sql "$port" 'SELECT 1'
}

postgres_versions_up() {
    apt_install postgresql-client
    conda_install "$STATE/postgresql-$POSTGRES_OLDEST_VERSION" "postgresql=$POSTGRES_OLDEST_VERSION"
    conda_install "$STATE/postgresql-$POSTGRES_NEWEST_VERSION" "postgresql=$POSTGRES_NEWEST_VERSION" pgvector
    postgres_version_up postgres-oldest "$POSTGRES_OLDEST_PORT" "$POSTGRES_OLDEST_VERSION"
    postgres_version_up postgres-newest "$POSTGRES_NEWEST_PORT" "$POSTGRES_NEWEST_VERSION"
    postgres_version_up postgres-few-locks "$POSTGRES_FEW_LOCKS_PORT" "$POSTGRES_NEWEST_VERSION" \
        -c max_locks_per_transaction=10 -c max_connections=20
}

postgres_versions_down() {
    stop_process postgres-oldest INT
    stop_process postgres-newest INT
    stop_process postgres-few-locks INT
}

postgres_versions_running() { is_running postgres-oldest && is_running postgres-newest && is_running postgres-few-locks; }

postgres_versions_env() {
    print_export TEST_POSTGRES_OLDEST_URL "$(postgres_url "$POSTGRES_OLDEST_PORT")"
    print_export TEST_POSTGRES_NEWEST_URL "$(postgres_url "$POSTGRES_NEWEST_PORT")"
    print_export TEST_POSTGRES_FEW_LOCKS_URL "$(postgres_url "$POSTGRES_FEW_LOCKS_PORT")"
    print_export TEST_POSTGRES_NEWEST_SOCKETS "$STATE/postgres-newest"
}

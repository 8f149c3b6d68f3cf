# shellcheck shell=bash
# A PostgreSQL for the benchmarks alone. The tests' one has a standby, which would replay every export
# on the same cores, and copy the benchmark's table at every start.

BENCH_POSTGRES_PORT=25434

bench_postgres_up() {
    apt_install postgresql postgresql-client
    if ! is_running bench_postgres; then
        [[ -e $STATE/bench_postgres/ready ]] || postgres_create bench_postgres
        postgres_start bench_postgres "$BENCH_POSTGRES_PORT"
    fi
    await bench_postgres postgres_sql "$BENCH_POSTGRES_PORT" 'SELECT 1'
}

bench_postgres_down() { stop_process bench_postgres INT; }

bench_postgres_running() { is_running bench_postgres; }

bench_postgres_env() { print_export BENCH_POSTGRES_URL "$(postgres_url "$BENCH_POSTGRES_PORT")"; }

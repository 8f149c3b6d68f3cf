# shellcheck shell=bash
# MinIO from conda-forge. It has no buckets at any start.

S3_PORT=29000
S3_ACCESS_KEY=tester
S3_VERSION=2025.01.20.14.49.07
S3_PREFIX=$STATE/minio-$S3_VERSION

s3_up() {
    local dir=$STATE/s3
    apt_install curl
    conda_install "$S3_PREFIX" "minio-server=$S3_VERSION"
    if ! is_running s3; then
        fresh_server_dir "$dir"
        MINIO_ROOT_USER=$S3_ACCESS_KEY MINIO_ROOT_PASSWORD=$(password) \
        MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_SCANNER_SPEED=slowest \
            start_process s3 "$S3_PORT" "${UNPRIVILEGED[@]}" "$S3_PREFIX/bin/minio" server --quiet \
            --address "127.0.0.1:$S3_PORT" --config-dir "$dir/config" --certs-dir "$dir/certs" "$dir/data"
    fi
    await s3 curl --disable --fail --noproxy '*' "http://127.0.0.1:$S3_PORT/minio/health/cluster"
}

s3_down() { stop_process s3; }

s3_running() { is_running s3; }

s3_env() {
    print_export TEST_S3_URL "http://127.0.0.1:$S3_PORT"
    print_export TEST_S3_ACCESS_KEY "$S3_ACCESS_KEY"
    print_export TEST_S3_SECRET_KEY "$(password)"
}

# shellcheck shell=bash
# pyftpdlib, made to answer as the FTP server of z/OS does, and the other tools of the older formats' tests.
#
# One port has no TLS, and the other demands it on both connections. The certificate names `localhost` alone.

FTP_PORT=22121
FTP_TLS_PORT=22122
FTP_DIR=$STATE/ftp

ftp_make_certificates() (
    cd "$FTP_DIR" || exit
    tls_authority ca
    tls_authority other-ca
    tls_certificate server ca server subjectAltName=DNS:localhost rsa:2048
    rm ca.key other-ca.key
)

ftp_up() {
    apt_install lzop openssl
    # Their own servers may be installing them now.
    (flock 7 && python_up) 7>"$STATE/python.lock"
    (flock 7 && hdfs_install) 7>"$STATE/hdfs.lock"
    if ! is_running ftp; then
        rm -rf "$FTP_DIR"
        install -d -m 700 "$FTP_DIR" "$FTP_DIR/accounts"
        ftp_make_certificates
        FTP_PASSWORD=$(password) start_process ftp "$FTP_PORT" \
            "$PYTHON_VENV/bin/python" -B "$SERVERS_DIR/ftp/server.py" "$FTP_DIR" "$FTP_PORT" "$FTP_TLS_PORT"
    fi
    write_program "$FTP_DIR/sequence-files" "${QUICK_JAVA[@]}" -Xmx512m \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=error \
        --class-path "$HDFS_JARS/*" "$ROOT/tests/readers/SequenceFiles.java"
    await ftp port_is_open "$FTP_TLS_PORT"
}

ftp_down() { stop_process ftp; }

ftp_running() { is_running ftp; }

ftp_env() {
    print_export TEST_FTP_PORT "$FTP_PORT"
    print_export TEST_FTP_TLS_PORT "$FTP_TLS_PORT"
    print_export TEST_FTP_PASSWORD "$(password)"
    print_export TEST_FTP_FILES "$FTP_DIR"
    print_export TEST_SEQUENCEFILE_READER "$FTP_DIR/sequence-files"
}

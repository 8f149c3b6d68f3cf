# shellcheck shell=bash
# A small PostgreSQL, MariaDB and MySQL that offer TLS, with certificates, key stores and Hadoop's credential stores.
#
# Their certificate names `localhost` alone. Beside the usual account each has `encrypted`, which must use TLS, and
# `certified`, which must also show a client certificate. MariaDB stops at TLS 1.2, so that both versions are used.

TLS_POSTGRES_PORT=25440
TLS_MARIADB_PORT=23310
TLS_MYSQL_PORT=23311
TLS_FILES=$STATE/tls-files
TLS_SERVERS=(tls-postgres tls-mariadb tls-mysql)
# The tests know these.
TLS_STORE_PASSWORD='store-secret-7391'
TLS_ALIAS_PASSWORD='alias sécret:5208'

# tls_authority NAME
tls_authority() {
    quietly openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj "/CN=sqarrow test $1" \
        -keyout "$1.key" -out "$1.crt"
}

# tls_certificate NAME AUTHORITY SUBJECT EXTENSIONS KEY_OPTION...
tls_certificate() {
    local name=$1 authority=$2 subject=$3 extensions=()
    [[ -z $4 ]] || { echo "$4" >"$name.ext" && extensions=(-extfile "$name.ext"); }
    quietly openssl req -new -newkey "${@:5}" -nodes -subj "/CN=$subject" -keyout "$name.key" -out "$name.csr"
    quietly openssl x509 -req -days 3650 -in "$name.csr" -CA "$authority.crt" -CAkey "$authority.key" \
        -CAcreateserial "${extensions[@]}" -out "$name.crt"
    rm -f "$name.csr" "$name.ext"
}

tls_make_certificates() {
    tls_authority ca
    tls_authority other-ca
    tls_certificate server ca server subjectAltName=DNS:localhost rsa:2048
    tls_certificate client ca certified extendedKeyUsage=clientAuth rsa:2048
    tls_certificate client-ec ca certified extendedKeyUsage=clientAuth ec -pkeyopt ec_paramgen_curve:P-256
    # As the databases' manuals make one. Before OpenSSL 3.2 it is of X.509's first version.
    tls_certificate client-bare ca certified '' rsa:2048
    tls_certificate stranger other-ca certified extendedKeyUsage=clientAuth rsa:2048
    rm ca.key other-ca.key
    quietly openssl x509 -in ca.crt -outform DER -out ca.der
    quietly openssl x509 -in client.crt -outform DER -out client.der
    quietly openssl pkcs8 -topk8 -nocrypt -in client.key -outform DER -out client.pk8
    quietly openssl rsa -traditional -in client.key -out client-pkcs1.key
    quietly openssl pkcs8 -topk8 -in client.key -passout "pass:$TLS_STORE_PASSWORD" -out client-encrypted.key
    quietly openssl pkcs12 -export -name user -in client.crt -inkey client.key -certfile ca.crt \
        -passout "pass:$TLS_STORE_PASSWORD" -out client-openssl.p12
    chmod 644 ./*.crt
    ((EUID)) || chown nobody:nogroup server.key
}

tls_make_key_stores() {
    local store keytool=(keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt)
    for store in jks:JKS p12:PKCS12; do
        quietly "${keytool[@]}" -importcert -alias ca -file ca.crt \
            -keystore "trust.${store%:*}" -storetype "${store#*:}" -storepass "$TLS_STORE_PASSWORD"
        quietly "${keytool[@]}" -importkeystore -srckeystore client-openssl.p12 -srcstorepass "$TLS_STORE_PASSWORD" \
            -destkeystore "client.${store%:*}" -deststoretype "${store#*:}" -deststorepass "$TLS_STORE_PASSWORD"
    done
}

# tls_credential STORE ALIAS VALUE
tls_credential() { quietly ./hadoop-credential create "$2" -value "$3" -provider "localjceks://file$TLS_FILES/$1"; }

tls_make_credential_stores() {
    write_program "$TLS_FILES/hadoop-credential" env LC_ALL=C.UTF-8 "${QUICK_JAVA[@]}" --class-path "$HDFS_JARS/*" \
        org.apache.hadoop.security.alias.CredentialShell
    tls_credential shop.jceks other.password not-this-password
    tls_credential shop.jceks Shop.Password "$TLS_ALIAS_PASSWORD"
    tls_credential stale.jceks shop.password not-this-password
    HADOOP_CREDSTORE_PASSWORD=$TLS_STORE_PASSWORD tls_credential locked.jceks shop.password "$TLS_ALIAS_PASSWORD"
}

tls_make_files() (
    rm -rf "$TLS_FILES"
    install -d -m 755 "$TLS_FILES"
    cd "$TLS_FILES" || exit
    umask 077
    tls_make_certificates
    tls_make_key_stores
    tls_make_credential_stores
    touch ready
)

tls_postgres_up() {
    local dir=$STATE/tls-postgres
    if [[ ! -e $dir/has-accounts ]]; then
        stop_process tls-postgres QUIT
        postgres_create tls-postgres
        cat >"$dir/data/pg_hba.conf" <<EOF
host    all $POSTGRES_USER 127.0.0.1/32 scram-sha-256
hostssl all encrypted 127.0.0.1/32 scram-sha-256
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-full
EOF
        cat >>"$dir/data/postgresql.conf" <<EOF
ssl = on
ssl_ca_file = '$TLS_FILES/ca.crt'
ssl_cert_file = '$TLS_FILES/server.crt'
ssl_key_file = '$TLS_FILES/server.key'
EOF
    fi
    is_running tls-postgres || postgres_start tls-postgres "$TLS_POSTGRES_PORT"
    await tls-postgres postgres_sql "$TLS_POSTGRES_PORT" 'SELECT 1'
    if [[ -e $dir/has-accounts ]]; then return; fi
    quietly postgres_sql "$TLS_POSTGRES_PORT" "CREATE USER encrypted SUPERUSER PASSWORD '$(password)';
        CREATE USER certified SUPERUSER PASSWORD '$(password)'"
    touch "$dir/has-accounts"
}

# tls_mysql_family_up NAME PORT PROGRAM [OPTION...]
tls_mysql_family_up() {
    local dir=$STATE/$1
    is_running "$1" || mysql_family_start "$@" --innodb-buffer-pool-size=32M \
        --ssl-ca="$TLS_FILES/ca.crt" --ssl-cert="$TLS_FILES/server.crt" --ssl-key="$TLS_FILES/server.key"
    # Without time zones.
    mysql_family_finish "$1" true
    mariadb --no-defaults --socket="$dir/socket" --user=root <<EOF
CREATE USER IF NOT EXISTS encrypted IDENTIFIED BY '$(password)' REQUIRE SSL;
CREATE USER IF NOT EXISTS certified IDENTIFIED BY '$(password)' REQUIRE X509;
GRANT ALL ON *.* TO encrypted, certified;
EOF
}

tls_mariadb_up() {
    mariadb_initialise tls-mariadb
    tls_mysql_family_up tls-mariadb "$TLS_MARIADB_PORT" /usr/sbin/mariadbd --tls-version=TLSv1.2
}

tls_mysql_up() {
    local dir=$STATE/tls-mysql
    if [[ ! -e $dir/ready ]]; then
        stop_process tls-mysql
        fresh_server_dir "$dir"
        quietly "${UNPRIVILEGED[@]}" "$MYSQL_PREFIX/bin/mysqld" --no-defaults --initialize-insecure \
            --datadir="$dir/data" --innodb-flush-method=nosync
    fi
    tls_mysql_family_up tls-mysql "$TLS_MYSQL_PORT" "$MYSQL_PREFIX/bin/mysqld" --mysqlx=OFF
}

tls_up() {
    apt_install openssl postgresql postgresql-client mariadb-server-core mariadb-client
    # Their own servers may be installing them now.
    mysql_install
    (flock 7 && hdfs_install) 7>"$STATE/hdfs.lock"
    if [[ ! -e $TLS_FILES/ready ]]; then
        tls_down
        tls_make_files
    fi
    tls_postgres_up
    tls_mariadb_up
    tls_mysql_up
}

tls_down() {
    stop_process tls-postgres INT
    stop_process tls-mariadb
    stop_process tls-mysql
}

tls_running() {
    local name
    for name in "${TLS_SERVERS[@]}"; do is_running "$name" || return 1; done
}

tls_env() {
    print_export TEST_TLS_FILES "$TLS_FILES"
    print_export TEST_TLS_POSTGRES_URL "$(postgres_url "$TLS_POSTGRES_PORT")"
    print_export TEST_TLS_MYSQL_URL "$(mysql_family_url "$TLS_MARIADB_PORT")"
    print_export TEST_TLS_MYSQL8_URL "$(mysql_family_url "$TLS_MYSQL_PORT")"
}

# shellcheck shell=bash
# Trino from conda-forge, with the catalogs `memory`, which is empty at every start, and `tpch`.
# Trino takes passwords only over TLS, so a second port has both.

TRINO_PORT=28080
TRINO_TLS_PORT=28443
TRINO_USER=tester
TRINO_VERSION=434
TRINO_PREFIX=$CACHE/trino-$TRINO_VERSION
TRINO_HOME=$TRINO_PREFIX/opt/trino-server

trino_configure() {
    local dir=$1 plugin salt hash
    rm -rf "$dir"
    install -d -m 700 "$dir"
    mkdir -p "$dir"/{etc/catalog,plugin}
    # Loading all fifty plugins would take most of the start.
    for plugin in memory tpch password-authenticators; do ln -s "$TRINO_HOME/plugin/$plugin" "$dir/plugin/"; done
    printf '%s\n' connector.name=memory memory.max-data-per-node=256MB >"$dir/etc/catalog/memory.properties"
    printf '%s\n' connector.name=tpch >"$dir/etc/catalog/tpch.properties"

    quietly openssl req -x509 -newkey rsa:2048 -noenc -days 365 -subj /CN=localhost \
        -keyout "$dir/etc/key.pem" -out "$dir/etc/certificate.pem"
    cat "$dir/etc"/{key,certificate}.pem >"$dir/etc/server.pem"
    salt=$(openssl rand -hex 16)
    hash=$(openssl kdf -keylen 20 -kdfopt digest:SHA1 -kdfopt iter:1000 -kdfopt "hexsalt:$salt" \
        -kdfopt "pass:$(password)" PBKDF2 | tr -d ':\n')
    echo "$TRINO_USER:1000:$salt:${hash,,}" >"$dir/etc/passwords"
    printf '%s\n' password-authenticator.name=file "file.password-file=$dir/etc/passwords" \
        >"$dir/etc/password-authenticator.properties"

    echo io.trino=WARN >"$dir/etc/log.properties"
    cat >"$dir/etc/config.properties" <<END
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
discovery.uri=http://127.0.0.1:$TRINO_PORT
http-server.http.port=$TRINO_PORT
http-server.https.enabled=true
http-server.https.port=$TRINO_TLS_PORT
http-server.https.keystore.path=$dir/etc/server.pem
http-server.authentication.type=PASSWORD
http-server.authentication.allow-insecure-over-http=true
http-server.log.enabled=false
internal-communication.shared-secret=$(openssl rand -hex 32)
web-ui.enabled=false
log.levels-file=$dir/etc/log.properties
query.max-history=20
query.min-expire-age=10s
query.max-length=4000000
task.concurrency=2
END
}

# A query needs the catalogs, and a worker that the coordinator has discovered.
trino_answers() {
    local reply url=http://127.0.0.1:$TRINO_PORT/v1/statement
    local curl=(curl --disable --fail --silent --noproxy '*' --header "X-Trino-User: $TRINO_USER")
    reply=$("${curl[@]}" --data 'SELECT count(*) FROM tpch.tiny.region' "$url") || return
    while [[ $reply =~ \"nextUri\":\"([^\"]+)\" ]]; do reply=$("${curl[@]}" "${BASH_REMATCH[1]}") || return; done
    [[ $reply == *'"state":"FINISHED"'* ]]
}

trino_up() {
    local dir=$STATE/trino
    apt_install curl openssl
    conda_install "$TRINO_PREFIX" "trino-server=$TRINO_VERSION"
    if ! is_running trino; then
        trino_configure "$dir"
        # It finds `etc` and `plugin` in its working directory, and refuses to start with few descriptors.
        cd "$dir" || return
        ulimit -n "$(ulimit -Hn)"
        # For a benchmark, _JAVA_OPTIONS=-XX:TieredStopAtLevel=4 brings back the optimising compiler.
        start_process trino "$TRINO_PORT" "$TRINO_PREFIX/bin/java" "${QUICK_JAVA[@]:1}" -Xms400m -Xmx1500m \
            -XX:ReservedCodeCacheSize=240m -Djdk.attach.allowAttachSelf=true -Dfile.encoding=UTF-8 \
            -Duser.timezone=UTC -Djava.io.tmpdir="$dir" "$(only_localhost "$dir")" -Dconfig=etc/config.properties \
            --class-path "$TRINO_HOME/lib/*" io.trino.server.TrinoServer
    fi
    await trino port_is_open "$TRINO_PORT"
    await trino trino_answers
}

trino_down() { stop_process trino KILL; }

trino_running() { is_running trino; }

trino_env() {
    local path="memory/default?user=$TRINO_USER"
    print_export TEST_TRINO_URL "jdbc:trino://127.0.0.1:$TRINO_PORT/$path"
    print_export TEST_TRINO_TLS_URL "jdbc:trino://127.0.0.1:$TRINO_TLS_PORT/$path&SSL=true&SSLVerification=NONE"
    print_export TEST_TRINO_PASSWORD "$(password)"
}

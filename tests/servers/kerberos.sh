# shellcheck shell=bash
# MIT's KDC, and an HDFS, a Hive 4 Metastore and an HBase that admit only its principals and encrypt what they send.
# All are empty at every start, and the keys are new.

KERBEROS_REALM=SQARROW.TEST
KERBEROS_KDC_PORT=20088
KERBEROS_HDFS_PORTS=(28120 29970 28121 29971) # As Cluster.java takes them.
KERBEROS_HDFS_URL=hdfs://localhost:${KERBEROS_HDFS_PORTS[2]}
KERBEROS_HIVE_PORT=29183
KERBEROS_HBASE_THRIFT_PORT=29190
KERBEROS_ZOOKEEPER_PORT=22281
KERBEROS_DIR=$STATE/kerberos
KERBEROS_PROCESSES=(kerberos kerberos-hdfs kerberos-hive kerberos-hbase)

# A command prefix for MIT's programs.
KERBEROS_TOOL=(env "PATH=$PATH:/usr/sbin"
    "KRB5_CONFIG=$KERBEROS_DIR/krb5.conf" "KRB5_KDC_PROFILE=$KERBEROS_DIR/kdc.conf")
KERBEROS_JAVA_OPTIONS=("-Djava.security.krb5.conf=$KERBEROS_DIR/krb5.conf" "-Djdk.net.hosts.file=$KERBEROS_DIR/hosts")

kerberos_write_realm() {
    # The default cache is not the user's own, so a test neither finds nor replaces a real ticket.
    cat >"$KERBEROS_DIR/krb5.conf" <<EOF
[libdefaults]
    default_realm = $KERBEROS_REALM
    default_ccache_name = FILE:$KERBEROS_DIR/default-cache
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    qualify_shortname = ""
    rdns = false
    udp_preference_limit = 1
[realms]
    $KERBEROS_REALM = {
        kdc = 127.0.0.1:$KERBEROS_KDC_PORT
    }
[domain_realm]
    localhost = $KERBEROS_REALM
EOF
    cat >"$KERBEROS_DIR/kdc.conf" <<EOF
[kdcdefaults]
    kdc_listen = 127.0.0.1:$KERBEROS_KDC_PORT
    kdc_tcp_listen = 127.0.0.1:$KERBEROS_KDC_PORT
[realms]
    $KERBEROS_REALM = {
        database_name = $KERBEROS_DIR/principals
        key_stash_file = $KERBEROS_DIR/stash
    }
[logging]
    kdc = STDERR
EOF
}

# kerberos_add_principal NAME KEYTAB OPTION...
kerberos_add_principal() {
    quietly "${KERBEROS_TOOL[@]}" kadmin.local add_principal -randkey "${@:3}" "$1"
    quietly "${KERBEROS_TOOL[@]}" kadmin.local ktadd -k "$KERBEROS_DIR/$2.keytab" "$1"
}

kerberos_start_kdc() {
    local service
    kerberos_write_realm
    quietly "${KERBEROS_TOOL[@]}" kdb5_util create -s -W <<<"$(password)"$'\n'"$(password)"
    for service in hdfs HTTP hive hbase; do kerberos_add_principal "$service/localhost" servers; done
    kerberos_add_principal tester tester
    kerberos_add_principal brief brief -maxlife '20 seconds' -allow_renewable
    start_process kerberos "$KERBEROS_KDC_PORT" "${KERBEROS_TOOL[@]}" krb5kdc -n
    await kerberos port_is_open "$KERBEROS_KDC_PORT"
}

# What clients and servers must agree on.
KERBEROS_CORE_SITE=(hadoop.security.authentication=kerberos hadoop.rpc.protection=privacy)
KERBEROS_HDFS_SITE=(dfs.{name,data}node.kerberos.principal="hdfs/_HOST@$KERBEROS_REALM"
    dfs.data.transfer.protection=privacy)
KERBEROS_HIVE_SITE=(hive.metastore.sasl.enabled=true "hive.metastore.kerberos.principal=hive/_HOST@$KERBEROS_REALM")
KERBEROS_HBASE_SITE=(hbase.{master,regionserver,thrift}.kerberos.principal="hbase/_HOST@$KERBEROS_REALM"
    hbase.security.authentication=kerberos hbase.thrift.security.qop=privacy)

kerberos_write_client_configuration() {
    local conf=$KERBEROS_DIR/conf
    mkdir -p "$conf"
    hadoop_xml fs.defaultFS=hdfs://testns "${KERBEROS_CORE_SITE[@]}" >"$conf/core-site.xml"
    hdfs_client_xml localhost "${KERBEROS_HDFS_PORTS[@]}" "${KERBEROS_HDFS_SITE[@]}" >"$conf/hdfs-site.xml"
    hadoop_xml "hive.metastore.uris=thrift://localhost:$KERBEROS_HIVE_PORT" "${KERBEROS_HIVE_SITE[@]}" \
        >"$conf/hive-site.xml"
    hbase_client_xml "$KERBEROS_ZOOKEEPER_PORT" "${KERBEROS_HBASE_SITE[@]}" hbase.thrift.server.name=localhost \
        hbase.{regionserver.thrift,thrift.server}.port="$KERBEROS_HBASE_THRIFT_PORT" >"$conf/hbase-site.xml"
}

# kerberos_server_dir NAME SETTING...: makes the server's directory, with its core-site.xml.
kerberos_server_dir() {
    rm -rf "${STATE:?}/$1"
    mkdir -p "$STATE/$1/server"
    # The Metastore and the gateway act as their clients.
    hadoop_xml "${KERBEROS_CORE_SITE[@]}" hadoop.proxyuser.{hive,hbase}.{hosts,users}='*' \
        hadoop.security.group.mapping=org.apache.hadoop.security.NullGroupsMapping "${@:2}" \
        >"$STATE/$1/server/core-site.xml"
}

kerberos_start_hdfs() {
    local dir=$STATE/kerberos-hdfs
    kerberos_server_dir kerberos-hdfs
    # A DataNode here would take _HOST for 127.0.0.1. Without the last setting it insists on HTTPS for its web pages.
    hadoop_xml "${KERBEROS_HDFS_SITE[@]/_HOST/localhost}" dfs.block.access.token.enable=true \
        dfs.{{name,data}node.keytab.file,web.authentication.kerberos.keytab}="$KERBEROS_DIR/servers.keytab" \
        "dfs.web.authentication.kerberos.principal=HTTP/localhost@$KERBEROS_REALM" \
        ignore.secure.ports.for.testing=true >"$dir/server/hdfs-site.xml"
    start_process kerberos-hdfs "${KERBEROS_HDFS_PORTS[2]}" "${QUICK_JAVA[@]}" -Xmx512m -Djava.io.tmpdir="$dir" \
        "${KERBEROS_JAVA_OPTIONS[@]}" --class-path "$dir/server:$HDFS_JARS/*" "$SERVERS_DIR/hdfs/Cluster.java" "$dir" \
        "${KERBEROS_HDFS_PORTS[@]}"
}

kerberos_start_hbase() {
    local dir=$STATE/kerberos-hbase
    kerberos_server_dir kerberos-hbase
    hbase_server_xml "$dir" "$KERBEROS_ZOOKEEPER_PORT" "${KERBEROS_HBASE_SITE[@]}" \
        hbase.{master,regionserver,thrift}.keytab.file="$KERBEROS_DIR/servers.keytab" >"$dir/server/hbase-site.xml"
    hbase_start kerberos-hbase "$KERBEROS_HBASE_THRIFT_PORT" "${KERBEROS_JAVA_OPTIONS[@]}" -- \
        "--port $KERBEROS_HBASE_THRIFT_PORT"
}

kerberos_start_hive() {
    local dir=$STATE/kerberos-hive
    kerberos_server_dir kerberos-hive "fs.defaultFS=$KERBEROS_HDFS_URL"
    cp "$KERBEROS_DIR/conf/hdfs-site.xml" "$dir/server"
    hive_server_xml "${KERBEROS_HIVE_SITE[@]}" hive.metastore.thrift.bind.host=localhost \
        "hive.metastore.warehouse.dir=$KERBEROS_HDFS_URL/warehouse" \
        "hive.metastore.kerberos.keytab.file=$KERBEROS_DIR/servers.keytab" >"$dir/server/hive-site.xml"
    hive_start_metastore kerberos-hive "$KERBEROS_HIVE_PORT" "${KERBEROS_JAVA_OPTIONS[@]}"
}

kerberos_write_programs() {
    local reader=$KERBEROS_DIR/reader
    write_program "$KERBEROS_DIR/tokens" "${QUICK_JAVA[@]}" -Xmx256m "${KERBEROS_JAVA_OPTIONS[@]}" \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=error --class-path "$KERBEROS_DIR/conf:$HIVE_JARS/*" \
        "$SERVERS_DIR/kerberos/Tokens.java" "$KERBEROS_HDFS_URL"
    write_program "$KERBEROS_DIR/hdfs-dfs" "${QUICK_JAVA[@]}" -Xmx256m "${KERBEROS_JAVA_OPTIONS[@]}" \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=error --class-path "$KERBEROS_DIR/conf:$HDFS_JARS/*" \
        org.apache.hadoop.fs.FsShell
    mkdir -p "$reader"
    cp "$KERBEROS_DIR/conf/core-site.xml" "$reader"
    hbase_client_xml "$KERBEROS_ZOOKEEPER_PORT" "${KERBEROS_HBASE_SITE[@]}" \
        "hbase.client.keytab.file=$KERBEROS_DIR/tester.keytab" \
        hbase.client.{keytab,kerberos}.principal="tester@$KERBEROS_REALM" >"$reader/hbase-site.xml"
    hbase_write_reader "$KERBEROS_DIR/cells" "$reader" "${KERBEROS_JAVA_OPTIONS[@]}"
}

kerberos_up() {
    # kadmin.local is in krb5-admin-server.
    apt_install krb5-kdc krb5-admin-server krb5-user
    # Under the lock of the plain HDFS, which installs the same jars.
    (flock 7 && hdfs_install) 7>"$STATE/hdfs.lock"
    hive_install
    hbase_install
    if ! kerberos_running; then
        kerberos_down
        rm -rf "$KERBEROS_DIR"
        install -d -m 700 "$KERBEROS_DIR"
        only_localhost "$KERBEROS_DIR" >/dev/null
        kerberos_start_kdc
        kerberos_write_client_configuration
        kerberos_write_programs
        kerberos_start_hdfs
        kerberos_start_hbase
        # The Metastore makes its warehouse as it starts.
        await kerberos-hdfs test -e "$STATE/kerberos-hdfs/ready"
        kerberos_start_hive
    fi
    await kerberos-hbase test -e "$STATE/kerberos-hbase/ready"
    await kerberos-hive port_is_open "$KERBEROS_HIVE_PORT"
}

kerberos_down() {
    local process
    for process in "${KERBEROS_PROCESSES[@]}"; do stop_process "$process" KILL; done
}

kerberos_running() {
    local process
    for process in "${KERBEROS_PROCESSES[@]}"; do is_running "$process" || return 1; done
}

kerberos_env() {
    print_export TEST_KERBEROS_KRB5_CONF "$KERBEROS_DIR/krb5.conf"
    print_export TEST_KERBEROS_PRINCIPAL "tester@$KERBEROS_REALM"
    print_export TEST_KERBEROS_KEYTAB "$KERBEROS_DIR/tester.keytab"
    print_export TEST_KERBEROS_BRIEF_PRINCIPAL "brief@$KERBEROS_REALM"
    print_export TEST_KERBEROS_BRIEF_KEYTAB "$KERBEROS_DIR/brief.keytab"
    print_export TEST_KERBEROS_CONF_DIR "$KERBEROS_DIR/conf"
    print_export TEST_KERBEROS_HDFS_URL "$KERBEROS_HDFS_URL"
    print_export TEST_KERBEROS_METASTORE_URL "thrift://localhost:$KERBEROS_HIVE_PORT"
    print_export TEST_KERBEROS_HBASE_THRIFT "localhost:$KERBEROS_HBASE_THRIFT_PORT"
    print_export TEST_KERBEROS_HBASE_READER "$KERBEROS_DIR/cells"
    print_export TEST_KERBEROS_HDFS_DFS "$KERBEROS_DIR/hdfs-dfs"
    print_export TEST_KERBEROS_WRITE_TOKENS "$KERBEROS_DIR/tokens"
}

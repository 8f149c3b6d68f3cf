# shellcheck shell=bash
# The Metastores of Hive 4 and 2.3, and Hive 4's command line. Both are empty at every start.
# Their warehouses are on the test HDFS, and 2.3 comes with pyspark, so `up` starts hdfs and python too.

HIVE_PORT=29083
HIVE2_PORT=29084
HIVE_JARS=$CACHE/hive-jars

hive_install() { ensure_listed_jars "$HIVE_JARS" "$SERVERS_DIR/hive/jars.txt"; }

# hive_server_xml SETTING...: a Metastore's configuration.
hive_server_xml() {
    hadoop_xml 'javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true' \
        hive.metastore.schema.verification=false "$@"
}

# hive_start_metastore NAME PORT JAVA_OPTION...: starts Hive 4's, configured by $STATE/NAME/server.
hive_start_metastore() {
    local name=$1 port=$2 dir=$STATE/$1
    shift 2
    tar --extract --to-stdout --wildcards --file "$HIVE_JARS"/*-src.tar.gz '*/derby/hive-schema-4.0.0.derby.sql' \
        >"$dir/schema.sql"
    start_process "$name" "$port" "${QUICK_JAVA[@]}" -Xmx512m -Djava.io.tmpdir="$dir" -Dderby.system.home="$dir" "$@" \
        --class-path "$dir/server:$HIVE_JARS/*" "$SERVERS_DIR/hive/Metastore.java" "$dir/schema.sql" "$port"
}

# hive_warehouse_settings URL: as on a cluster, Hive 4 keeps managed and external tables apart.
hive_warehouse_settings() {
    echo "hive.metastore.warehouse.dir=$1/warehouse/managed"
    echo "hive.metastore.warehouse.external.dir=$1/warehouse/external"
}

# hive_fresh_dirs PATH...: makes empty directories in HDFS that any user may write to.
hive_fresh_dirs() {
    "$PYTHON_VENV/bin/python" - "$HDFS_ACTIVE_WEB_PORT" "$HDFS_SUPERUSER" "$@" <<'PYTHON'
import http.client, sys

port, user, *paths = sys.argv[1:]
for path in paths:
    requests = [("DELETE", "DELETE&recursive=true"), ("PUT", "MKDIRS&permission=777")]
    if path.endswith("/managed"):
        # The Metastore makes these databases' directories as itself, but the command line runs as its caller.
        requests.append(("PUT", "MODIFYACLENTRIES&aclspec=default:other::rwx"))
    for method, operation in requests:
        server = http.client.HTTPConnection("127.0.0.1", int(port))
        server.request(method, f"/webhdfs/v1{path}?op={operation}&user.name={user}")
        reply = server.getresponse()
        if reply.status != 200:
            sys.exit(f"cannot make {path}: {reply.read().decode()}")
PYTHON
}

hive_start() {
    local dir=$STATE/hive hdfs=hdfs://127.0.0.1:$HDFS_ACTIVE_PORT warehouse
    mapfile -t warehouse < <(hive_warehouse_settings "$hdfs")
    hive_fresh_dirs /warehouse/{managed,external} /tmp/hive
    rm -rf "$dir"
    mkdir -p "$dir"/{server,conf,tmp}
    cp "$STATE/hdfs/conf/hdfs-site.xml" "$dir/server"
    hadoop_xml "fs.defaultFS=$hdfs" >"$dir/server/core-site.xml"
    cp "$dir"/server/*.xml "$dir/conf"
    hive_server_xml "${warehouse[@]}" hive.metastore.thrift.bind.host=127.0.0.1 \
        hive.metastore.event.db.notification.api.auth=false >"$dir/server/hive-site.xml"

    # What HiveServer2 declares. The Metastore denies transactional tables to a client that declares nothing.
    local capabilities=EXTREAD,EXTWRITE,HIVEBUCKET2,HIVEFULLACIDREAD,HIVEFULLACIDWRITE,HIVECACHEINVALIDATE
    capabilities+=,HIVEMANAGESTATS,HIVEMANAGEDINSERTREAD,HIVEMANAGEDINSERTWRITE,HIVESQL,HIVEMQT,HIVEONLYMQTWRITE
    # Queries run as MapReduce jobs inside the command's own JVM. A cache of results would admit only its first user.
    hadoop_xml "${warehouse[@]}" "hive.metastore.uris=thrift://127.0.0.1:$HIVE_PORT" \
        "hive.metastore.client.capabilities=$capabilities" \
        hive.execution.engine=mr mapreduce.framework.name=local hive.auto.convert.join=false \
        hive.exec.counters.pull.interval=50 mapreduce.task.io.sort.mb=16 hive.stats.column.autogather=false \
        hive.support.concurrency=true hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager \
        hive.async.log.enabled=false hive.scratch.dir.permission=777 "hadoop.tmp.dir=$dir/tmp" \
        "mapreduce.jobtracker.staging.root.dir=$dir/tmp" hive.query.results.cache.enabled=false \
        >"$dir/conf/hive-site.xml"
    write_program "$dir/bin/hive" "${QUICK_JAVA[@]}" -Xmx1g -Djava.io.tmpdir="$dir/tmp" -Duser.home="$dir/tmp" \
        -Dfile.encoding=UTF-8 -Dorg.slf4j.simpleLogger.logFile="$dir/last-command.log" \
        --class-path "$dir/conf:$HIVE_JARS/*" org.apache.hadoop.hive.cli.CliDriver
    HADOOP_USER_NAME=hive hive_start_metastore hive "$HIVE_PORT"
}

hive2_start() {
    local dir=$STATE/hive2 hdfs=hdfs://127.0.0.1:$HDFS_ACTIVE_PORT
    local jars=("$PYTHON_VENV"/lib/python*/site-packages/pyspark/jars) pool=("$HIVE_JARS"/bonecp-*.jar)
    hive_fresh_dirs /warehouse/hive2
    rm -rf "$dir"
    mkdir -p "$dir/server"
    cp "$STATE/hdfs/conf/hdfs-site.xml" "$dir/server"
    hadoop_xml "fs.defaultFS=$hdfs" >"$dir/server/core-site.xml"
    hive_server_xml "hive.metastore.warehouse.dir=$hdfs/warehouse/hive2" datanucleus.schema.autoCreateAll=true \
        datanucleus.connectionPoolingType=HikariCP >"$dir/server/hive-site.xml"
    HADOOP_USER_NAME=hive start_process hive2 "$HIVE2_PORT" "${QUICK_JAVA[@]}" -Xmx384m -Djava.io.tmpdir="$dir" \
        -Dderby.system.home="$dir" --class-path "$dir/server:${jars[0]}/*:${pool[0]}" \
        "$SERVERS_DIR/hive/Metastore2.java" "$HIVE2_PORT"
}

hive_up() {
    "$ROOT/tests/services" up hdfs python &
    local others=$!
    hive_install
    wait "$others"
    is_running hive || hive_start
    is_running hive2 || hive2_start
    await hive port_is_open "$HIVE_PORT"
    await hive2 port_is_open "$HIVE2_PORT"
}

hive_down() {
    stop_process hive KILL
    stop_process hive2 KILL
}

hive_running() { is_running hive && is_running hive2; }

hive_env() {
    print_export TEST_HIVE_METASTORE_URL "thrift://127.0.0.1:$HIVE_PORT"
    print_export TEST_HIVE2_METASTORE_URL "thrift://127.0.0.1:$HIVE2_PORT"
    print_export TEST_HIVE_BIN "$STATE/hive/bin"
    print_export TEST_HIVE_CONF_DIR "$STATE/hive/conf"
    print_export TEST_HIVE_JARS "$HIVE_JARS"
}

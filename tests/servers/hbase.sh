# shellcheck shell=bash
# Standalone HBase on local files, with Thrift2 gateways, in one JVM. It is empty at every start.

HBASE_THRIFT_PORT=29090
HBASE_FRAMED_COMPACT_PORT=29091
HBASE_ZOOKEEPER_PORT=22181
HBASE_JARS=$CACHE/hbase-jars

hbase_install() { ensure_listed_jars "$HBASE_JARS" "$SERVERS_DIR/hbase/jars.txt"; }

# hbase_client_xml ZOOKEEPER_PORT SETTING...
hbase_client_xml() {
    hadoop_xml hbase.zookeeper.quorum=127.0.0.1 "hbase.zookeeper.property.clientPort=$1" "${@:2}"
}

# hbase_server_xml DIRECTORY ZOOKEEPER_PORT SETTING...
hbase_server_xml() {
    local dir=$1 port=$2
    shift 2
    local settings=(
        "hbase.tmp.dir=$dir/tmp" "hbase.rootdir=file://$dir/data" "hbase.fs.tmp.dir=$dir/staging"
        hbase.{master,regionserver}.ipc.address=127.0.0.1 hbase.regionserver.thrift.ipaddress=127.0.0.1
        hbase.{master,regionserver}.port=0 hbase.{master,regionserver,thrift}.info.port=-1
        # Local files cannot be synced as HDFS's can, and the default log writer needs Hadoop's unshaded jars.
        hbase.unsafe.stream.capability.enforce=false hbase.wal.provider=filesystem
        # There is one region server, so the master need not wait for more.
        hbase.master.wait.on.regionservers.{min,max}tostart=1 hbase.regionserver.msginterval=500
        # A busy machine must not look like a dead server.
        hbase.zookeeper.property.tickTime=30000 zookeeper.session.timeout=600000
        # By default each region takes 2 MB for each family at its first write.
        hbase.hregion.memstore.mslab.enabled=false
    )
    hbase_client_xml "$port" "${settings[@]}" "$@"
}

# hbase_start NAME PORT JAVA_OPTION... -- GATEWAY...: starts HBase, configured by $STATE/NAME/server.
hbase_start() {
    local name=$1 port=$2 dir=$STATE/$1 options=()
    shift 2
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    start_process "$name" "$port" "${QUICK_JAVA[@]}" -Xmx1g -Djava.io.tmpdir="$dir" -Dzookeeper.forceSync=no \
        "$(only_localhost "$dir")" "${options[@]}" \
        --class-path "$dir/server:$HBASE_JARS/*" "$SERVERS_DIR/hbase/Standalone.java" "$dir" "${@:2}"
}

# hbase_write_reader FILE CONFIGURATION_DIRECTORY JAVA_OPTION...
hbase_write_reader() {
    write_program "$1" "${QUICK_JAVA[@]}" -Xmx512m -Dorg.slf4j.simpleLogger.defaultLogLevel=error "${@:3}" \
        --class-path "$2:$HBASE_JARS/*" "$ROOT/tests/readers/HBaseCells.java"
}

hbase_up() {
    local dir=$STATE/hbase
    hbase_install
    if ! is_running hbase; then
        rm -rf "$dir"
        mkdir -p "$dir"/{server,conf}
        hbase_server_xml "$dir" "$HBASE_ZOOKEEPER_PORT" >"$dir/server/hbase-site.xml"
        hbase_client_xml "$HBASE_ZOOKEEPER_PORT" "hbase.regionserver.thrift.port=$HBASE_THRIFT_PORT" \
            hbase.thrift.server.name=127.0.0.1 "hbase.thrift.server.port=$HBASE_THRIFT_PORT" >"$dir/conf/hbase-site.xml"
        hbase_write_reader "$dir/cells" "$dir/conf"
        hbase_start hbase "$HBASE_THRIFT_PORT" -- "--port $HBASE_THRIFT_PORT" \
            "--port $HBASE_FRAMED_COMPACT_PORT --framed --compact"
    fi
    await hbase test -e "$dir/ready"
}

hbase_down() { stop_process hbase KILL; }

hbase_running() { is_running hbase; }

hbase_env() {
    print_export TEST_HBASE_THRIFT "127.0.0.1:$HBASE_THRIFT_PORT"
    print_export TEST_HBASE_THRIFT_FRAMED_COMPACT "127.0.0.1:$HBASE_FRAMED_COMPACT_PORT"
    print_export TEST_HBASE_CONF_DIR "$STATE/hbase/conf"
    print_export TEST_HBASE_READER "$STATE/hbase/cells"
}

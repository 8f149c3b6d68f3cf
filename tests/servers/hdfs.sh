# shellcheck shell=bash
# Hadoop's own NameNodes and DataNodes, in one JVM. The file system is empty at every start.

HDFS_STANDBY_PORT=28020
HDFS_ACTIVE_PORT=28021
HDFS_STANDBY_WEB_PORT=29870
HDFS_ACTIVE_WEB_PORT=29871
# Not the caller's name, so that permissions apply to the tests.
HDFS_SUPERUSER=hdfs
HDFS_JARS=$CACHE/hdfs-jars

# Turns NAME=VALUE arguments into a Hadoop configuration file.
hadoop_xml() {
    local setting
    echo '<?xml version="1.0"?>'
    echo '<configuration>'
    for setting; do
        echo "  <property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
    done
    echo '</configuration>'
}

# hdfs_client_xml HOST STANDBY_PORT STANDBY_WEB_PORT ACTIVE_PORT ACTIVE_WEB_PORT SETTING...
hdfs_client_xml() {
    # The standby is listed first, so that every client has to fail over.
    hadoop_xml dfs.nameservices=testns dfs.ha.namenodes.testns=nn1,nn2 \
        "dfs.namenode.rpc-address.testns.nn1=$1:$2" "dfs.namenode.rpc-address.testns.nn2=$1:$4" \
        "dfs.namenode.http-address.testns.nn1=$1:$3" "dfs.namenode.http-address.testns.nn2=$1:$5" \
        dfs.client.failover.proxy.provider.testns=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider \
        "${@:6}"
}

hdfs_write_client_configuration() {
    mkdir -p "$1"
    hadoop_xml fs.defaultFS=hdfs://testns >"$1/core-site.xml"
    hdfs_client_xml 127.0.0.1 "$HDFS_STANDBY_PORT" "$HDFS_STANDBY_WEB_PORT" \
        "$HDFS_ACTIVE_PORT" "$HDFS_ACTIVE_WEB_PORT" >"$1/hdfs-site.xml"
}

hdfs_install() { ensure_jars "$HDFS_JARS" "$SERVERS_DIR/hdfs/pom.xml"; }

hdfs_up() {
    local dir=$STATE/hdfs
    hdfs_install
    if ! is_running hdfs; then
        rm -rf "$dir"
        hdfs_write_client_configuration "$dir/conf"
        start_process hdfs "$HDFS_ACTIVE_PORT" env HADOOP_USER_NAME="$HDFS_SUPERUSER" \
            java -Xmx768m -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$dir" \
            -Dorg.slf4j.simpleLogger.defaultLogLevel=warn --add-opens java.base/java.lang=ALL-UNNAMED \
            --class-path "$HDFS_JARS/*" "$SERVERS_DIR/hdfs/Cluster.java" "$dir" \
            "$HDFS_STANDBY_PORT" "$HDFS_STANDBY_WEB_PORT" "$HDFS_ACTIVE_PORT" "$HDFS_ACTIVE_WEB_PORT"
    fi
    await hdfs test -e "$dir/ready"
}

hdfs_down() { stop_process hdfs; }

hdfs_running() { is_running hdfs; }

hdfs_env() {
    print_export TEST_HDFS_URL "hdfs://127.0.0.1:$HDFS_ACTIVE_PORT"
    print_export TEST_WEBHDFS_URL "http://127.0.0.1:$HDFS_ACTIVE_WEB_PORT"
    print_export TEST_HDFS_SUPERUSER "$HDFS_SUPERUSER"
    print_export TEST_HADOOP_CONF_DIR "$STATE/hdfs/conf"
}

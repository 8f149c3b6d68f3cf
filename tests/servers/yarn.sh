# shellcheck shell=bash
# Hadoop's own ResourceManager and NodeManager, in one JVM, over the test HDFS. It runs the virtualenv's Spark.

YARN_PORT=28032
YARN_SCHEDULER_PORT=28030
YARN_TRACKER_PORT=28031
YARN_ADMIN_PORT=28033
YARN_WEB_PORT=28088
YARN_DIR=$STATE/yarn
YARN_JARS=$CACHE/yarn-jars

YARN_CLIENT_SITE=("yarn.resourcemanager.address=127.0.0.1:$YARN_PORT"
    "yarn.resourcemanager.scheduler.address=127.0.0.1:$YARN_SCHEDULER_PORT"
    "yarn.resourcemanager.webapp.address=127.0.0.1:$YARN_WEB_PORT")

# One directory serves as HADOOP_CONF_DIR and as SPARK_CONF_DIR.
yarn_write_client_configuration() {
    local spark archives java_options="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true"
    spark=$(echo "$PYTHON_VENV"/lib/python*/site-packages/pyspark)
    archives=$(printf 'local:%s,' "$spark"/python/lib/*.zip)
    hdfs_write_client_configuration "$1"
    hadoop_xml "${YARN_CLIENT_SITE[@]}" >"$1/yarn-site.xml"
    # The node has Spark already, so an application need not upload it.
    printf 'PYSPARK_ARCHIVES_PATH=%q\nSPARK_LOCAL_IP=127.0.0.1\n' "${archives%,}" >"$1/spark-env.sh"
    cat >"$1/spark-defaults.conf" <<EOF
spark.yarn.jars local:$spark/jars/*
spark.pyspark.python $PYTHON_VENV/bin/python
spark.driver.extraJavaOptions $java_options
spark.executor.extraJavaOptions $java_options
spark.yarn.am.extraJavaOptions $java_options
spark.yarn.appMasterEnv.SPARK_LOCAL_IP 127.0.0.1
spark.executorEnv.SPARK_LOCAL_IP 127.0.0.1
spark.ui.enabled false
spark.yarn.report.interval 200ms
spark.yarn.maxAppAttempts 1
EOF
}

yarn_write_server_configuration() {
    hdfs_write_client_configuration "$1"
    # The servers keep their own state on the default file system, which must therefore be the local one.
    rm "$1/core-site.xml"
    hadoop_xml "${YARN_CLIENT_SITE[@]}" yarn.minicluster.{fixed.ports,use-rpc}=true \
        yarn.webapp.enable-rest-app-submissions=false \
        "yarn.resourcemanager.resource-tracker.address=127.0.0.1:$YARN_TRACKER_PORT" \
        "yarn.resourcemanager.admin.address=127.0.0.1:$YARN_ADMIN_PORT" \
        yarn.{resourcemanager,nodemanager}.{hostname,bind-host}=127.0.0.1 \
        yarn.minicluster.yarn.nodemanager.resource.memory-mb=16384 \
        yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=250 \
        yarn.nodemanager.{disk-health-checker.enable,container-monitor.enabled}=false \
        hadoop.security.group.mapping=org.apache.hadoop.security.NullGroupsMapping >"$1/yarn-site.xml"
    hadoop_xml yarn.scheduler.capacity.{root.queues=default,root.default.capacity=100,maximum-am-resource-percent=1} \
        >"$1/capacity-scheduler.xml"
}

yarn_start() {
    local java_home
    java_home=$(readlink -f "$(command -v java)")
    rm -rf "$YARN_DIR"
    yarn_write_client_configuration "$YARN_DIR/conf"
    yarn_write_server_configuration "$YARN_DIR/server"
    # Containers get JAVA_HOME from the NodeManager, and nothing else of the caller's.
    start_process yarn "$YARN_PORT" env -i "PATH=$PATH" "JAVA_HOME=${java_home%/bin/java}" \
        "${QUICK_JAVA[@]}" -Xmx512m "$(only_localhost "$YARN_DIR")" -D{java.io.tmpdir,test.build.data}="$YARN_DIR" \
        --class-path "$YARN_DIR/server:$HDFS_JARS/*:$YARN_JARS/*" "$SERVERS_DIR/yarn/Yarn.java" "$YARN_DIR/ready"
}

yarn_up() {
    "$ROOT/tests/services" up hdfs python
    ensure_listed_jars "$YARN_JARS" "$SERVERS_DIR/yarn/jars.txt"
    is_running yarn || yarn_start
    await yarn test -e "$YARN_DIR/ready"
}

yarn_down() { stop_process yarn KILL; }

yarn_running() { is_running yarn; }

yarn_env() { print_export TEST_YARN_CONF_DIR "$YARN_DIR/conf"; }

# shellcheck shell=bash
# A second HDFS, for the tests that stop its DataNodes and NameNodes. It is empty at every start.

# RPC and HTTP of one NameNode, then of the other.
FAULTS_PORTS=(28220 29270 28221 29271)

faults_up() {
    local dir=$STATE/faults
    (
        # The first HDFS may be installing the same jars.
        flock 7
        hdfs_install
    ) 7>"$STATE/hdfs.lock"
    if ! is_running faults; then
        rm -rf "$dir"
        # Private, since the socket in it stops servers.
        install -d -m 700 "$dir"
        start_process faults "${FAULTS_PORTS[0]}" env HADOOP_USER_NAME="$HDFS_SUPERUSER" \
            "${QUICK_JAVA[@]}" -Xmx512m -Djava.io.tmpdir="$dir" --class-path "$HDFS_JARS/*" \
            "$SERVERS_DIR/faults/FragileCluster.java" "$dir" "${FAULTS_PORTS[@]}"
    fi
    await faults test -S "$dir/control"
}

faults_down() { stop_process faults KILL; }

faults_running() { is_running faults; }

faults_env() {
    print_export TEST_FAULTS_CONTROL "$STATE/faults/control"
    print_export TEST_FAULTS_NAME_NODES "127.0.0.1:${FAULTS_PORTS[0]},127.0.0.1:${FAULTS_PORTS[2]}"
}

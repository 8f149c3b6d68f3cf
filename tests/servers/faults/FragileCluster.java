import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.client.BlockReportOptions;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.SafeModeAction;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;

/**
 * Runs two NameNodes and four DataNodes, and stops them when a test says so.
 *
 * <p>Arguments: a directory, then the RPC and HTTP ports of each NameNode.
 *
 * <p>The socket {@code control} in that directory serves one connection at a time, so tests take turns. Each line is an
 * order (see {@link #obey}), and is answered with "ok" and the active NameNode's HTTP address, or with the failure.
 */
public final class FragileCluster {
    private static final int DATA_NODES = 4;

    private final MiniDFSCluster cluster;
    private final List<MiniDFSCluster.DataNodeProperties> stopped = new ArrayList<>();
    private int active = 0;
    private boolean isStandbyDown = false;

    public static void main(String[] args) {
        try {
            new FragileCluster(args).serve(new File(args[0], "control"));
        } catch (Throwable failure) {
            // Hadoop's threads would keep a half-started cluster alive.
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private FragileCluster(String[] args) throws IOException {
        MiniDFSNNTopology topology = new MiniDFSNNTopology()
                .addNameservice(new MiniDFSNNTopology.NSConf("fragile")
                        .addNN(nameNode("nn1", args[1], args[2]))
                        .addNN(nameNode("nn2", args[3], args[4])));
        cluster = new MiniDFSCluster.Builder(settings(), new File(args[0], "data"))
                .nnTopology(topology)
                .numDataNodes(DATA_NODES)
                .storagesPerDatanode(1)
                .build();
        cluster.transitionToActive(active);
        cluster.waitActive(active);
        cluster.getFileSystem(active).setPermission(new Path("/"), new FsPermission((short) 0777));
    }

    private void serve(File socket) throws IOException {
        ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        server.bind(UnixDomainSocketAddress.of(socket.toPath()));
        while (true) {
            try (SocketChannel test = server.accept()) {
                BufferedReader orders = new BufferedReader(Channels.newReader(test, StandardCharsets.UTF_8));
                PrintWriter answers = new PrintWriter(Channels.newWriter(test, StandardCharsets.UTF_8), true);
                for (String order; (order = orders.readLine()) != null; ) {
                    answers.println(answer(order));
                }
            } catch (IOException testHasGone) {
                // The next one mends the cluster first.
            }
        }
    }

    private String answer(String order) {
        try {
            obey(order.split(" "));
            return "ok 127.0.0.1:" + cluster.getNameNode(active).getHttpAddress().getPort();
        } catch (Exception failure) {
            failure.printStackTrace();
            return failure.toString().replace('\n', ' ');
        }
    }

    private void obey(String[] order) throws Exception {
        switch (order[0]) {
            case "stop-data-node" ->
                stopped.add(cluster.stopDataNode(Integer.parseInt(order[1]) % cluster.getDataNodes().size()));
            case "fail-over" -> {
                cluster.transitionToStandby(active);
                promoteStandby();
            }
            case "stop-name-node" -> {
                cluster.shutdownNameNode(active);
                isStandbyDown = true;
                promoteStandby();
            }
            case "mend" -> mend();
            default -> throw new IllegalArgumentException(order[0]);
        }
    }

    private void promoteStandby() throws IOException {
        active = 1 - active;
        cluster.transitionToActive(active);
    }

    private void mend() throws Exception {
        if (isStandbyDown) {
            cluster.restartNameNode(1 - active, false);
            isStandbyDown = false;
        }
        while (!stopped.isEmpty()) {
            cluster.restartDataNode(stopped.remove(0), true);
        }
        for (int wait = 0; !isWhole(); wait++) {
            if (wait == 2400) {
                throw new IOException("the cluster has not recovered");
            }
            if (wait % 60 == 59) {
                hasten();
            }
            Thread.sleep(50);
        }
    }

    /** A NameNode may wait for a report that is not due for hours, or for blocks of files that were deleted meanwhile. */
    private void hasten() throws IOException {
        for (var node : cluster.getDataNodes()) {
            node.triggerBlockReport(new BlockReportOptions.Factory().setIncremental(false).build());
        }
        for (int index = 0; index < 2; index++) {
            cluster.getNameNodeRpc(index).setSafeMode(SafeModeAction.SAFEMODE_FORCE_EXIT, false);
        }
    }

    private boolean isWhole() {
        for (int index = 0; index < 2; index++) {
            var names = cluster.getNamesystem(index);
            var nodes = names.getBlockManager().getDatanodeManager().getDatanodes();
            long reported = nodes.stream().filter(node -> node.isAlive() && node.checkBlockReportReceived()).count();
            if (names.isInSafeMode() || reported < DATA_NODES) {
                return false;
            }
        }
        return cluster.getDataNodes().stream().allMatch(node -> node.isDatanodeFullyStarted());
    }

    private static MiniDFSNNTopology.NNConf nameNode(String id, String rpcPort, String httpPort) {
        return new MiniDFSNNTopology.NNConf(id)
                .setIpcPort(Integer.parseInt(rpcPort))
                .setHttpPort(Integer.parseInt(httpPort));
    }

    private static Configuration settings() {
        Configuration settings = new HdfsConfiguration();
        // A DataNode is dead after twice this interval, plus ten heartbeats counted in whole seconds.
        settings.setInt("dfs.namenode.heartbeat.recheck-interval", 1000);
        settings.set("dfs.heartbeat.interval", "400ms");
        // A NameNode that is started again is ready at once.
        settings.setInt("dfs.namenode.safemode.extension", 0);
        settings.setInt("dfs.namenode.safemode.threshold-pct", 0);
        settings.setInt("ipc.client.connect.retry.interval", 200);
        // It then sends readers of WebHDFS to the name service, which the DataNodes must be able to find.
        settings.set("dfs.client.failover.proxy.provider.fragile", ConfiguredFailoverProxyProvider.class.getName());
        settings.setLong("dfs.namenode.fs-limits.min-block-size", 64 * 1024);
        settings.setBoolean("dfs.namenode.redundancy.considerLoad", false);
        settings.set("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");
        settings.setInt("dfs.datanode.scan.period.hours", -1);
        settings.setInt("dfs.datanode.directoryscan.interval", -1);
        return settings;
    }
}

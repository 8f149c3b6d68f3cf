import java.io.File;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.thrift2.ThriftServer;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * Runs what standalone HBase does (ZooKeeper, a master and a region server) and Thrift2 gateways, until it is killed.
 *
 * <p>Arguments: a directory, then for each gateway the options of `hbase thrift2`, as one argument.
 */
public final class Standalone {
    private interface Task {
        void run() throws Exception;
    }

    public static void main(String[] args) {
        inThread(() -> start(args));
    }

    private static void start(String[] args) throws Exception {
        // Lets two gateways register the same metrics.
        DefaultMetricsSystem.setMiniClusterMode(true);
        Configuration settings = HBaseConfiguration.create();
        MiniZooKeeperCluster zooKeeper = new MiniZooKeeperCluster(settings);
        zooKeeper.addClientPort(settings.getInt(HConstants.ZOOKEEPER_CLIENT_PORT, 0));
        if (zooKeeper.startup(new File(args[0], "zookeeper")) < 0) {
            throw new IllegalStateException("ZooKeeper's port is taken");
        }
        LocalHBaseCluster cluster = new LocalHBaseCluster(settings, 1, 1);
        cluster.startup();
        while (!cluster.getMaster(0).isInitialized()) {
            if (cluster.getMaster(0).isStopped() || cluster.getRegionServer(0).isStopped()) {
                throw new IllegalStateException("HBase stopped while it was starting");
            }
            Thread.sleep(50);
        }
        for (int index = 1; index < args.length; index++) {
            String[] options = args[index].split(" ");
            ThriftServer gateway = new ThriftServer(HBaseConfiguration.create());
            inThread(() -> gateway.run(options));
            // It has its port by the time it has a server.
            while (gateway.getTserver() == null) {
                Thread.sleep(50);
            }
        }
        Files.createFile(new File(args[0], "ready").toPath());
    }

    private static void inThread(Task task) {
        new Thread(() -> {
                    try {
                        task.run();
                    } catch (Throwable failure) {
                        // HBase's threads would keep a half-started cluster alive.
                        failure.printStackTrace();
                        Runtime.getRuntime().halt(1);
                    }
                })
                .start();
    }
}

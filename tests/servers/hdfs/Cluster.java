import java.io.File;
import java.net.URI;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Runs a standby NameNode, an active one and three DataNodes until it is killed.
 *
 * <p>Arguments: a directory, then the RPC and HTTP ports of the standby, then those of the active.
 * Configuration files on the class path can turn Kerberos on.
 */
public final class Cluster {
    private static final int ACTIVE = 1;

    public static void main(String[] args) {
        try {
            start(args);
            Thread.currentThread().join();
        } catch (Throwable failure) {
            // Hadoop's threads would keep a half-started cluster alive.
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void start(String[] args) throws Exception {
        File directory = new File(args[0]);
        MiniDFSNNTopology topology = new MiniDFSNNTopology()
                .addNameservice(new MiniDFSNNTopology.NSConf("testns")
                        .addNN(nameNode("nn1", args[1], args[2]))
                        .addNN(nameNode("nn2", args[3], args[4])));
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings(), new File(directory, "data"))
                .nnTopology(topology)
                .numDataNodes(3)
                .storagesPerDatanode(1)
                .build();
        cluster.transitionToActive(ACTIVE);
        cluster.waitActive(ACTIVE);

        // Through WebHDFS, which would otherwise fail only at a test's first request.
        String url = UserGroupInformation.isSecurityEnabled()
                ? "hdfs://localhost:" + args[3]
                : "webhdfs://127.0.0.1:" + args[4];
        FileSystem files = FileSystem.get(URI.create(url), new Configuration());
        for (String name : new String[] {"/tmp", "/user", "/warehouse"}) {
            FileSystem.mkdirs(files, new Path(name), new FsPermission((short) 0777));
        }
        Files.createFile(new File(directory, "ready").toPath());
    }

    private static MiniDFSNNTopology.NNConf nameNode(String id, String rpcPort, String httpPort) {
        return new MiniDFSNNTopology.NNConf(id)
                .setIpcPort(Integer.parseInt(rpcPort))
                .setHttpPort(Integer.parseInt(httpPort));
    }

    private static Configuration settings() {
        Configuration settings = new HdfsConfiguration();
        settings.setBoolean("dfs.permissions.enabled", true);
        settings.setBoolean("dfs.namenode.acls.enabled", true);
        // Small blocks let a small file cross several.
        settings.setLong("dfs.namenode.fs-limits.min-block-size", 64 * 1024);
        // With three DataNodes, passing over a busy one leaves a block short of replicas.
        settings.setBoolean("dfs.namenode.redundancy.considerLoad", false);
        // The tests' users have no local account, and a look-up would start a shell for each.
        settings.set("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");
        // Background scans would disturb the benchmarks.
        settings.setInt("dfs.datanode.scan.period.hours", -1);
        settings.setInt("dfs.datanode.directoryscan.interval", -1);
        return settings;
    }
}

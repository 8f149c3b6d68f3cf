import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/**
 * Runs a ResourceManager and a NodeManager until it is killed. Containers are processes of their own.
 *
 * <p>The argument is a file to create once it is ready. The settings are in yarn-site.xml, on the class path.
 */
public final class Yarn {
    public static void main(String[] args) {
        try {
            MiniYARNCluster cluster = new MiniYARNCluster("nodes", 1, 1, 1);
            cluster.init(new YarnConfiguration());
            cluster.start();
            if (!cluster.waitForNodeManagersToConnect(120_000)) {
                throw new IllegalStateException("the NodeManager did not connect");
            }
            Files.createFile(Path.of(args[0]));
            Thread.currentThread().join();
        } catch (Throwable failure) {
            // Hadoop's threads would keep a half-started cluster alive.
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}

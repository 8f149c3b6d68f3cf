import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Runs Hive 2.3's Metastore from the parts that its own main method uses, which cannot bind to loopback alone.
 *
 * <p>Argument: the port.
 */
public final class Metastore2 {
    public static void main(String[] args) {
        try {
            HiveConf settings = new HiveConf(HiveMetaStore.HMSHandler.class);
            IHMSHandler handler = RetryingHMSHandler.getProxy(
                    settings, new HiveMetaStore.HMSHandler("new db based metaserver", settings, false), false);
            TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
            new TThreadPoolServer(new TThreadPoolServer.Args(socket)
                            .processor(new TUGIBasedProcessor<>(handler))
                            .transportFactory(new TUGIContainingTransport.Factory())
                            .protocolFactory(new TBinaryProtocol.Factory()))
                    .serve();
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}

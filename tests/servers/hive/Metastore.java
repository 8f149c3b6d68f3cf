import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;

/**
 * Creates the schema in Derby, which is in this process's memory, then runs Hive 4's Metastore.
 *
 * <p>Arguments: the schema's script, and the port.
 */
public final class Metastore {
    public static void main(String[] args) {
        try {
            createSchema(Path.of(args[0]));
            HiveMetaStore.main(new String[] {"-p", args[1]});
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void createSchema(Path script) throws Exception {
        String url = MetastoreConf.getVar(MetastoreConf.newMetastoreConf(), MetastoreConf.ConfVars.CONNECT_URL_KEY);
        try (Connection connection = DriverManager.getConnection(url);
                Statement statement = connection.createStatement()) {
            for (String sql : Files.readString(script).replaceAll("--.*", "").split(";")) {
                if (!sql.isBlank()) {
                    statement.execute(sql);
                }
            }
        }
    }
}

import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/**
 * Writes a file of delegation tokens, such as Oozie names in HADOOP_TOKEN_FILE_LOCATION: one for the HDFS name
 * service, one for the active NameNode's address, and one for the Metastore.
 *
 * <p>Arguments: the NameNode's URL, a principal, its keytab, the file, and optionally WRITABLE or PROTOBUF.
 */
public final class Tokens {
    public static void main(String[] args) throws Exception {
        Configuration settings = MetastoreConf.newMetastoreConf();
        UserGroupInformation.loginUserFromKeytab(args[1], args[2]);
        String user = UserGroupInformation.getLoginUser().getShortUserName();

        Credentials tokens = new Credentials();
        FileSystem.get(settings).addDelegationTokens(user, tokens);
        FileSystem.get(URI.create(args[0]), settings).addDelegationTokens(user, tokens);
        try (HiveMetaStoreClient metastore = new HiveMetaStoreClient(settings)) {
            Token<?> token = new Token<>();
            token.decodeFromUrlString(metastore.getDelegationToken(user, user));
            tokens.addToken(new Text("HCat Token"), token);
        }
        tokens.writeTokenStorageFile(
                new Path(java.nio.file.Path.of(args[3]).toUri()),
                settings,
                Credentials.SerializedFormat.valueOf(args.length > 4 ? args[4] : "WRITABLE"));
    }
}

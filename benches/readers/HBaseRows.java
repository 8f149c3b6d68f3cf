import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Reads or drops a table with HBase's own client. Unlike the tests' reader, it does not hold the cells in memory.
 *
 * <pre>
 * csv TABLE FILE FAMILY QUALIFIER...   a line for each row: its key, split at "_", and then those cells
 * drop TABLE                           if it is there
 * </pre>
 */
public final class HBaseRows {
    public static void main(String[] args) throws IOException {
        TableName name = TableName.valueOf(args[1]);
        try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
                Admin admin = connection.getAdmin();
                Table table = connection.getTable(name)) {
            if (args[0].equals("csv")) {
                List<byte[]> qualifiers = Arrays.stream(args).skip(4).map(Bytes::toBytes).toList();
                writeCsv(table, Path.of(args[2]), Bytes.toBytes(args[3]), qualifiers);
            } else if (admin.tableExists(name)) {
                admin.disableTable(name);
                admin.deleteTable(name);
            }
        }
    }

    private static void writeCsv(Table table, Path file, byte[] family, List<byte[]> qualifiers) throws IOException {
        try (Writer lines = Files.newBufferedWriter(file);
                ResultScanner rows = table.getScanner(new Scan())) {
            for (Result row : rows) {
                lines.write(new String(row.getRow(), UTF_8).replace('_', ','));
                for (byte[] qualifier : qualifiers) {
                    byte[] value = row.getValue(family, qualifier);
                    lines.write(value == null ? "," : ",\"" + new String(value, UTF_8).replace("\"", "\"\"") + '"');
                }
                lines.write('\n');
            }
        }
    }
}

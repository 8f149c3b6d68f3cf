import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.gson.JsonArray;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;
import org.apache.hbase.thirdparty.com.google.gson.JsonObject;
import org.apache.hbase.thirdparty.com.google.gson.JsonParser;
import org.apache.hbase.thirdparty.com.google.gson.JsonPrimitive;

/**
 * Reads and writes cells with HBase's own client, not through the gateway.
 *
 * <p>Given a table, it prints the cells as JSON lines. Given nothing, it answers requests as protocol.py does:
 *
 * <pre>
 * ["create", TABLE, [FAMILY...], [SPLIT_KEY...], VERSIONS]
 * ["put", TABLE, [[ROW, FAMILY, QUALIFIER, VALUE, optional TIMESTAMP]...]]
 * ["cells", TABLE]    every version, the newest first: [{row, family, qualifier, value, timestamp}...]
 * ["families", TABLE] null if there is no such table
 * ["drop", TABLE]
 * </pre>
 *
 * <p>Bytes are a string if they are UTF-8, and otherwise {"hex": "00ff"}.
 */
public final class HBaseCells {
    public static void main(String[] args) throws IOException {
        PrintStream replies = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);
        try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
            if (args.length > 0) {
                cells(connection.getTable(TableName.valueOf(args[0]))).forEach(replies::println);
                return;
            }
            new BufferedReader(new InputStreamReader(System.in, UTF_8))
                    .lines()
                    .forEach(line -> replies.println(reply(connection, line)));
        }
    }

    private static JsonObject reply(Connection connection, String line) {
        JsonObject reply = new JsonObject();
        try {
            reply.add("value", answer(connection, JsonParser.parseString(line).getAsJsonArray()));
        } catch (Exception failure) {
            StringWriter trace = new StringWriter();
            failure.printStackTrace(new PrintWriter(trace));
            reply.addProperty("error", trace.toString());
        }
        return reply;
    }

    private static JsonElement answer(Connection connection, JsonArray request) throws IOException {
        TableName name = TableName.valueOf(request.get(1).getAsString());
        try (Admin admin = connection.getAdmin();
                Table table = connection.getTable(name)) {
            switch (request.get(0).getAsString()) {
                case "cells" -> {
                    return cells(table);
                }
                case "families" -> {
                    return admin.tableExists(name) ? families(table) : null;
                }
                case "create" -> create(admin, name, request);
                case "put" -> put(table, request.get(2).getAsJsonArray());
                case "drop" -> {
                    admin.disableTable(name);
                    admin.deleteTable(name);
                }
                default -> throw new IllegalArgumentException("no request is named " + request.get(0));
            }
            return null;
        }
    }

    private static void create(Admin admin, TableName name, JsonArray request) throws IOException {
        TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
        for (JsonElement family : request.get(2).getAsJsonArray()) {
            table.setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(bytes(family))
                    .setMaxVersions(request.get(4).getAsInt())
                    .build());
        }
        List<byte[]> splits = new ArrayList<>();
        request.get(3).getAsJsonArray().forEach(key -> splits.add(bytes(key)));
        admin.createTable(table.build(), splits.isEmpty() ? null : splits.toArray(byte[][]::new));
    }

    private static void put(Table table, JsonArray cells) throws IOException {
        List<Put> puts = new ArrayList<>();
        for (JsonElement element : cells) {
            JsonArray cell = element.getAsJsonArray();
            Put put = new Put(bytes(cell.get(0)));
            if (cell.size() > 4) {
                put.setTimestamp(cell.get(4).getAsLong());
            }
            puts.add(put.addColumn(bytes(cell.get(1)), bytes(cell.get(2)), bytes(cell.get(3))));
        }
        table.put(puts);
    }

    private static JsonArray families(Table table) throws IOException {
        JsonArray families = new JsonArray();
        table.getDescriptor().getColumnFamilyNames().forEach(family -> families.add(json(family)));
        return families;
    }

    private static JsonArray cells(Table table) throws IOException {
        JsonArray cells = new JsonArray();
        try (ResultScanner rows = table.getScanner(new Scan().readAllVersions())) {
            for (Result row : rows) {
                for (Cell cell : row.rawCells()) {
                    JsonObject fields = new JsonObject();
                    fields.add("row", json(CellUtil.cloneRow(cell)));
                    fields.add("family", json(CellUtil.cloneFamily(cell)));
                    fields.add("qualifier", json(CellUtil.cloneQualifier(cell)));
                    fields.add("value", json(CellUtil.cloneValue(cell)));
                    fields.addProperty("timestamp", cell.getTimestamp());
                    cells.add(fields);
                }
            }
        }
        return cells;
    }

    private static byte[] bytes(JsonElement json) {
        return json.isJsonObject()
                ? Bytes.fromHex(json.getAsJsonObject().get("hex").getAsString())
                : json.getAsString().getBytes(UTF_8);
    }

    private static JsonElement json(byte[] bytes) {
        String text = new String(bytes, UTF_8);
        if (Bytes.equals(text.getBytes(UTF_8), bytes)) {
            return new JsonPrimitive(text);
        }
        JsonObject hex = new JsonObject();
        hex.addProperty("hex", Bytes.toHex(bytes));
        return hex;
    }
}

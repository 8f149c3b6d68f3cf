import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import javax.tools.ToolProvider;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Reader;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.SequenceFileRecordReader;
import org.apache.hadoop.shaded.com.google.gson.Gson;

/**
 * Hadoop's own reader and writer of SequenceFiles, with a class from `codegen`. It answers as protocol.py does, and
 * every request starts with the function, the class's jar or source file, the class's name, and a time zone.
 */
public final class SequenceFiles {
    private static final Gson JSON = new Gson();
    private static final Map<String, ClassLoader> LOADERS = new HashMap<>();

    private final Configuration conf = new Configuration();
    private final Class<? extends Writable> type;

    public static void main(String[] args) {
        PrintStream replies = new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> replies.println(JSON.toJson(reply(List.of(JSON.fromJson(line, String[].class))))));
    }

    private static Map<String, Object> reply(List<String> request) {
        try {
            TimeZone.setDefault(TimeZone.getTimeZone(request.get(3)));
            SequenceFiles files = new SequenceFiles(request.get(1), request.get(2));
            List<String> rest = request.subList(4, request.size());
            return Map.of("value", switch (request.get(0)) {
                case "read" -> files.read(new Path(rest.get(0)));
                case "read_in_splits" -> files.readInSplits(rest.get(0), Integer.parseInt(rest.get(1)));
                case "write" -> files.write(rest.get(0), rest.get(1), rest.get(2), rest.subList(3, rest.size()));
                case "reprint" -> files.reprint(rest);
                case "fields" -> files.fields(rest.get(0));
                default -> throw new IllegalArgumentException(request.get(0));
            });
        } catch (Exception | LinkageError error) {
            StringWriter trace = new StringWriter();
            error.printStackTrace(new PrintWriter(trace));
            return Map.of("error", trace.toString());
        }
    }

    private SequenceFiles(String code, String name) throws Exception {
        if (!LOADERS.containsKey(code)) {
            File classes = code.endsWith(".jar") ? new File(code) : compile(code);
            LOADERS.put(code, new URLClassLoader(new URL[] {classes.toURI().toURL()}));
        }
        conf.setClassLoader(LOADERS.get(code));
        // No checksum files, and many blocks from few rows.
        conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
        conf.setInt("io.seqfile.compress.blocksize", 20_000);
        type = conf.getClassByName(name).asSubclass(Writable.class);
    }

    /** Compiling here spares each class a JVM of its own. */
    private static File compile(String source) throws IOException {
        File classes = new File(source + ".classes");
        DataOutputBuffer messages = new DataOutputBuffer();
        String[] arguments = {"--release", "8", "-proc:none", "-encoding", "UTF-8", "-d", classes.getPath(), source};
        if (ToolProvider.getSystemJavaCompiler().run(null, messages, messages, arguments) != 0) {
            throw new IOException(new String(messages.getData(), 0, messages.getLength(), UTF_8));
        }
        return classes;
    }

    /** The header, and each record as its key, its text and its bytes. The class must write those bytes too. */
    private Object read(Path file) throws Exception {
        List<Long> keys = new ArrayList<>();
        List<String> records = new ArrayList<>(), bytes = new ArrayList<>();
        try (Reader reader = new Reader(conf, Reader.file(file)); Reader raw = new Reader(conf, Reader.file(file))) {
            LongWritable key = new LongWritable();
            Writable value = type.getConstructor().newInstance();
            SequenceFile.ValueBytes rawValue = raw.createValueBytes();
            while (reader.next(key, value)) {
                DataOutputBuffer stored = new DataOutputBuffer();
                raw.nextRaw(new DataOutputBuffer(), rawValue);
                rawValue.writeUncompressedBytes(stored);
                String hex = HexFormat.of().formatHex(stored.getData(), 0, stored.getLength());
                String written = HexFormat.of().formatHex(bytesOf(value));
                check(hex.equals(written), "the file has " + hex + ", and the class writes " + written);
                keys.add(key.get());
                records.add((String) type.getMethod("toString", boolean.class).invoke(value, false));
                bytes.add(hex);
            }
            String codec = reader.isCompressed() ? " " + reader.getCompressionCodec().getClass().getSimpleName() : "";
            return Map.of("compression", reader.getCompressionType() + codec,
                    "keys", keys, "records", records, "bytes", bytes);
        }
    }

    /** The keys that each task of a MapReduce job would get. All but the first start at a sync mark. */
    private Object readInSplits(String file, int count) throws IOException {
        long size = new File(file).length() / count + 1;
        List<List<Long>> splits = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            FileSplit split = new FileSplit(new Path(file), index * size, size, new String[0]);
            List<Long> keys = new ArrayList<>();
            try (var reader = new SequenceFileRecordReader<LongWritable, Writable>(conf, split)) {
                LongWritable key = reader.createKey();
                Writable value = reader.createValue();
                while (reader.next(key, value)) keys.add(key.get());
            }
            splits.add(keys);
        }
        return splits;
    }

    private Object write(String file, String by, String codec, List<String> records) throws Exception {
        Writer.Option compression = Writer.compression(
                CompressionType.valueOf(by), new CompressionCodecFactory(conf).getCodecByName(codec));
        try (Writer writer = SequenceFile.createWriter(conf, Writer.file(new Path(file)),
                Writer.keyClass(LongWritable.class), Writer.valueClass(type), compression)) {
            long row = 0;
            for (String record : records) writer.append(new LongWritable(row++), parse(record));
        }
        return records.size();
    }

    /** Parses and prints each record, or says why it is refused. Its binary form must give an equal object. */
    private Object reprint(List<String> records) throws Exception {
        List<String> printed = new ArrayList<>();
        for (String record : records) {
            try {
                Writable value = parse(record), copy = type.getConstructor().newInstance();
                byte[] bytes = bytesOf(value);
                DataInputBuffer input = new DataInputBuffer();
                input.reset(bytes, bytes.length);
                copy.readFields(input);
                check(copy.equals(value) && copy.hashCode() == value.hashCode(), "its copy differs: " + record);
                printed.add(value.toString());
            } catch (InvocationTargetException refusal) {
                printed.add(refusal.getCause().toString());
            }
        }
        return printed;
    }

    /** Each field as `NAME TYPE VALUE`, by its getter. The setters must make an equal object. */
    private Object fields(String record) throws Exception {
        Writable value = parse(record), copy = type.getConstructor().newInstance();
        check(!copy.equals(value), "it equals a row of NULLs");
        List<String> fields = new ArrayList<>();
        for (var field : ((Map<?, ?>) type.getMethod("getFieldMap").invoke(value)).entrySet()) {
            Method getter = type.getMethod("get_" + field.getKey());
            check(getter.invoke(value) == field.getValue(), getter + " differs from the map");
            type.getMethod("set_" + field.getKey(), getter.getReturnType()).invoke(copy, field.getValue());
            fields.add(field.getKey() + " " + getter.getReturnType().getSimpleName() + " " + field.getValue());
        }
        check(copy.equals(value), "the setters made " + copy);
        return fields;
    }

    private Writable parse(String record) throws ReflectiveOperationException {
        Writable value = type.getConstructor().newInstance();
        type.getMethod("parse", CharSequence.class).invoke(value, record);
        return value;
    }

    private static byte[] bytesOf(Writable value) throws IOException {
        DataOutputBuffer out = new DataOutputBuffer();
        value.write(out);
        return Arrays.copyOf(out.getData(), out.getLength());
    }

    private static void check(boolean holds, String otherwise) {
        if (!holds) throw new IllegalStateException(otherwise);
    }
}

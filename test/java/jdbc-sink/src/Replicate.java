import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.connector.jdbc.JdbcSinkConnectorTask;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;

/**
 * Gives a Debezium source's records to Debezium's JDBC sink, one at a time, and prints each as a line of JSON with the
 * sink's error, if any. Its arguments come in threes: the source's properties, the sink's, and the number of records.
 */
public class Replicate {
    public static void main(String[] args) {
        try {
            for (int i = 0; i < args.length; i += 3) {
                replicate(load(args[i]), load(args[i + 1]), Integer.parseInt(args[i + 2]));
            }
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0); // the sources' threads would run on
    }

    static void replicate(Properties source, Properties sink, int count) throws Exception {
        BlockingQueue<ChangeEvent<String, String>> events = new LinkedBlockingQueue<>();
        new Thread(DebeziumEngine.create(Json.class).using(source).notifying(events::add).using((ok, message, e) -> {
            if (!ok) {
                new Exception(message, e).printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        }).build()).start();

        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of(), false);
        JdbcSinkConnectorTask task = start(sink);
        for (int offset = 0; offset < count; offset++) {
            ChangeEvent<String, String> event = Objects.requireNonNull(events.poll(1, TimeUnit.MINUTES), "the source sends no more");
            String topic = event.destination();
            SchemaAndValue key = converter.toConnectData(topic, event.key().getBytes(StandardCharsets.UTF_8));
            SchemaAndValue value = converter.toConnectData(topic, event.value().getBytes(StandardCharsets.UTF_8));
            String error = "";
            try {
                task.put(List.of(new SinkRecord(topic, 0, key.schema(), key.value(), value.schema(), value.value(), offset)));
                task.put(List.of()); // a failure shows only at the next call
            } catch (RuntimeException e) {
                for (Throwable cause = e; cause != null; cause = cause.getCause()) {
                    error = cause.toString();
                }
                task.stop();
                task = start(sink);
            }
            System.out.writeBytes(new ObjectMapper().writeValueAsBytes(Map.of("topic", topic, "key", event.key(), "value", event.value(), "error", error)));
            System.out.println();
        }
        task.stop();
    }

    static JdbcSinkConnectorTask start(Properties sink) {
        Map<String, String> config = new HashMap<>();
        sink.forEach((key, value) -> config.put((String) key, (String) value));
        JdbcSinkConnectorTask task = new JdbcSinkConnectorTask();
        task.initialize((SinkTaskContext) Proxy.newProxyInstance(
                Replicate.class.getClassLoader(), new Class<?>[] {SinkTaskContext.class}, (proxy, method, arguments) -> null));
        task.start(config);
        return task;
    }

    static Properties load(String path) throws IOException {
        Properties properties = new Properties();
        try (FileReader reader = new FileReader(path, StandardCharsets.UTF_8)) {
            properties.load(reader);
        }
        return properties;
    }
}

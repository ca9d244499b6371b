import java.io.FileInputStream;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.serialization.*;

/** Produces and consumes with each client config that it is given, and prints what it saw. */
public class Clients {
    public static void main(String[] files) throws Exception {
        ExecutorService pool = Executors.newCachedThreadPool();
        List<Future<String>> results = new ArrayList<>();
        for (String file : files) results.add(pool.submit(() -> roundTrip(file)));
        try {
            for (Future<String> result : results) System.out.println(result.get());
        } catch (ExecutionException e) {
            e.printStackTrace();
            System.exit(1);
        }
        pool.shutdown();
    }

    static String roundTrip(String file) throws Exception {
        Properties config = new Properties();
        try (var in = new FileInputStream(file)) {
            config.load(in);
        }
        String topic = config.getProperty("group.id");
        TopicPartition partition = new TopicPartition(topic, 0);

        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            boolean transactional = config.containsKey("transactional.id");
            if (transactional) {
                producer.initTransactions();
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(topic, "aborted")).get();
                producer.abortTransaction();
                producer.beginTransaction();
            }
            producer.send(new ProducerRecord<>(topic, "one"));
            producer.send(new ProducerRecord<>(topic, "two")).get();
            if (transactional) producer.commitTransaction();
        }

        List<String> values = new ArrayList<>();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            if (consumer.committed(Set.of(partition)).get(partition) != null) throw new AssertionError("a new group has an offset");
            consumer.subscribe(List.of(topic));
            while (values.size() < 2) consumer.poll(Duration.ofMillis(100)).forEach(record -> values.add(record.value()));
            consumer.commitSync();
        }

        try (var admin = Admin.create(config)) {
            Node leader = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().get(0).leader();
            long committed = admin.listConsumerGroupOffsets(topic).partitionsToOffsetAndMetadata().get().get(partition).offset();
            return topic + " " + values + " " + leader.host() + " " + leader.port() + " committed=" + (committed >= 2);
        }
    }
}

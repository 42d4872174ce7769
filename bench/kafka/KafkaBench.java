import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.*;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.formats.json.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Flink's side of the part "kafka", and what feeds and checks both sides. Each command prints one JSON line. */
public class KafkaBench {
  static final ObjectMapper JSON = new ObjectMapper();
  static String brokers;

  public static void main(String[] args) {
    try {
      brokers = args[1];
      System.out.println(JSON.writeValueAsString(switch (args[0]) {
        case "fill" -> fill(args[2], Integer.parseInt(args[3]));
        case "checksum" -> checksum(args[2]);
        case "latency" -> latency(args[2], args[3]);
        case "keyed" -> keyed(args[2], args[3], args[4], Path.of(args[5]));
        default -> throw new IllegalArgumentException(args[0]);
      }));
      System.exit(0);
    } catch (Throwable t) {
      t.printStackTrace();
      System.exit(1);
    }
  }

  static KafkaProducer<String, String> producer(int lingerMs) {
    var settings = Map.<String, Object>of("bootstrap.servers", brokers, "linger.ms", lingerMs, "batch.size", 1 << 17);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  static KafkaConsumer<String, String> consumer(String topic) {
    var settings = Map.<String, Object>of("bootstrap.servers", brokers, "isolation.level", "read_committed",
        "auto.offset.reset", "earliest");
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
    return consumer;
  }

  /** FlinkBench's events. A user's are all in one partition, so that every run sees them in the same order. */
  static Object fill(String topic, int count) {
    try (var producer = producer(50)) {
      for (int i = 0; i < count; i++) {
        int h = FlinkBench.fmix32(i);
        String user = "u" + (h & 0xffffffffL) % FlinkBench.KEY_COUNT;
        producer.send(new ProducerRecord<>(topic, user, "{\"user\":\"" + user + "\",\"item\":" + (h >>> 7) % 500
            + ",\"amount\":" + (h >>> 11) % 1000 + ",\"ts\":" + i / 100 + "}"));
      }
    }
    return Map.of();
  }

  /** Of the committed keys and values, whatever the order of records and of fields. */
  static Object checksum(String topic) throws Exception {
    try (var consumer = consumer(topic)) {
      var ends = consumer.endOffsets(consumer.assignment());
      int count = 0, sum = 0;
      while (ends.keySet().stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          count++;
          sum += FlinkBench.fmix32((record.key() + JSON.readValue(record.value(), TreeMap.class)).hashCode());
        }
      }
      return Map.of("checksum", count + ":" + Integer.toHexString(sum));
    }
  }

  /** Sends a record each millisecond, stamped with when it was due, and times 10,000 after a warm-up. */
  static Object latency(String from, String to) throws Exception {
    final long warmUp = 5_000_000_000L;
    var producer = producer(0);
    var sender = new Thread(() -> {
      for (long due = System.nanoTime(), i = 0; ; due += 1_000_000, i++) {
        LockSupport.parkNanos(due - System.nanoTime());
        producer.send(new ProducerRecord<>(from, "u" + i % 1000, "{\"user\":\"u" + i % 1000 + "\",\"due\":\"" + due + "\"}"));
      }
    });
    sender.setDaemon(true);
    sender.start();
    var consumer = consumer(to);
    var delays = new ArrayList<Double>();
    for (Long first = null; delays.size() < 10_000; ) {
      var records = consumer.poll(Duration.ofMillis(100));
      long now = System.nanoTime();
      for (var record : records) {
        long due = JSON.readTree(record.value()).get("due").asLong();
        if (first == null) first = now;
        if (due - first > warmUp) delays.add((now - due) / 1e6);
      }
    }
    Collections.sort(delays);
    return Map.of("p50", delays.get(delays.size() / 2), "p99", delays.get(delays.size() * 99 / 100));
  }

  /** Starts the clock at the first record, so that Flink's start does not count. */
  static class Events extends JsonDeserializationSchema<FlinkBench.Event> {
    transient boolean started;
    Events() { super(FlinkBench.Event.class); }
    public FlinkBench.Event deserialize(byte[] message) throws java.io.IOException {
      if (!started) FlinkBench.firstRecord.compareAndSet(0, System.nanoTime());
      started = true;
      return super.deserialize(message);
    }
  }

  static Object keyed(String from, String to, String interval, Path scratch) throws Exception {
    Configuration conf = FlinkBench.localSettings();
    conf.setString("execution.checkpointing.dir", scratch.toUri().toString());
    conf.setString("execution.checkpointing.interval", interval);
    var env = StreamExecutionEnvironment.createLocalEnvironment(2, conf);
    var source = KafkaSource.<FlinkBench.Event>builder().setBootstrapServers(brokers).setTopics(from).setGroupId(to)
        .setProperty("isolation.level", "read_committed")
        .setStartingOffsets(OffsetsInitializer.earliest()).setBounded(OffsetsInitializer.latest())
        .setValueOnlyDeserializer(new Events()).build();
    var sink = KafkaSink.<FlinkBench.Out>builder().setBootstrapServers(brokers)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(to)
        .setProperty("transaction.timeout.ms", "600000")
        .setRecordSerializer(KafkaRecordSerializationSchema.<FlinkBench.Out>builder().setTopic(to)
            .setKeySerializationSchema((FlinkBench.Out out) -> out.user.getBytes())
            .setValueSerializationSchema(new JsonSerializationSchema<FlinkBench.Out>()).build())
        .build();
    env.fromSource(source, WatermarkStrategy.noWatermarks(), "events")
        .keyBy(new FlinkBench.ByUser()).process(new FlinkBench.Keyed()).sinkTo(sink);
    env.executeAsync().getJobExecutionResult().get();
    return Map.of("seconds", (System.nanoTime() - FlinkBench.firstRecord.get()) / 1e9);
  }
}

import java.io.IOException;
import java.io.Serializable;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.*;
import org.apache.flink.api.connector.source.*;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedBroadcastProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The Flink side of the benchmark. Run it with flink.sh. */
public class FlinkBench {
  static final int TIMEOUT_MS = 3000, WINDOW_MS = 10_000, RULES = 100;
  static final int KEY_COUNT = Integer.parseInt(env("KEY_COUNT", "100000"));
  static final int BIG_KEY_COUNT = Integer.parseInt(env("BIG_KEY_COUNT", "5000000"));
  static final int NOTE_BYTES = Integer.parseInt(env("NOTE_BYTES", "0"));
  static final String KEY_PREFIX = env("KEY_PREFIX", "u");

  // The MiniCluster shares this JVM, so the tasks report through statics (never per record).
  static final AtomicLong firstRecord = new AtomicLong(), firstCpu = new AtomicLong(), firstGc = new AtomicLong();
  static final AtomicLong lastRecord = new AtomicLong(), lastCpu = new AtomicLong(), lastGc = new AtomicLong();
  static final AtomicLong outputs = new AtomicLong(), deployed = new AtomicLong(), opened = new AtomicLong();
  static final AtomicInteger sum = new AtomicInteger(), checkpoints = new AtomicInteger();
  static final AtomicInteger rulesMissing = new AtomicInteger(), sourcesBusy = new AtomicInteger();
  static final CompletableFuture<Void> mayStart = new CompletableFuture<>();
  static final CompletableFuture<Void> allEmitted = new CompletableFuture<>();
  static final CompletableFuture<Void> mayEnd = new CompletableFuture<>();

  public static class Event { public String user; public int item; public int amount; public long ts; }
  public static class Priced { public String user; public int item; public int price; public long ts; }
  public static class Stats { public int count; public long total; public int max; }
  public static class Session { public int count; public long last; }
  public static class Rule { public int id; public int threshold; public int every; }
  public static class Out {
    public String user; public long a; public long b; public long c;
    Out set(String user, long a, long b, long c) { this.user = user; this.a = a; this.b = b; this.c = c; return this; }
  }

  static int fmix32(int h) {
    h ^= h >>> 16; h *= 0x85ebca6b; h ^= h >>> 13; h *= 0xc2b2ae35;
    return h ^ (h >>> 16);
  }

  // ---- source and sink ----

  /** What a source emits. Event i is made from its hash h, and from the number of its key. */
  public interface Records<T> extends Serializable {
    T create();
    int key(int h);
    void fill(T record, int key, int h, int i);
  }

  public static class Users implements Records<Event> {
    public Event create() { return new Event(); }
    public int key(int h) { return (int) ((h & 0xffffffffL) % KEY_COUNT); }
    String name(int key) { return KEY_PREFIX + key; }
    public void fill(Event e, int key, int h, int i) { e.user = name(key); e.item = item(h); e.amount = amount(h); e.ts = ts(i); }
  }

  public static class ManyUsers extends Users {
    public int key(int h) { return (int) ((h & 0xffffffffL) % BIG_KEY_COUNT); }
  }

  static int item(int h) { return (h >>> 7) % 500; }
  static int amount(int h) { return (h >>> 11) % 1000; }
  static int ts(int i) { return i / 100; }

  /** Stateless generator of events from..to-1. With byKey, one subtask emits all of a user's events, in order. */
  public static class Generator<T> implements Source<T, SourceSplit, Integer> {
    final Records<T> records; final int from, to; final boolean byKey;
    Generator(Records<T> records, int from, int to, boolean byKey) {
      this.records = records; this.from = from; this.to = to; this.byKey = byKey;
    }

    DataStream<T> addTo(StreamExecutionEnvironment env) {
      @SuppressWarnings("unchecked") Class<T> type = (Class<T>) records.create().getClass();
      return env.fromSource(this, WatermarkStrategy.forMonotonousTimestamps(), "events", Types.POJO(type)).uid("events");
    }

    public SourceReader<T, SourceSplit> createReader(SourceReaderContext context) {
      deployed.compareAndSet(0, System.nanoTime());
      final int subtask = context.getIndexOfSubtask(), p = context.currentParallelism();
      final boolean share = byKey && p > 1;
      final int step = byKey ? 1 : p;
      return new SourceReader<>() {
        final T event = records.create();
        final int[] batch = new int[256];
        int next = byKey ? from : from + subtask;
        boolean started, done;

        public InputStatus pollNext(ReaderOutput<T> out) {
          if (!started) {
            if (!mayStart.isDone()) return InputStatus.NOTHING_AVAILABLE;
            started = true;
            if (firstRecord.get() == 0) {
              long cpu = cpuNanos(), gc = gcMillis();
              if (firstRecord.compareAndSet(0, System.nanoTime())) { firstCpu.set(cpu); firstGc.set(gc); }
            }
          }
          if (next >= to) {
            if (!done) { done = true; if (sourcesBusy.decrementAndGet() == 0) allEmitted.complete(null); }
            return mayEnd.isDone() ? InputStatus.END_OF_INPUT : InputStatus.NOTHING_AVAILABLE;
          }
          int n = 0, i = next;
          for (int j = 0; j < 255 && i < to; j++, i += step) { // branch-free pick of this subtask's events
            batch[n] = i;
            n += share ? (((records.key(fmix32(i)) % p) ^ subtask) - 1) >>> 31 : 1;
          }
          next = i;
          for (int j = 0; j < n; j++) {
            int h = fmix32(batch[j]);
            records.fill(event, records.key(h), h, batch[j]);
            out.collect(event, ts(batch[j]));
          }
          return InputStatus.MORE_AVAILABLE;
        }
        public CompletableFuture<Void> isAvailable() { return done ? mayEnd : mayStart; }
        public void notifyCheckpointComplete(long id) { if (subtask == 0 && !done) checkpoints.incrementAndGet(); }
        public List<SourceSplit> snapshotState(long id) { return List.of(); }
        public void start() {}
        public void addSplits(List<SourceSplit> splits) {}
        public void notifyNoMoreSplits() {}
        public void close() {}
      };
    }

    public Boundedness getBoundedness() { return Boundedness.BOUNDED; }
    public SplitEnumerator<SourceSplit, Integer> createEnumerator(SplitEnumeratorContext<SourceSplit> c) {
      return new SplitEnumerator<>() {
        public void start() {}
        public void handleSplitRequest(int subtask, String host) {}
        public void addSplitsBack(List<SourceSplit> splits, int subtask) {}
        public void addReader(int subtask) {}
        public Integer snapshotState(long id) { return 0; }
        public void close() {}
      };
    }
    public SplitEnumerator<SourceSplit, Integer> restoreEnumerator(SplitEnumeratorContext<SourceSplit> c, Integer s) {
      return createEnumerator(c);
    }
    public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() { return nothing(null); }
    public SimpleVersionedSerializer<Integer> getEnumeratorCheckpointSerializer() { return nothing(0); }
    static <T> SimpleVersionedSerializer<T> nothing(T value) {
      return new SimpleVersionedSerializer<>() {
        public int getVersion() { return 1; }
        public byte[] serialize(T t) { return new byte[0]; }
        public T deserialize(int version, byte[] bytes) { return value; }
      };
    }
  }

  public static class ChecksumSink implements Sink<Out> {
    public SinkWriter<Out> createWriter(WriterInitContext context) {
      return new SinkWriter<>() {
        long n; int s;
        public void write(Out o, Context c) {
          int length = o.user.length();
          n++;
          s += fmix32((length << 8) + o.user.charAt(length - 1)
              + (int) o.a * 0x9e3779b1 + (int) o.b * 0x85ebca77 + (int) o.c * 0xc2b2ae3d);
        }
        public void flush(boolean endOfInput) {
          if (!endOfInput) return;
          lastRecord.accumulateAndGet(System.nanoTime(), Math::max);
          lastCpu.accumulateAndGet(cpuNanos(), Math::max);
          lastGc.accumulateAndGet(gcMillis(), Math::max);
          outputs.addAndGet(n); sum.addAndGet(s);
          n = 0; s = 0;
        }
        public void close() {}
      };
    }
  }

  // ---- workloads ----

  public static class ByUser implements KeySelector<Event, String> {
    public String getKey(Event e) { return e.user; }
  }

  public static class Price implements MapFunction<Event, Priced> {
    transient Priced p;
    public Priced map(Event e) {
      if (p == null) p = new Priced();
      p.user = e.user; p.item = e.item; p.price = e.amount * 3 + e.item; p.ts = e.ts;
      return p;
    }
  }

  public static class Shape implements MapFunction<Priced, Out> {
    transient Out o;
    public Out map(Priced p) {
      if (o == null) o = new Out();
      return o.set(p.user, p.item, p.price + 1, p.ts);
    }
  }

  public static class Keyed extends KeyedProcessFunction<String, Event, Out> {
    transient ValueState<Stats> state; transient Out o;
    public void open(OpenContext c) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("stats", Types.POJO(Stats.class)));
      o = new Out();
      opened.accumulateAndGet(System.nanoTime(), Math::max); // open() follows the restore
    }
    public void processElement(Event e, Context c, Collector<Out> out) throws IOException {
      Stats s = state.value();
      if (s == null) s = new Stats();
      s.count++; s.total += e.amount; s.max = Math.max(s.max, e.amount);
      state.update(s);
      if (s.count % 10 == 0) out.collect(o.set(e.user, s.count, s.total, s.max));
    }
  }

  /** Keyed, and for each key some bytes that do not compress. */
  public static class Noted extends Keyed {
    transient ValueState<byte[]> notes;
    public void open(OpenContext c) {
      super.open(c);
      notes = getRuntimeContext().getState(new ValueStateDescriptor<>("notes", byte[].class));
    }
    public void processElement(Event e, Context c, Collector<Out> out) throws IOException {
      super.processElement(e, c, out);
      byte[] note = new byte[NOTE_BYTES];
      new SplittableRandom(e.user.hashCode()).nextBytes(note);
      notes.update(note);
    }
  }

  public static class Timers extends KeyedProcessFunction<String, Event, Out> {
    transient ValueState<Session> state; transient Out o;
    public void open(OpenContext c) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("session", Types.POJO(Session.class)));
      o = new Out();
    }
    public void processElement(Event e, Context c, Collector<Out> out) throws IOException {
      Session s = state.value();
      if (s == null) {
        s = new Session();
      } else {
        long due = s.last + TIMEOUT_MS;
        c.timerService().deleteEventTimeTimer(due);
        if (e.ts > due) { // timed out, but the watermark has not said so yet
          out.collect(o.set(e.user, s.count, due, 0));
          s.count = 0;
        }
      }
      s.count++; s.last = e.ts;
      state.update(s);
      c.timerService().registerEventTimeTimer(e.ts + TIMEOUT_MS);
    }
    public void onTimer(long time, OnTimerContext c, Collector<Out> out) throws IOException {
      out.collect(o.set(c.getCurrentKey(), state.value().count, time, 0));
      state.clear();
    }
  }

  public static class Aggregate implements AggregateFunction<Event, Stats, Stats> {
    public Stats createAccumulator() { return new Stats(); }
    public Stats add(Event e, Stats s) { s.count++; s.total += e.amount; s.max = Math.max(s.max, e.amount); return s; }
    public Stats getResult(Stats s) { return s; }
    public Stats merge(Stats s, Stats t) { s.count += t.count; s.total += t.total; s.max = Math.max(s.max, t.max); return s; }
  }

  public static class WindowResult extends ProcessWindowFunction<Stats, Out, String, TimeWindow> {
    transient Out o;
    public void open(OpenContext c) { o = new Out(); }
    public void process(String user, Context c, Iterable<Stats> in, Collector<Out> out) {
      Stats s = in.iterator().next();
      out.collect(o.set(user, s.count, s.total, c.window().getStart() + s.max));
    }
  }

  static final MapStateDescriptor<Integer, Rule> RULE_STATE =
      new MapStateDescriptor<>("rules", Types.INT, Types.POJO(Rule.class));

  public static class Rules extends KeyedBroadcastProcessFunction<String, Event, Rule, Out> {
    transient MapState<Integer, Integer> counts; transient ListState<Integer> recent;
    transient List<Integer> scratch; transient Out o;
    public void open(OpenContext c) {
      counts = getRuntimeContext().getMapState(new MapStateDescriptor<>("counts", Types.INT, Types.INT));
      recent = getRuntimeContext().getListState(new ListStateDescriptor<>("recent", Types.INT));
      scratch = new ArrayList<>(); o = new Out();
    }
    public void processBroadcastElement(Rule r, Context c, Collector<Out> out) throws Exception {
      Rule copy = new Rule(); // object reuse is on
      copy.id = r.id; copy.threshold = r.threshold; copy.every = r.every;
      c.getBroadcastState(RULE_STATE).put(r.id, copy);
      if (rulesMissing.decrementAndGet() == 0) mayStart.complete(null);
    }
    public void processElement(Event e, ReadOnlyContext c, Collector<Out> out) throws Exception {
      Integer old = counts.get(e.item % 16);
      int count = old == null ? 1 : old + 1;
      counts.put(e.item % 16, count);
      scratch.clear();
      for (Integer amount : recent.get()) scratch.add(amount);
      scratch.add(e.amount);
      if (scratch.size() > 10) scratch.remove(0);
      recent.update(scratch); // both backends copy the list
      int total = 0;
      for (int j = 0; j < scratch.size(); j++) total += scratch.get(j);
      Rule rule = c.getBroadcastState(RULE_STATE).get(e.item % RULES);
      if (total > rule.threshold && count % rule.every == 0) out.collect(o.set(e.user, rule.id, count, total));
    }
  }

  static DataStream<Out> job(String workload, StreamExecutionEnvironment env, DataStream<Event> events) {
    switch (workload) {
      case "stateless":
        return events.map(new Price()).filter(p -> p.price >= 500).map(new Shape());
      case "keyed": case "startup": case "big": case "savepoint": case "restore":
        return events.keyBy(new ByUser()).process(NOTE_BYTES > 0 ? new Noted() : new Keyed()).uid("stats");
      case "timers":
        return events.keyBy(new ByUser()).process(new Timers()).uid("timers");
      case "window":
        return events.keyBy(new ByUser()).window(TumblingEventTimeWindows.of(Duration.ofMillis(WINDOW_MS)))
            .aggregate(new Aggregate(), new WindowResult()).uid("window");
      case "rules":
        List<Rule> rules = new ArrayList<>();
        for (int id = 0; id < RULES; id++) {
          Rule r = new Rule();
          r.id = id; r.threshold = 5000 + 10 * id; r.every = 1 + id % 5;
          rules.add(r);
        }
        return events.keyBy(new ByUser()).connect(env.fromData(rules).setParallelism(1).broadcast(RULE_STATE))
            .process(new Rules()).uid("rules");
      default:
        throw new IllegalArgumentException("unknown workload: " + workload);
    }
  }

  // ---- driver ----

  /** Builds a workload on the events from..to-1. */
  interface Jobs { DataStream<Out> build(String workload, StreamExecutionEnvironment env, int from, int to); }

  public static void main(String[] args) {
    drive(args, (workload, env, from, to) -> {
      Users users = List.of("big", "savepoint", "restore").contains(workload) ? new ManyUsers() : new Users();
      return job(workload, env, new Generator<>(users, from, to, !workload.equals("stateless")).addTo(env));
    });
  }

  static void drive(String[] args, Jobs jobs) {
    try {
      System.out.println(run(jobs, args[0], Integer.parseInt(args[1]), Integer.parseInt(args[2]), args[3], Path.of(args[4])));
      System.exit(0);
    } catch (Throwable t) {
      t.printStackTrace();
      System.exit(1);
    }
  }

  /** For any Flink in this JVM: it listens on loopback only, reuses objects, and fails rather than use Kryo or restart. */
  static Configuration localSettings() {
    Configuration conf = new Configuration();
    for (String key : List.of("rest.bind-address", "rest.address", "jobmanager.bind-host", "jobmanager.rpc.address",
        "taskmanager.bind-host", "taskmanager.host")) conf.setString(key, "127.0.0.1");
    conf.setString("rest.bind-port", "0");
    conf.setString("restart-strategy.type", "none");
    conf.setString("pipeline.generic-types", "false");
    conf.setString("pipeline.object-reuse", "true");
    return conf;
  }

  static String run(Jobs jobs, String workload, int events, int p, String backend, Path scratch) throws Exception {
    boolean saves = workload.equals("savepoint"), restores = workload.equals("restore");
    int from = Integer.parseInt(env("FROM", restores ? "20000000" : "0"));
    int checkpointMs = Integer.parseInt(env("CHECKPOINT_MS", "0"));
    boolean compress = env("COMPRESS", "0").equals("1");
    Path savepoint = Path.of(env("SAVEPOINT", scratch.resolve("savepoint").toString())).toAbsolutePath();
    if (saves && Files.exists(savepoint)) throw new IOException("already exists: " + savepoint);

    Configuration conf = localSettings();
    conf.setString("execution.runtime-mode", "STREAMING");
    conf.setString("pipeline.max-parallelism", "128");
    conf.setString("pipeline.auto-watermark-interval", "200 ms");
    conf.setString("state.backend.type", backend);
    conf.setString("execution.checkpointing.snapshot-compression", String.valueOf(compress));
    if (backend.equals("rocksdb")) { // a MiniCluster's default, 128 MB, would starve it
      conf.setString("taskmanager.memory.managed.size", "2 gb");
      conf.setString("state.backend.rocksdb.use-bloom-filter", "true");
      conf.setString("execution.checkpointing.incremental", "true");
    }
    conf.setString("execution.checkpointing.dir", scratch.resolve("checkpoints").toUri().toString());
    if (checkpointMs > 0) conf.setString("execution.checkpointing.interval", checkpointMs + " ms");

    StreamExecutionEnvironment env = new StreamExecutionEnvironment(conf);
    env.setParallelism(p);
    jobs.build(workload, env, from, from + events).sinkTo(new ChecksumSink()).uid("sink");
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (restores) graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint.toUri().toString()));

    sourcesBusy.set(p);
    rulesMissing.set(RULES * p);
    if (!workload.equals("rules")) mayStart.complete(null);
    if (!saves) mayEnd.complete(null);

    Map<String, Object> extra = new LinkedHashMap<>();
    long end = 0, endCpu = 0, endGc = 0;
    try (MiniCluster cluster = new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(conf)
        .setCommonBindAddress("127.0.0.1").setNumTaskManagers(1).setNumSlotsPerTaskManager(p).build())) {
      cluster.start();
      long submitted = System.nanoTime();
      JobID id = cluster.submitJob(graph).get().getJobID();
      CompletableFuture<JobResult> result = cluster.requestJobResult(id);
      if (saves) {
        CompletableFuture.anyOf(allEmitted, result).get();
        end = System.nanoTime(); endCpu = cpuNanos(); endGc = gcMillis();
        Thread.sleep(1000); // let the records in flight drain
        extra.put("peakRssBeforeSavepointMB", peakRssMB());
        long start = System.nanoTime();
        String written = cluster.triggerSavepoint(
            id, savepoint.getParent().toUri().toString(), false, SavepointFormatType.valueOf(env("FORMAT", "CANONICAL"))).get();
        extra.put("savepointSeconds", seconds(System.nanoTime() - start));
        Files.move(Path.of(new org.apache.flink.core.fs.Path(written).getPath()), savepoint);
        try (Stream<Path> files = Files.list(savepoint)) {
          extra.put("savepointBytes", files.mapToLong(f -> f.toFile().length()).sum());
        }
        extra.put("compressed", compress);
        System.gc();
        extra.put("liveHeapMB", ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20);
        mayEnd.complete(null);
      }
      result.get().toJobExecutionResult(FlinkBench.class.getClassLoader()); // throws if the job failed
      if (restores) {
        extra.put("restoreSeconds", seconds(opened.get() - deployed.get()));
        extra.put("submitToRestoredSeconds", seconds(opened.get() - submitted));
      }
    }
    if (!saves) { end = lastRecord.get(); endCpu = lastCpu.get(); endGc = lastGc.get(); }
    // A restored job's source starts before its keyed operator is ready.
    long nanos = end - (restores ? Math.max(opened.get(), firstRecord.get()) : firstRecord.get());

    Map<String, Object> line = new LinkedHashMap<>();
    line.put("workload", workload);
    line.put("events", events);
    line.put("parallelism", p);
    line.put("seconds", seconds(nanos));
    line.put("eventsPerSecond", Math.round(events * 1e9 / nanos));
    line.put("checksum", String.format("%d:%08x", outputs.get(), sum.get()));
    line.put("backend", backend);
    line.put("cpuSeconds", seconds(endCpu - firstCpu.get()));
    line.put("gcSeconds", (endGc - firstGc.get()) / 1e3);
    line.put("peakRssMB", peakRssMB());
    if (checkpointMs > 0) line.put("checkpoints", checkpoints.get());
    line.putAll(extra);
    StringJoiner json = new StringJoiner(",", "{", "}");
    line.forEach((k, v) -> json.add("\"" + k + "\":" + (v instanceof String ? "\"" + v + "\"" : v)));
    return json.toString();
  }

  static String env(String name, String fallback) { return System.getenv().getOrDefault(name, fallback); }
  static double seconds(long nanos) { return Math.round(nanos / 1e6) / 1e3; }
  static long cpuNanos() {
    return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
  }
  static long gcMillis() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionTime).sum();
  }
  static long peakRssMB() throws IOException {
    Path status = Path.of("/proc/self/status");
    if (!Files.exists(status)) return -1;
    for (String l : Files.readAllLines(status)) if (l.startsWith("VmHWM")) return Long.parseLong(l.replaceAll("\\D", "")) >> 10;
    return -1;
  }
}

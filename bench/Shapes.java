import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.*;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Flink's side of shapes.ts, which explains each. It inherits source, sink and driver. Run it with flink.sh shape:NAME. */
public class Shapes extends FlinkBench {
  static String hex(int seed, int length) { return String.format("%08x", fmix32(seed)).substring(0, length); }
  static String[] table(int length, IntFunction<String> make) { return IntStream.range(0, length).mapToObj(make).toArray(String[]::new); }
  static final String[] HEADS = table(1000, n -> hex(n + 1, 8) + "-" + hex(n + 1001, 4) + "-4" + hex(n + 2001, 3));
  static final String[] TAILS = table(100, n -> "-a" + hex(n + 3001, 3) + "-" + hex(n + 4001, 8) + hex(n + 5001, 4));
  static final String[] WORDS = table(256, n -> (hex(n + 1, 8) + hex(n + 257, 8)).substring(0, 4 + n % 13));
  static String word(int h, int shift) { return WORDS[(h >>> shift) & 255]; }
  static int spread(int h, int keys) { return (int) ((h & 0xffffffffL) % keys); }

  // ---- records ----

  public static class Uuids extends Users {
    String name(int key) { return HEADS[key % 1000] + TAILS[key / 1000]; }
  }

  public static class Accounts extends Users {
    public int key(int h) { return spread(h, 230_000); }
    String name(int key) { return "customer-account-" + (1_000_000 + key); }
  }

  public static class SkewedUsers extends Users {
    public int key(int h) { return h < 0 ? super.key(h) : Integer.numberOfLeadingZeros(h) - 1; }
  }

  public static class FewUsers extends Users {
    public int key(int h) { return spread(h, 10_000); }
  }

  public abstract static class Evenly<T> implements Records<T> {
    public int key(int h) { return spread(h, 100_000); }
  }

  public static class Numbered { public int user, item, amount; public long ts; }
  public static class Numbers extends Evenly<Numbered> {
    public Numbered create() { return new Numbered(); }
    public void fill(Numbered e, int key, int h, int i) { e.user = key; e.item = item(h); e.amount = amount(h); e.ts = ts(i); }
  }

  public static class Visit { public String user, device; public int item, amount; public long ts; }
  public static class Visits extends Evenly<Visit> {
    public Visit create() { return new Visit(); }
    public void fill(Visit e, int key, int h, int i) {
      e.user = "u" + key; e.device = "d" + (h >>> 3) % 30_011; e.item = item(h); e.amount = amount(h); e.ts = ts(i);
    }
  }

  public static class Wide {
    public String user, country, region, city, language, browser, system, page, referrer, campaign, channel, category, brand, currency;
    public int item, amount, sequence, quantity, width, height, status, bytes, millis, position;
    public long ts, receivedAt;
    public double price, discount, latitude, longitude;
  }
  public static class Wides extends Evenly<Wide> {
    public Wide create() { return new Wide(); }
    public void fill(Wide e, int key, int h, int i) {
      e.user = "u" + key; e.item = item(h); e.amount = amount(h); e.ts = ts(i);
      e.country = word(h, 0); e.region = word(h, 2); e.city = word(h, 4); e.language = word(h, 6); e.browser = word(h, 8);
      e.system = word(h, 10); e.page = word(h, 12); e.referrer = word(h, 14); e.campaign = word(h, 16);
      e.channel = word(h, 18); e.category = word(h, 20); e.brand = word(h, 22); e.currency = word(h, 24);
      e.sequence = i; e.quantity = h & 7; e.width = h & 2047; e.height = (h >>> 3) & 1023; e.status = 200 + (h & 3);
      e.bytes = h >>> 12; e.millis = (h >>> 5) & 4095; e.position = (h >>> 9) & 31; e.receivedAt = 1_800_000_000_000L + i;
      e.price = amount(h) / 100.0; e.discount = (h & 63) / 100.0; e.latitude = (h >> 8) / 1e5; e.longitude = (h >> 7) / 1e5;
    }
  }

  // ---- operators ----

  interface Amount<T> extends Serializable { int of(T event); }
  /** `spare` is the one output object that the operator reuses. */
  interface Emit<T, R> extends Serializable { void from(T event, Stats stats, R spare, Collector<R> out); }

  public static class Totals<K, T, R> extends KeyedProcessFunction<K, T, R> {
    final Class<R> result; final Amount<T> amount; final Emit<T, R> emit;
    transient ValueState<Stats> state; transient R spare;
    Totals(Class<R> result, Amount<T> amount, Emit<T, R> emit) { this.result = result; this.amount = amount; this.emit = emit; }

    public void open(OpenContext c) throws ReflectiveOperationException {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("stats", Types.POJO(Stats.class)));
      spare = result.getConstructor().newInstance();
    }
    public void processElement(T e, Context c, Collector<R> out) throws IOException {
      Stats s = state.value();
      if (s == null) s = new Stats();
      int value = amount.of(e);
      s.count++; s.total += value; s.max = Math.max(s.max, value);
      state.update(s);
      emit.from(e, s, spare, out);
    }
  }

  static <K, T, R> DataStream<R> totals(KeyedStream<T, K> keyed, Class<R> result, Amount<T> amount, Emit<T, R> emit) {
    return keyed.process(new Totals<>(result, amount, emit), Types.POJO(result));
  }

  public static class Best { public int item, amount; public long ts; }
  public static class Profile { public int count; public String page = ""; public Best best = new Best(); public int[] recent = {}; }

  public static class Profiles extends KeyedProcessFunction<String, Event, Out> {
    transient ValueState<Profile> state; transient Out o;
    public void open(OpenContext c) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("profile", Types.POJO(Profile.class)));
      o = new Out();
    }
    public void processElement(Event e, Context c, Collector<Out> out) throws IOException {
      Profile p = state.value();
      if (p == null) p = new Profile();
      if (p.count == 0 || e.amount > p.best.amount) { p.best.item = e.item; p.best.amount = e.amount; p.best.ts = e.ts; }
      if (p.recent.length < 5) p.recent = Arrays.copyOf(p.recent, p.recent.length + 1);
      else System.arraycopy(p.recent, 1, p.recent, 0, 4);
      p.recent[p.recent.length - 1] = e.amount;
      if (++p.count % 10 == 0) {
        int total = 0;
        for (int each : p.recent) total += each;
        out.collect(o.set(e.user, p.page.length(), total, p.best.ts + p.best.item));
      }
      p.page = word(e.item, 0);
      state.update(p);
    }
  }

  public static class VisitResult implements MapFunction<Visit, Out> {
    transient Out o;
    public Out map(Visit v) {
      if (o == null) o = new Out();
      return o.set(v.user, v.item, v.amount, v.ts);
    }
  }

  static DataStream<Out> chain(DataStream<Visit> visits) {
    for (int index = 0; index < 10; index++) {
      final int stage = index;
      KeyedStream<Visit, ?> keyed = stage % 3 == 0 ? visits.keyBy(v -> v.user, Types.STRING)
          : stage % 3 == 1 ? visits.keyBy(v -> v.device, Types.STRING) : visits.keyBy(v -> v.item, Types.INT);
      visits = totals(keyed, Visit.class, v -> v.amount, (v, s, added, out) -> {
        out.collect(v);
        if (s.count % 100 != 10) return;
        added.user = "u" + s.count; added.device = "d" + s.count; added.item = s.count % 500; added.amount = stage;
        out.collect(added);
      });
    }
    return visits.map(new VisitResult());
  }

  // ---- shapes ----

  record Input(StreamExecutionEnvironment env, int from, int to) {
    <T> DataStream<T> of(Records<T> records) { return new Generator<>(records, from, to, true).addTo(env); }
    DataStream<Out> keyed(Users users) { return job("keyed", env, of(users)); }
  }

  static DataStream<Out> shape(String name, Input input) {
    TypeInformation<Tuple2<String, Integer>> pair = Types.TUPLE(Types.STRING, Types.INT);
    return switch (name) {
      case "uuid" -> input.keyed(new Uuids());
      case "key24" -> input.keyed(new Accounts());
      case "skewed" -> input.keyed(new SkewedUsers());
      case "integer" -> totals(input.of(new Numbers()).keyBy(e -> e.user, Types.INT), Out.class, e -> e.amount, (e, s, o, out) -> {
        if (s.count % 10 == 0) out.collect(o.set("u", s.count, s.total, 1000 * e.user + s.max));
      });
      case "composite" -> totals(input.of(new FewUsers()).keyBy(e -> Tuple2.of(e.user, e.item % 10), pair), Out.class, e -> e.amount, (e, s, o, out) -> {
        if (s.count % 10 == 0) out.collect(o.set(e.user, s.count, s.total, 1000 * e.item + s.max));
      });
      case "wide" -> totals(input.of(new Wides()).keyBy(e -> e.user, Types.STRING), Out.class, e -> e.amount, (e, s, o, out) -> {
        if (s.count % 10 != 0) return;
        long some = e.city.length() + e.currency.length() + e.bytes + (long) Math.floor(e.longitude);
        out.collect(o.set(e.user, s.count + s.max, s.total, e.receivedAt + some));
      });
      case "nested" -> input.of(new Users()).keyBy(new ByUser()).process(new Profiles());
      case "chain" -> chain(input.of(new Visits()));
      default -> throw new IllegalArgumentException("unknown shape: " + name);
    };
  }

  public static void main(String[] args) {
    drive(args, (name, env, from, to) -> shape(name, new Input(env, from, to)));
  }
}

import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.state.hashmap.HashMapStateBackend;
import org.apache.flink.state.api.OperatorIdentifier;
import org.apache.flink.state.api.SavepointReader;
import org.apache.flink.state.api.functions.KeyedStateReaderFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * StateQuery SAVEPOINT count|group: the State Processor API's side of flink-parts.mjs. It prints the answer
 * as CSV, then the seconds of the job alone and the peak memory. The readers add up in place, so no record is ever sent.
 */
public class StateQuery {
  static final Map<Integer, long[]> groups = new TreeMap<>();

  public static class Reader extends KeyedStateReaderFunction<String, Integer> {
    final boolean isGrouped;
    transient ValueState<FlinkBench.Stats> state;
    transient long[] keys, totals;
    Reader(boolean isGrouped) { this.isGrouped = isGrouped; }

    public void open(OpenContext c) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("stats", Types.POJO(FlinkBench.Stats.class)));
      keys = new long[256]; totals = new long[256];
    }
    public void readKey(String key, Context c, Collector<Integer> out) throws Exception {
      if (!isGrouped) { keys[0]++; return; }
      FlinkBench.Stats stats = state.value();
      keys[stats.count]++; totals[stats.count] += stats.total;
    }
    public void close() {
      synchronized (groups) {
        for (int count = 0; count < keys.length; count++) {
          if (keys[count] == 0) continue;
          long[] group = groups.computeIfAbsent(count, any -> new long[2]);
          group[0] += keys[count]; group[1] += totals[count];
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    boolean isGrouped = args[1].equals("group");
    Configuration conf = FlinkBench.localSettings();
    conf.setString("execution.runtime-mode", "BATCH");
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors(), conf);
    SavepointReader.read(env, "file://" + args[0], new HashMapStateBackend())
        .readKeyedState(OperatorIdentifier.forUid("stats"), new Reader(isGrouped), Types.STRING, Types.INT)
        .sinkTo(new DiscardingSink<>());
    long jobMs = env.execute().getNetRuntime();
    groups.forEach((count, group) -> System.out.println(isGrouped ? count + "," + group[0] + "," + group[1] : group[0]));
    System.out.println(jobMs / 1e3);
    System.out.println(FlinkBench.peakRssMB());
    System.exit(0);
  }
}

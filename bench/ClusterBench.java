import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.connector.sink2.*;
import org.apache.flink.api.connector.source.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A workload of FlinkBench as a jar for a cluster, where its statics are each TaskManager's own. */
public class ClusterBench {
  public static class Events extends FlinkBench.Generator<FlinkBench.Event> {
    Events(int count) { super(new FlinkBench.Users(), 0, count, true); }
    public SourceReader<FlinkBench.Event, SourceSplit> createReader(SourceReaderContext context) {
      FlinkBench.mayStart.complete(null);
      FlinkBench.mayEnd.complete(null);
      return super.createReader(context);
    }
  }

  public static class PrintedChecksum extends FlinkBench.ChecksumSink {
    public SinkWriter<FlinkBench.Out> createWriter(WriterInitContext context) {
      SinkWriter<FlinkBench.Out> writer = super.createWriter(context);
      return new SinkWriter<>() {
        public void write(FlinkBench.Out o, Context c) throws IOException, InterruptedException { writer.write(o, c); }
        public void flush(boolean endOfInput) throws IOException, InterruptedException {
          writer.flush(endOfInput);
          if (endOfInput) System.out.println(String.format("checksum %d:%08x", FlinkBench.outputs.getAndSet(0), FlinkBench.sum.getAndSet(0)));
        }
        public void close() {}
      };
    }
  }

  /** WORKLOAD EVENTS PARALLELISM CHECKPOINTS */
  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(Configuration.fromMap(Map.of(
        "execution.runtime-mode", "STREAMING",
        "restart-strategy.type", "none",
        "pipeline.generic-types", "false",
        "pipeline.object-reuse", "true",
        "pipeline.max-parallelism", "128",
        "state.backend.type", "hashmap",
        "execution.checkpointing.interval", "10 s",
        "execution.checkpointing.dir", args[3])));
    env.setParallelism(Integer.parseInt(args[2]));
    FlinkBench.job(args[0], env, new Events(Integer.parseInt(args[1])).addTo(env)).sinkTo(new PrintedChecksum());
    env.execute(args[0]);
  }
}

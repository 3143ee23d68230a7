package io.bobbin.yarn;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;

/** Examples for {@link PauseLimit}, which only its own package can call. */
public final class PauseLimitCheck {
  /** Each is a framework, the container's age in seconds and settings; and the limit in seconds. */
  public static final Map<String, Long> EXAMPLES = new LinkedHashMap<>();
  private static final long NONE = Long.MAX_VALUE / 1000;

  static {
    EXAMPLES.put("other 100", 30L);
    EXAMPLES.put("spark 100", 98L);
    EXAMPLES.put("spark 100 spark.network.timeout=24h", 77_750L);
    EXAMPLES.put("spark 100 spark.network.timeout=60", 40L);
    EXAMPLES.put("spark 100 spark.network.timeout=10MIN", 530L);
    EXAMPLES.put("spark 100 spark.network.timeout=24h -Dspark.network.timeout=50s", 30L);
    EXAMPLES.put("spark 100 spark.storage.blockManagerHeartbeatTimeoutMs=45000", 25L);
    EXAMPLES.put("spark 100 spark.network.timeout=1d spark.sql.adaptive.enabled=false", 150L);
    EXAMPLES.put("spark 100 spark.network.timeout=12s", 0L);
    EXAMPLES.put("spark 100 spark.network.timeout=soon", 30L);
    EXAMPLES.put("mapreduce 100", 300L);
    EXAMPLES.put("mapreduce 100 mapreduce.task.timeout=20000", 10L);
    EXAMPLES.put("mapreduce 100 mapreduce.task.timeout=${a} a=20000", 10L);
    EXAMPLES.put("mapreduce 100 mapreduce.task.timeout=0", NONE);
    EXAMPLES.put("mapreduce 5 mapreduce.task.timeout=0", 535L);
    EXAMPLES.put("mapreduce 5 mapreduce.task.timeout=0 mapreduce.task.stuck.timeout-ms=0", NONE);
    EXAMPLES.put("mapreduce 100 mapreduce.task.timeout=<", 30L);
  }

  private PauseLimitCheck() {}

  public static long limitOf(String example) {
    List<String> words = Arrays.asList(example.split(" "));
    boolean spark = words.get(0).equals("spark");
    List<String> command = new ArrayList<>();
    command.add(spark ? "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend"
        : words.get(0).equals("mapreduce") ? "org.apache.hadoop.mapred.YarnChild" : "other");
    StringBuilder file = new StringBuilder();
    for (String setting : words.subList(2, words.size())) {
      if (setting.startsWith("-D")) {
        command.add("'" + setting + "'");
      } else {
        file.append(spark ? setting + "\n"
            : "<property><name>" + setting.replace("=", "</name><value>") + "</value></property>");
      }
    }
    return PauseLimit.of(command, Long.parseLong(words.get(1)) * 1000,
        name -> spark ? file.toString() : "<configuration>" + file + "</configuration>",
        new Configuration(false)).millis() / 1000;
  }
}

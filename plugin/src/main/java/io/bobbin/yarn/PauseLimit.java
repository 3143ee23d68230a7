package io.bobbin.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;

/**
 * How long a job can be paused before its own framework gives it up. That would count as a failure,
 * which a preemption does not.
 */
final class PauseLimit {
  /** Reads a file in the job's work directory, as its user. */
  interface JobFiles {
    String read(String name) throws IOException;
  }

  static final String UNKNOWN_MS = "yarn.nodemanager.bobbin.pause-limit-ms";
  private static final long DEFAULT_UNKNOWN_MS = 30_000;
  private static final String UNREAD = "its job's time-outs cannot be read: ";
  private static final long NONE = Long.MAX_VALUE;
  /** By this age a MapReduce task has made its first report. */
  private static final long STARTED_MS = 60_000;
  private static final Pattern OPTION = Pattern.compile("-D(spark\\.[\\w.]+)=([^'\"]*)");
  private static final Pattern SPARK_TIME = Pattern.compile("(-?\\d{1,15})(us|ms|s|min|m|h|d)?");

  private final long millis;
  private final String cause;

  private PauseLimit(long millis, String cause) {
    this.millis = millis;
    this.cause = cause;
  }

  static PauseLimit of(List<String> command, long ageMs, JobFiles files, Configuration node) {
    String line = String.join(" ", command);
    try {
      if (line.contains("org.apache.hadoop.mapred.YarnChild")) {
        return ofMapReduce(files.read("job.xml"), ageMs);
      }
      if (line.contains("org.apache.spark.executor.YarnCoarseGrainedExecutorBackend")) {
        return ofSpark(files.read("__spark_conf__/__spark_conf__.properties"), line);
      }
      long limit = node.getLong(UNKNOWN_MS, DEFAULT_UNKNOWN_MS);
      return new PauseLimit(limit > 0 ? limit : NONE,
          UNKNOWN_MS + " applies, since its framework's time-outs are not known");
    } catch (IOException | RuntimeException e) {
      return unread(e.getMessage());
    }
  }

  /** Stands in until the job's configuration has been read. */
  static PauseLimit unread(String why) {
    return new PauseLimit(DEFAULT_UNKNOWN_MS, UNREAD + why);
  }

  boolean isUnread() {
    return cause.startsWith(UNREAD);
  }

  long millis() {
    return millis;
  }

  String cause() {
    return cause;
  }

  /**
   * The task's time-out runs from its last progress, which may be long before the pause, so the
   * pause gets half. The parser is the one for users' files: it follows no include or entity.
   */
  private static PauseLimit ofMapReduce(String xml, long ageMs) {
    Configuration job = new Configuration(false);
    job.addResource(new ByteArrayInputStream(xml.getBytes(UTF_8)), "job.xml", true);
    long timeout = Math.max(job.getLong("mapreduce.task.timeout", 600_000),
        2 * job.getLong("mapreduce.task.progress-report.interval", 0));
    long stuck = job.getLong("mapreduce.task.stuck.timeout-ms", 600_000);
    return least(before("mapreduce.task.timeout", timeout > 0 ? timeout / 2 : NONE),
        before("mapreduce.task.stuck.timeout-ms",
            stuck > 0 && ageMs < STARTED_MS ? withMargin(stuck) - ageMs : NONE));
  }

  /** What a driver sets in its own code reaches an executor only in its command. */
  private static PauseLimit ofSpark(String file, String command) throws IOException {
    Properties job = new Properties();
    job.load(new StringReader(file));
    for (Matcher option = OPTION.matcher(command); option.find();) {
      job.setProperty(option.group(1), option.group(2));
    }
    long beat = sparkTime(job.getProperty("spark.executor.heartbeatInterval", "10s"), "ms");
    PauseLimit limit = before("spark.network.timeout",
        withMargin(sparkTime(job.getProperty("spark.network.timeout", "120s"), "s")) - beat);
    for (String key : Arrays.asList("spark.storage.blockManagerHeartbeatTimeoutMs",
        "spark.storage.blockManagerSlaveTimeoutMs", "spark.rpc.askTimeout",
        "spark.rpc.io.connectionTimeout", "spark.shuffle.io.connectionTimeout")) {
      long timeout = sparkTime(job.getProperty(key, "0"), key.endsWith("Ms") ? "ms" : "s");
      limit = least(limit, before(key, timeout > 0 ? withMargin(timeout) - beat : NONE));
    }
    // Adaptive execution, the default, puts no limit on the stage that a broadcast waits for.
    long broadcast = sparkTime(job.getProperty("spark.sql.broadcastTimeout", "300"), "s");
    boolean timed = broadcast > 0
        && job.getProperty("spark.sql.adaptive.enabled", "").trim().equalsIgnoreCase("false");
    return least(limit, before("spark.sql.broadcastTimeout", timed ? broadcast / 2 : NONE));
  }

  private static long sparkTime(String value, String defaultUnit) {
    Matcher time = SPARK_TIME.matcher(value.trim().toLowerCase(Locale.ROOT));
    if (!time.matches()) {
      throw new IllegalArgumentException("one is not a time");
    }
    String unit = (time.group(2) == null ? defaultUnit : time.group(2)).replace("min", "m");
    return TimeUnit.values()[Arrays.asList("ns", "us", "ms", "s", "m", "h", "d").indexOf(unit)]
        .toMillis(Long.parseLong(time.group(1)));
  }

  /** The news of the end must reach the master, through two heartbeats, before the time-out. */
  private static long withMargin(long timeoutMs) {
    return timeoutMs - Math.max(timeoutMs / 10, 10_000);
  }

  private static PauseLimit before(String key, long millis) {
    return new PauseLimit(Math.max(millis, 0), "its job's " + key + " was near");
  }

  private static PauseLimit least(PauseLimit one, PauseLimit other) {
    return other.millis < one.millis ? other : one;
  }
}

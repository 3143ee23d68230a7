package io.bobbin.yarn.tests;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * A job of a real framework, which its own client submits. Each task adds a line to the file
 * {@code attempts} in the job's box, and waits there for a file that is named for its stage.
 */
final class Submission implements AutoCloseable {
  /** Two of these leave room for the job's master, and for little else. */
  static final int TASK_MB = 1536;
  private static final Path SPARK = Lab.ROOT.resolve("spark");

  private final Path box = Files.createTempDirectory(Lab.TMP, "box");
  private final Path log = box.resolve("client.log");
  private Process client;

  private Submission() throws Exception {
    Lab.run("chmod", "777", box.toString());
    Lab.run("install", "-m", "666", "/dev/null", box.resolve("attempts").toString());
  }

  /** Settings are {@code NAME=VALUE}. */
  static Submission ofMapReduce(String... settings) throws Exception {
    Submission made = new Submission();
    ProcessBuilder command = Lab.java("alice", Lab.HADOOP_CLASSPATH + ":" + Lab.TESTS_JAR,
        GatedSum.class.getName(), made.box.toString());
    command.command().addAll(Arrays.asList(settings));
    return made.start(command);
  }

  static Submission ofSpark(Cluster cluster, String user, List<String> job, String... settings)
      throws Exception {
    Submission made = new Submission();
    ProcessBuilder command = withSpark(user);
    List<String> words = command.command();
    words.addAll(Arrays.asList(SPARK + "/bin/spark-submit", "--master", "yarn"));
    List<String> all = sparkSettings(cluster, user);
    all.addAll(Arrays.asList(settings));
    all.forEach(each -> words.addAll(Arrays.asList("--conf", each)));
    words.addAll(Arrays.asList(Lab.ROOT + "/spark_jobs.py", made.box.toString()));
    words.addAll(job);
    return made.start(command);
  }

  /** A line for the shell, on a cluster whose spark-defaults.conf ends with {@code defaults}. */
  static Submission ofLine(Cluster cluster, String user, String line, String defaults)
      throws Exception {
    Submission made = new Submission();
    Lab.write(made.box.resolve("spark-defaults.conf"),
        String.join("\n", sparkSettings(cluster, user)) + "\n" + defaults);
    ProcessBuilder command = withSpark(user);
    command.environment().put("SPARK_CONF_DIR", made.box.toString());
    command.environment().merge("PATH", ":" + SPARK + "/bin", String::concat);
    command.command().addAll(Arrays.asList("bash", "-c", "exec " + line));
    return made.start(command);
  }

  /** What the client has printed. */
  String output() {
    return Lab.read(log);
  }

  List<String> attempts() {
    List<String> lines = new ArrayList<>(Lab.lines(box.resolve("attempts")));
    lines.remove("");
    Collections.sort(lines);
    return lines;
  }

  void awaitTasks(String stage, int count) throws Exception {
    Expect.eventually(count + " tasks of " + stage + " have begun", () -> {
      boolean alive = client.isAlive();
      boolean begun = attempts().stream().filter(each -> each.startsWith(stage)).count() >= count;
      Expect.that("the client runs: " + (begun || alive ? "" : Lab.read(log)), begun || alive);
      return begun;
    });
  }

  void open(String stage) throws IOException {
    Lab.write(box.resolve(stage), "");
  }

  /** The job's answer. */
  String finish() throws Exception {
    awaitSuccess();
    return Lab.read(box.resolve("answer"));
  }

  void awaitSuccess() throws Exception {
    Expect.that("the job ends", client.waitFor(10, TimeUnit.MINUTES));
    Expect.equal("the client's status, after " + Lab.read(log), 0, client.exitValue());
  }

  Path box() {
    return box;
  }

  @Override
  public void close() {
    client.destroy();
  }

  private Submission start(ProcessBuilder command) throws IOException {
    client = command.directory(box.toFile()).redirectOutput(log.toFile()).start();
    return this;
  }

  /** The start of a command that is run as the user. */
  private static ProcessBuilder withSpark(String user) throws Exception {
    ProcessBuilder command = Lab.java(user, "");
    List<String> words = command.command();
    words.subList(words.indexOf("--init-groups") + 1, words.size()).clear();
    String archives = Lab.run("sh", "-c", "printf local:%s, " + SPARK + "/python/lib/*.zip");
    command.environment().put("PYSPARK_ARCHIVES_PATH", archives.replaceAll(",$", ""));
    command.environment().put("SPARK_HOME", SPARK.toString());
    command.environment().put("HADOOP_CONF_DIR", Lab.CONF.toString());
    return command;
  }

  /** None of these is Bobbin's: they fit Spark to a small machine with no HDFS. */
  private static List<String> sparkSettings(Cluster cluster, String user) throws Exception {
    String java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
        + " -Djava.security.krb5.conf=" + Lab.CONF.resolve("krb5.conf");
    List<String> settings = new ArrayList<>(Arrays.asList("spark.yarn.queue=low",
        "spark.yarn.jars=local:" + SPARK + "/jars/*", "spark.yarn.populateHadoopClasspath=false",
        "spark.ui.enabled=false", "spark.driver.host=localhost", "spark.driver.memory=500m",
        "spark.yarn.am.memory=300m", "spark.yarn.am.memoryOverhead=212",
        "spark.executor.instances=2", "spark.executor.memory=500m",
        "spark.executor.memoryOverhead=" + (TASK_MB - 500), "spark.task.maxFailures=1",
        "spark.pyspark.python=/usr/bin/python3", "spark.driver.extraJavaOptions=" + java,
        "spark.yarn.am.extraJavaOptions=" + java, "spark.executor.extraJavaOptions=" + java));
    if (!cluster.setup().hasHadoopsWaits()) {
      settings.add("spark.yarn.scheduler.heartbeat.interval-ms=200");
    }
    if (cluster.kerberos() == null) {
      settings.add("spark.yarn.stagingDir=" + Lab.TMP.toUri());
    } else {
      settings.add("spark.kerberos.principal=" + cluster.kerberos().principalOf(user));
      settings.add("spark.kerberos.keytab=" + cluster.kerberos().keytab(user, user));
    }
    return settings;
  }
}

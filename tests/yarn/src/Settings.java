package io.bobbin.yarn.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor;

/** The cluster's Hadoop configuration. The Bobbin part is what `bobbin settings` prints. */
final class Settings {
  static final String NM = "yarn.nodemanager.";
  static final String LCE = NM + "linux-container-executor.";
  static final int NODE_MB = 4096;
  static final int VCORES = 8;
  static final int NICE = 5;
  static final Path NODE = Lab.ROOT.resolve("node");
  static final List<Path> LOCAL_DIRS =
      Arrays.asList(NODE.resolve("local1"), NODE.resolve("local2"));
  static final List<Path> LOG_DIRS = Arrays.asList(NODE.resolve("logs1"), NODE.resolve("logs2"));
  static final Path COLLECTED_LOGS = NODE.resolve("collected");

  private final Configuration conf;

  /** For a daemon that a test starts by itself. */
  Settings(Configuration conf) {
    this.conf = conf;
  }

  Settings(Setup setup) throws Exception {
    this(new Configuration(false));
    useBobbin(setup);
    describeNode();
    describeScheduler();
    if (setup.hasQueues()) {
      Queues.describe(this, setup);
    }
    if (!setup.hasHadoopsWaits()) {
      shortenWaits();
    }
    // Without libhadoop, which Maven Central lacks, a secure node cannot read its users' files.
    if (!setup.hasKerberos()) {
      set(LCE + "nonsecure-mode.limit-users", false);
      allowMapReduce();
    }
  }

  void set(String name, Object value) {
    conf.set(name, value.toString());
  }

  /** Each file is read after its own defaults, so all get every setting. */
  void save() throws IOException {
    for (String name : "core-site hdfs-site yarn-site mapred-site capacity-scheduler".split(" ")) {
      try (OutputStream out = Files.newOutputStream(Lab.CONF.resolve(name + ".xml"))) {
        conf.writeXml(out);
      }
    }
  }

  void paste(String... command) throws Exception {
    Configuration pasted = new Configuration(false);
    pasted.addResource(new ByteArrayInputStream(
        ("<configuration>" + Lab.run(command) + "</configuration>").getBytes(UTF_8)));
    pasted.forEach(each -> set(each.getKey(), each.getValue()));
  }

  private void useBobbin(Setup setup) throws Exception {
    set(LCE + "path", Lab.PREFIX.resolve("bin/container-executor"));
    set(NM + "container-executor.class", LinuxContainerExecutor.class.getName());
    if (setup.hasPlugin()) {
      paste("bobbin", "settings", "nodemanager");
      set("yarn.resourcemanager.opportunistic-container-allocation.enabled", !setup.hasQueues());
      // Scripts are no framework that Bobbin knows, and a restart in the VM takes minutes.
      set(NM + "bobbin.pause-limit-ms", 3_600_000);
    }
    set(NM + "address", "localhost:8041");
    set(NM + "recovery.enabled", true);
    set(NM + "recovery.supervised", true);
    set(NM + "recovery.dir", NODE.resolve("recovery"));
  }

  private void describeNode() {
    set("hadoop.tmp.dir", Lab.TMP + "/${user.name}");
    set("yarn.resourcemanager.hostname", "localhost");
    set(NM + "hostname", "localhost");
    set(NM + "local-dirs", join(LOCAL_DIRS));
    set(NM + "log-dirs", join(LOG_DIRS));
    set(NM + "resource.memory-mb", NODE_MB);
    set(NM + "resource.cpu-vcores", VCORES);
    set(NM + "vmem-check-enabled", false);
    // Otherwise some releases leave the limit to cgroups, even with none.
    set(NM + "resource.memory.enforced", false);
    set(NM + "disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
    set(NM + "container-executor.os.sched.priority.adjustment", NICE);
    set(NM + "container-localizer.java.opts", Lab.JAVA_OPTIONS);
  }

  private void describeScheduler() {
    set("yarn.scheduler.minimum-allocation-mb", 64);
    set("yarn.scheduler.capacity.root.queues", "default");
    set("yarn.scheduler.capacity.root.default.capacity", 100);
    set("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
    set("yarn.resourcemanager.am.max-attempts", 1);
  }

  private void shortenWaits() {
    set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", 100);
    set("yarn.resourcemanager.nm-container-queuing.sorting-nodes-interval-ms", 200);
    set("yarn.resourcemanager.connect.retry-interval.ms", 200);
    set("yarn.client.nodemanager-connect.retry-interval-ms", 200);
    set("yarn.client.application-client-protocol.poll-interval-ms", 50);
    set(NM + "container-monitor.interval-ms", 1000);
    set(NM + "container-retry-minimum-interval-ms", 0);
    set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", 100);
  }

  private void allowMapReduce() {
    set("yarn.log-aggregation-enable", true);
    set(NM + "remote-app-log-dir", COLLECTED_LOGS);
    set(NM + "aux-services", "mapreduce_shuffle");
    set(NM + "aux-services.mapreduce_shuffle.class", "org.apache.hadoop.mapred.ShuffleHandler");
    set("mapreduce.framework.name", "yarn");
    set("mapreduce.application.classpath", Lab.HADOOP_CLASSPATH);
    set("yarn.app.mapreduce.am.staging-dir", Lab.TMP.resolve("staging"));
    set("yarn.app.mapreduce.am.resource.mb", 768);
    set("yarn.app.mapreduce.am.command-opts", Lab.JAVA_OPTIONS);
    set("mapreduce.task.io.sort.mb", 8);
    for (String task : Arrays.asList("map", "reduce")) {
      set("mapreduce." + task + ".memory.mb", 512);
      set("mapreduce." + task + ".java.opts", Lab.JAVA_OPTIONS);
      set("mapreduce." + task + ".maxattempts", 1);
    }
  }

  private static String join(List<Path> paths) {
    return paths.stream().map(Path::toString).collect(joining(","));
  }
}

package io.bobbin.yarn.tests;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Hadoop's NodeManager, in a process of its own under the service account. */
final class NodeManager {
  static final Path LOG = Lab.ROOT.resolve("nodemanager.log");

  private final String classpath;
  private Process process;

  NodeManager(Setup setup) {
    classpath = Lab.HADOOP_CLASSPATH
        + (setup.hasPlugin() ? ":" + Lab.PREFIX.resolve("share/bobbin/bobbin-yarn.jar") : "");
  }

  void ensureRunning() throws Exception {
    if (process == null || !process.isAlive()) {
      start();
    }
  }

  /** Returns once the ResourceManager has accepted the node. Options are {@code -DNAME=VALUE}. */
  void start(String... options) throws Exception {
    spawn(options);
    Expect.eventually("the NodeManager has registered", () -> {
      Expect.that("the NodeManager runs", process.isAlive());
      return Lab.read(LOG).contains("Registered with ResourceManager as");
    });
  }

  void restart(String... options) throws Exception {
    kill();
    start(options);
  }

  void kill() throws InterruptedException {
    Expect.equal("the NodeManager's status", 128 + 9, process.destroyForcibly().waitFor());
  }

  /** As systemd stops a unit: TERM to each process, and a wait for them all. */
  void stopAsAUnit(Path frontEnd) throws Exception {
    Lab.run("sh", "-c", "kill -TERM " + frontEnd.getFileName());
    Thread.sleep(1000); // A NodeManager can take that long to begin its own stop.
    Expect.that("the front end waits for it", Files.exists(frontEnd.resolve("exe")));
    process.destroy();
    process.waitFor();
    Expect.eventually("the front end has ended", () -> !Files.exists(frontEnd.resolve("exe")));
  }

  /** Returns the log. */
  String failToStart(String... options) throws Exception {
    spawn(options);
    Expect.eventually("the NodeManager gives up", () -> !process.isAlive());
    return Lab.read(LOG);
  }

  private void spawn(String... options) throws IOException {
    ProcessBuilder command = Lab.java(
        Lab.SERVICE_USER, classpath, "org.apache.hadoop.yarn.server.nodemanager.NodeManager");
    command.command().addAll(Arrays.asList(options));
    process = command.redirectOutput(LOG.toFile()).start();
  }
}

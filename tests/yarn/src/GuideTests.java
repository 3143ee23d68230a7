package io.bobbin.yarn.tests;

import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** The guide's commands that need a cluster, as they are written there. */
final class GuideTests {
  /** The urgent job asks for more executors than this node has, and need not wait for them. */
  private static final String IMPATIENT = "spark.scheduler.maxRegisteredResourcesWaitingTime 1s\n";

  private GuideTests() {}

  @Scenario(Setup.RESTARTS)
  static void guidePausesASparkJob(Cluster cluster) throws Exception {
    List<String> lines = Lab.lines(Paths.get("/var/opt/bobbin/tests/manual/docs/guide.md")).stream()
        .filter(each -> each.startsWith("spark-submit ")).collect(Collectors.toList());
    Expect.equal("the guide's jobs", 2, lines.size());
    String defaults = IMPATIENT + Lab.run("bobbin", "settings", "spark");
    try (Submission low = Submission.ofLine(cluster, "alice", lines.get(0), defaults)) {
      Expect.eventually("both executors work", () -> hasFinishedATask(low.output(), 1)
          && hasFinishedATask(low.output(), 2));
      try (Submission high = Submission.ofLine(cluster, "bob", lines.get(1), defaults)) {
        Expect.eventually("an executor is paused", () -> !paused().isEmpty());
        Expect.contains("bobbin explain", "preempted for: ",
            Lab.run("bobbin", "explain", paused()));
        high.awaitSuccess();
        Expect.contains("the urgent job's output", "Pi is roughly 3.1", high.output());
      }
      int seen = low.output().length();
      Expect.eventually("both executors go on", () -> {
        expectNothingLost(low);
        String since = low.output().substring(seen);
        return hasFinishedATask(since, 1) && hasFinishedATask(since, 2);
      });
      expectNothingLost(low);
    }
    Expect.eventually("the long job has gone",
        () -> cluster.scheduler().getRootQueueMetrics().getAllocatedMB() == 0);
  }

  /** Spark says why it has lost an executor. */
  private static void expectNothingLost(Submission job) {
    Expect.equal("what Spark has lost", "", Arrays.stream(job.output().split("\n"))
        .filter(line -> line.contains("Lost ") || line.contains("Requesting driver to remove"))
        .collect(Collectors.joining("\n")));
  }

  private static boolean hasFinishedATask(String log, int executor) {
    return log.contains(" ms on localhost (executor " + executor + ")");
  }

  private static String paused() throws Exception {
    return Lab.run("sh", "-c", "bobbin ps | awk '/ PAUSED / && !seen++ { print $1 }'").trim();
  }
}

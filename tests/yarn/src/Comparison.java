package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.KILLING;
import static io.bobbin.yarn.tests.Setup.PAUSING;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;

/**
 * The same queue preemption of real Spark jobs, on a cluster that kills and on one that pauses.
 * Three tasks of 60 s fill {@code low}; then a job of two tasks arrives in {@code high}.
 */
final class Comparison {
  private static final int TASKS = 3;
  private static final int SECONDS = 60;
  private static final String GIGABYTE = "spark.executor.memoryOverhead=524";

  private Comparison() {}

  @Scenario({KILLING, PAUSING})
  static void shortUrgentJob(Cluster cluster) throws Exception {
    measure(cluster, 10);
  }

  @Scenario({KILLING, PAUSING})
  static void longUrgentJob(Cluster cluster) throws Exception {
    measure(cluster, 170);
  }

  /** Prints the task time lost, the urgent job's wait, and the time for both jobs, in seconds. */
  private static void measure(Cluster cluster, int urgentSeconds) throws Exception {
    try (Submission low = Submission.ofSpark(cluster, "alice", work(TASKS, SECONDS), GIGABYTE,
        "spark.executor.instances=" + TASKS, "spark.scheduler.minRegisteredResourcesRatio=1")) {
      low.awaitTasks("work", TASKS);
      long start = System.currentTimeMillis();
      try (Submission high = Submission.ofSpark(cluster, "bob", work(2, urgentSeconds), GIGABYTE,
          "spark.yarn.queue=high")) {
        long wait = awaitExecutors(cluster);
        Expect.equal("the urgent job's answer", "3", high.finish());
        Expect.equal("the other job's answer", "6", low.finish());
        double lost = Lab.lines(low.box().resolve("steps")).size() / 10.0 - TASKS * SECONDS;
        System.out.printf(Locale.ROOT, "figures %.1f %.1f %.1f%n", lost, wait / 1e3,
            (System.currentTimeMillis() - start) / 1e3);
      }
    }
  }

  /** From its request for executors until the node has started both. */
  private static long awaitExecutors(Cluster cluster) throws Exception {
    QueueMetrics high = ((CapacityScheduler) cluster.scheduler()).getQueue("high").getMetrics();
    Expect.eventually("executors are asked for", () -> high.getPendingMB() >= 2048);
    long asked = System.currentTimeMillis();
    Expect.eventually("they have started", () -> high.getAllocatedContainers() == 3
        && ((CapacityScheduler) cluster.scheduler()).getAppsInQueue("high").stream()
            .flatMap(each -> cluster.scheduler().getSchedulerAppInfo(each).getLiveContainers()
                .stream())
            .allMatch(Comparison::isStarted));
    return System.currentTimeMillis() - asked;
  }

  private static boolean isStarted(RMContainer container) {
    try {
      return !Lab.processesWith("environ", "CONTAINER_ID=" + container.getContainerId()).isEmpty();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<String> work(int tasks, int seconds) {
    return Arrays.asList("work", String.valueOf(tasks), String.valueOf(seconds));
  }
}

package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.Setup.ASYNC;
import static io.bobbin.yarn.tests.Setup.FAIR;
import static io.bobbin.yarn.tests.Setup.MOVABLE;
import static io.bobbin.yarn.tests.Setup.QUEUES;
import static io.bobbin.yarn.tests.Setup.RESTARTS;
import static io.bobbin.yarn.tests.Setup.SECURE;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;

/** Unmodified Spark and MapReduce under queue preemption. No task of theirs may fail even once. */
final class FrameworkTests {
  private static final List<String> SUM = Collections.singletonList("sum");
  private static final String ANSWER = "0 30 1 25";
  private static final String HALF = "-Dyarn.nodemanager.resource.memory-mb=2304";

  private FrameworkTests() {}

  @Scenario({QUEUES, FAIR, MOVABLE, SECURE})
  static void sparkJobIsPreemptedTwiceAndLosesNothing(Cluster cluster) throws Exception {
    preemptTwice(cluster, Submission.ofSpark(cluster, "alice", SUM), () -> { });
  }

  @Scenario({QUEUES, FAIR, MOVABLE})
  static void mapreduceJobIsPreemptedTwiceAndLosesNothing(Cluster cluster) throws Exception {
    preemptTwice(cluster, Submission.ofMapReduce(), () -> { });
  }

  @Scenario(RESTARTS)
  static void sparkJobLosesNothingThroughRestarts(Cluster cluster) throws Exception {
    preemptTwice(cluster, Submission.ofSpark(cluster, "alice", SUM), () -> restartAll(cluster));
  }

  @Scenario(RESTARTS)
  static void mapreduceJobLosesNothingThroughRestarts(Cluster cluster) throws Exception {
    preemptTwice(cluster, Submission.ofMapReduce(), () -> restartAll(cluster));
  }

  @Scenario(ASYNC)
  static void jobsOnTwoNodesLoseNothing(Cluster cluster) throws Exception {
    cluster.nodeManager().restart(HALF);
    try (SecondNode second = new SecondNode("/bin/false", HALF)) {
      Step onBoth = () -> Expect.that("a task is paused on " + second.host(),
          demoted(cluster).stream()
              .anyMatch(each -> each.getNodeId().getHost().equals(second.host())));
      preemptTwice(cluster, Submission.ofSpark(cluster, "alice", SUM), onBoth);
      preemptTwice(cluster, Submission.ofMapReduce(), onBoth);
    } finally {
      cluster.nodeManager().kill();
      cluster.resourceManagers().restart(); // It would wait ten minutes for the second node.
    }
  }

  @Scenario(QUEUES)
  static void mapreducePauseEndsBeforeTheJobsOwnTimeOut(Cluster cluster) throws Exception {
    // It also limits a task's start, which a busy machine slows.
    outlast(cluster, Submission.ofMapReduce("mapreduce.task.timeout=40000",
        "mapreduce.task.timeout.check-interval-ms=200"), "mapreduce.task.timeout");
  }

  @Scenario(RESTARTS)
  static void mapreducePauseEndsBeforeTheDefaultTimeOut(Cluster cluster) throws Exception {
    outlast(cluster, Submission.ofMapReduce(), "mapreduce.task.timeout");
  }

  @Scenario(RESTARTS)
  static void sparkPauseEndsBeforeTheDefaultTimeOut(Cluster cluster) throws Exception {
    outlast(cluster, Submission.ofSpark(cluster, "alice", SUM), "spark.network.timeout");
  }

  private static void preemptTwice(Cluster cluster, Submission submitted, Step whilePaused)
      throws Exception {
    App high;
    try (Submission job = submitted) {
      high = cluster.submit("bob", "high");
      for (String stage : Arrays.asList("map", "reduce")) {
        job.awaitTasks(stage, 2);
        List<Job> urgent = preempt(cluster, high);
        whilePaused.run();
        for (Job each : urgent) {
          finish(each);
        }
        Expect.eventually("both tasks are promoted", () -> demoted(cluster).isEmpty());
        job.open(stage);
      }
      Expect.equal("the answer", ANSWER, job.finish());
      Expect.equal("attempts", Arrays.asList("map 0", "map 1", "reduce 0", "reduce 1"),
          job.attempts());
    }
    Queues.expectAccounts(cluster);
    // Hadoop judges a full queue by its first application. An idle one would keep a later one from
    // trading its reservation on one node for room on another.
    high.kill();
  }

  /** The urgent job stays until the pauses have been given up. */
  private static void outlast(Cluster cluster, Submission submitted, String key) throws Exception {
    try (Submission job = submitted) {
      job.awaitTasks("map", 2);
      List<Job> urgent = preempt(cluster, cluster.submit("bob", "high"));
      List<RMContainer> victims = demoted(cluster);
      for (RMContainer victim : victims) {
        Expect.eventually("a victim ends", 400, () -> victim.getFinishTime() > 0);
        Expect.contains("its diagnostics", key, victim.getDiagnosticsInfo());
        Expect.equal("its status", ContainerExitStatus.PREEMPTED, victim.getContainerExitStatus());
      }
      for (Job each : urgent) {
        finish(each);
      }
      job.open("map");
      job.open("reduce");
      Expect.equal("the answer", ANSWER, job.finish());
    }
  }

  private static List<Job> preempt(Cluster cluster, App high) throws Exception {
    List<Job> urgent = new ArrayList<>();
    while (urgent.size() < 2) {
      urgent.add(high.start(new JobSpec("await end").megabytes(Submission.TASK_MB)).awaitStart());
    }
    Expect.equal("demoted containers", 2, demoted(cluster).size());
    for (RMContainer victim : demoted(cluster)) {
      Expect.eventually(victim + " is frozen", () -> Cgroups.isFrozen(Lab.processesWith(
          "environ", "CONTAINER_ID=" + victim.getContainerId()).get(0)));
    }
    return urgent;
  }

  private static List<RMContainer> demoted(Cluster cluster) {
    return ((AbstractYarnScheduler<?, ?>) cluster.scheduler()).getSchedulerApplications().values()
        .stream().map(SchedulerApplication::getCurrentAppAttempt).filter(Objects::nonNull)
        .flatMap(each -> each.getLiveContainers().stream())
        .filter(each -> each.getExecutionType() == ExecutionType.OPPORTUNISTIC)
        .collect(Collectors.toList());
  }

  private static void restartAll(Cluster cluster) throws Exception {
    Lab.run("bobbin", "daemon", "stop");
    cluster.resourceManagers().restart();
    cluster.nodeManager().restart();
    cluster.resourceManagers().failOver();
    Expect.eventually("the victims are known again", () -> demoted(cluster).size() == 2);
  }

  private interface Step {
    void run() throws Exception;
  }
}

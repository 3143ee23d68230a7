package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.PauseTests.preempt;
import static io.bobbin.yarn.tests.Setup.ASYNC;
import static io.bobbin.yarn.tests.Setup.FAIR;
import static io.bobbin.yarn.tests.Setup.PLUGIN;
import static io.bobbin.yarn.tests.Setup.QUEUES;
import static org.apache.hadoop.yarn.api.records.ExecutionType.GUARANTEED;
import static org.apache.hadoop.yarn.api.records.ExecutionType.OPPORTUNISTIC;

import io.bobbin.yarn.KillNoticesCheck;
import io.bobbin.yarn.LateNotice;
import io.bobbin.yarn.PauseLimitCheck;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;

/** Queue preemption, with scripts as jobs. A victim's master is silent unless a test asks it. */
final class QueueTests {
  private QueueTests() {}

  @Scenario({QUEUES, FAIR, ASYNC})
  static void victimIsPausedTwiceAndPromotedAndItsMasterIsToldNothing(Cluster cluster)
      throws Exception {
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    App high = cluster.submit("bob", "high");
    for (int round = 0; round < 2; round++) {
      Job urgent = preempt(high, victim);
      victim.expectType(cluster, OPPORTUNISTIC);
      String told = Lab.run("bobbin", "explain", victim.id().toString());
      Expect.contains("bobbin explain", "it was preempted", told);
      Expect.contains("bobbin explain", "preempted for: " + urgent.id(), told);
      finish(urgent);
      expectBack(cluster, victim);
    }
    finish(victim);
    low.expectToldNothing();
    Queues.expectAccounts(cluster);
  }

  @Scenario({QUEUES, FAIR, ASYNC})
  static void victimComesBeforeItsMastersOtherRequests(Cluster cluster) throws Exception {
    expectToComeFirst(cluster, MOST_OF_THE_NODE);
  }

  @Scenario({QUEUES, FAIR, ASYNC})
  static void victimComesBeforeItsMastersSmallerRequests(Cluster cluster) throws Exception {
    expectToComeFirst(cluster, Settings.NODE_MB / 2);
  }

  @Scenario({QUEUES, FAIR})
  static void victimIsPromotedAfterRestartsAndAFailOver(Cluster cluster) throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    App high = cluster.submit("bob", "high");
    Job urgent = preempt(high, victim);
    cluster.resourceManagers().restart();
    victim.expectType(cluster, OPPORTUNISTIC);
    finish(urgent);
    expectBack(cluster, victim);

    cluster.resourceManagers().failOver();
    expectBack(cluster, victim);
    urgent = preempt(high, victim);
    Lab.run("bobbin", "daemon", "stop");
    cluster.nodeManager().restart();
    victim.expectPaused();
    finish(urgent);
    expectBack(cluster, victim);
    finish(victim);
  }

  @Scenario({QUEUES, FAIR})
  static void accountsStayRightIfAVictimMovesToAnotherQueueOrIsStopped(Cluster cluster)
      throws Exception {
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    Queues.awaitRequestForRoom(cluster, low, victim);
    cluster.client().moveApplicationAcrossQueues(low.id(), "other");
    victim.stop();
    victim.expectExit(ContainerExitStatus.KILLED_BY_APPMASTER);
    low.expectToldNothing();
    Queues.expectAccounts(cluster);
    finish(urgent);
    Queues.expectAccounts(cluster);
  }

  @Scenario(QUEUES)
  static void nodeThatDoesNotPauseHasItsVictimKilled(Cluster cluster) throws Exception {
    cluster.nodeManager()
        .restart("-Dyarn.nodemanager.opportunistic-containers-use-pause-for-preemption=false");
    try {
      Job victim = start(cluster.submit("alice", "low"));
      Job urgent = preempt(cluster.submit("bob", "high"));
      victim.expectExit(ContainerExitStatus.PREEMPTED);
      finish(urgent);
      Queues.expectAccounts(cluster);
    } finally {
      cluster.nodeManager().kill();
    }
  }

  @Scenario(QUEUES)
  static void victimIsReportedAsPreemptedByANodeThatHasStoppedPausing(Cluster cluster)
      throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    App high = cluster.submit("bob", "high");
    finish(preempt(high)); // Its master is silent, so it runs again, but stays demoted.
    cluster.nodeManager()
        .restart("-Dyarn.nodemanager.opportunistic-containers-use-pause-for-preemption=false");
    try {
      Job urgent = preempt(high);
      victim.expectExit(ContainerExitStatus.PREEMPTED);
      finish(urgent);
      Queues.expectAccounts(cluster);
    } finally {
      cluster.nodeManager().kill();
    }
  }

  @Scenario(QUEUES)
  static void pauseOfAnUnknownFrameworkEndsAsAPreemptionEvenAfterARestart(Cluster cluster)
      throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    cluster.nodeManager().restart("-Dyarn.nodemanager.bobbin.pause-limit-ms=1000");
    try {
      Expect.contains("its diagnostics", "pause-limit-ms",
          victim.expectExit(ContainerExitStatus.PREEMPTED));
      finish(urgent);
      Queues.expectAccounts(cluster);
    } finally {
      cluster.nodeManager().kill();
    }
  }

  @Scenario(QUEUES)
  static void pauseLimitsFollowEachJobsOwnTimeOuts(Cluster cluster) {
    PauseLimitCheck.EXAMPLES.forEach((example, expected) ->
        Expect.equal(example, expected, PauseLimitCheck.limitOf(example)));
  }

  @Scenario(ASYNC)
  static void victimIsGivenUpOnceItsQueueHasRoomElsewhere(Cluster cluster) throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    long before = endedPauses();
    try (SecondNode room = new SecondNode("/bin/false")) {
      victim.expectExit(ContainerExitStatus.PREEMPTED);
      Expect.eventually("the node counts it as preempted, to run on " + room.host(),
          () -> endedPauses() == before + 1);
      finish(urgent);
      Queues.expectAccounts(cluster);
    }
    cluster.resourceManagers().restart(); // It would wait ten minutes for the second node.
  }

  @Scenario(ASYNC)
  static void killCountsAsAPreemptionThoughTheNodeHearsOfThatLate(Cluster cluster)
      throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    long before = endedPauses();
    RMContainer killed = cluster.scheduler().getRMContainer(victim.id());
    ((AbstractYarnScheduler<?, ?>) cluster.scheduler()).completedContainer(killed,
        SchedulerUtils.createPreemptedContainerStatus(victim.id(), ""), RMContainerEventType.KILL);
    Expect.eventually("the node has begun the kill",
        () -> Lab.read(NodeManager.LOG).contains("Cleaning up container " + victim.id()));
    LateNotice.send(cluster.resourceManagers().active().getRMContext(), killed);
    victim.expectNoProcess();
    Expect.eventually("the node counts it as preempted", () -> endedPauses() == before + 1);
    finish(urgent);
  }

  @Scenario(QUEUES)
  static void killWaitsOnlyWhereNoticeCanComeAndOutlastsTheNodeManager(Cluster cluster)
      throws Exception {
    Path calls = Lab.write(Lab.TMP.resolve("bobbin-calls"), "");
    Path bobbin = Lab.write(Lab.TMP.resolve("bobbin"), "#!/bin/sh\necho $1 >>" + calls + "\n");
    Lab.run("chmod", "+x", bobbin.toString());
    Expect.equal("on a node that cannot pause", "TERM, with no wait",
        new KillNoticesCheck(bobbin, false, false).terminate(true));
    Expect.equal("when the NodeManager stops in the wait", "KILL",
        new KillNoticesCheck(bobbin, true, false).terminate(true));
    Expect.equal("after a release", "TERM",
        new KillNoticesCheck(bobbin, true, false).terminate(false));
    Expect.equal("what Bobbin was told of those", "", Lab.read(calls));
    Expect.equal("after a notice from before a restart", "TERM",
        new KillNoticesCheck(bobbin, true, true).terminate(false));
    Expect.equal("what Bobbin was told of that", "preempt\n", Lab.read(calls));
  }

  @Scenario(ASYNC)
  static void roomForOneElsewhereCostsOneVictim(Cluster cluster) throws Exception {
    App low = cluster.submit("alice", "low");
    List<Job> victims = new ArrayList<>();
    while (victims.size() < 2) {
      victims.add(low.start(new JobSpec("await end").megabytes(MOST_OF_THE_NODE / 2)).awaitStart());
    }
    Job urgent = preempt(cluster.submit("bob", "high"), victims.get(1));
    victims.get(0).expectPaused();
    try (SecondNode room = new SecondNode("/bin/false",
        "-Dyarn.nodemanager.resource.memory-mb=" + MOST_OF_THE_NODE / 2)) {
      Expect.eventually("one is given up, to run on " + room.host(),
          () -> low.endOf(victims.get(0).id()).isPresent()
              || low.endOf(victims.get(1).id()).isPresent());
      Job spared = victims.get(low.endOf(victims.get(0).id()).isPresent() ? 1 : 0);
      finish(urgent);
      finish(spared);
    }
    cluster.resourceManagers().restart(); // It would wait ten minutes for the second node.
  }

  /** The other victim's master is silent, so its room stays free in the scheduler's eyes. */
  @Scenario(ASYNC)
  static void victimIsNotGivenUpForAnotherVictimsRoom(Cluster cluster) throws Exception {
    Job other = start(cluster.submit("alice", "low"));
    try (SecondNode second = new SecondNode("/bin/false")) {
      App low = cluster.submit("alice", "low");
      App high = cluster.submit("bob", "high");
      long began = System.currentTimeMillis();
      Job victim = start(low);
      Job staying = start(high);
      long worked = System.currentTimeMillis() - began;
      finish(start(high));
      victim.expectNoEndFor(worked + 2000, "the victim waits on " + second.host());
      Expect.equal("its type", OPPORTUNISTIC,
          cluster.scheduler().getRMContainer(victim.id()).getExecutionType());
      finish(staying);
      finish(victim);
      finish(other);
    } finally {
      cluster.resourceManagers().restart(); // It would wait ten minutes for the second node.
    }
  }

  /** The default resource calculator counts no vcores. */
  @Scenario(PLUGIN)
  static void nodeRunsAllThatItWasGrantedWhateverItsVcores(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    List<Job> jobs = new ArrayList<>();
    while (jobs.size() < Settings.VCORES + 5) {
      jobs.add(app.start(new JobSpec("await end")).awaitStart());
    }
    for (Job job : jobs) {
      job.expectRunning();
    }
  }

  static Job start(App app) throws Exception {
    return app.start(new JobSpec("await end").megabytes(MOST_OF_THE_NODE)).awaitStart();
  }

  private static void expectToComeFirst(Cluster cluster, int megabytes) throws Exception {
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    JobSpec next = new JobSpec("await end").megabytes(megabytes);
    ContainerRequest waiting = low.ask(next);
    finish(preempt(cluster.submit("bob", "high")));
    Expect.eventually("the other request is granted the room",
        () -> cluster.scheduler().getRootQueueMetrics().getPendingMB() == 0);
    victim.expectType(cluster, GUARANTEED);
    finish(victim);
    finish(low.start(next, waiting).awaitStart());
    Queues.expectAccounts(cluster);
  }

  private static void expectBack(Cluster cluster, Job victim) throws Exception {
    victim.expectType(cluster, GUARANTEED);
    victim.expectRunning();
    Queues.expectAccounts(cluster);
  }

  private static long endedPauses() throws Exception {
    return Long.parseLong(Lab.run("sh", "-c",
        "bobbin metrics | awk '/killed_after_pause/ { print $2 }'").trim());
  }
}

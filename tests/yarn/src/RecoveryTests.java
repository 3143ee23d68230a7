package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.PauseTests.collector;
import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.PauseTests.preempt;
import static io.bobbin.yarn.tests.Setup.PLUGIN;
import static io.bobbin.yarn.tests.Setup.STANDARD;
import static io.bobbin.yarn.tests.Setup.STOCK;

/** The NodeManager is killed, and started again with recovery on. */
final class RecoveryTests {
  private RecoveryTests() {}

  @Scenario({PLUGIN, STOCK, STANDARD})
  static void jobsKeepTheirStatusAcrossARestart(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job succeedsMeanwhile = startWaiting(app);
    Job failsMeanwhile = startWaiting(app);
    Job losesItsFrontEnd = startWaiting(app);
    Job endsLater = app.start(waiting().megabytes(MOST_OF_THE_NODE)).awaitStart();
    Job stoppedLater = startWaiting(app);

    cluster.nodeManager().kill();
    losesItsFrontEnd.killFrontEnd();
    end(succeedsMeanwhile, 0);
    end(failsMeanwhile, 24);
    cluster.nodeManager().start();

    succeedsMeanwhile.expectExit(0);
    failsMeanwhile.expectExit(24);
    endsLater.expectRunning();
    end(endsLater, 0);
    end(losesItsFrontEnd, 7);
    endsLater.expectExit(0);
    losesItsFrontEnd.expectExit(7);
    stopRecovered(stoppedLater);
    Expect.equal("starts", 1, endsLater.starts());
    cluster.expectHealthyNode(app);
  }

  @Scenario(PLUGIN)
  static void jobOutlivesTheStopOfTheNodeManagersUnit(Cluster cluster) throws Exception {
    Job job = startWaiting(cluster.submit("alice"));
    cluster.nodeManager().stopAsAUnit(job.frontEnd());
    cluster.nodeManager().start();
    job.expectRunning();
    end(job, 0);
    job.expectExit(0);
  }

  @Scenario(PLUGIN)
  static void pausedJobsCanBeResumedOrStoppedAfterARestart(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job resumed = app.start(collector(Settings.NODE_MB / 2)).awaitStart();
    Job stopped = app.start(collector(Settings.NODE_MB / 2)).awaitStart();
    resumed.send("first", 1);
    resumed.receive("after-first");
    Job guaranteed = preempt(app, resumed, stopped);

    cluster.nodeManager().kill();
    cluster.nodeManager().start();

    resumed.expectPaused();
    stopped.expectPaused();
    stopRecovered(stopped);
    finish(guaranteed);
    resumed.expectRunning();
    finish(preempt(app, resumed));
    resumed.send("second", 2);
    Expect.equal("the result", "12", resumed.receive("after-second"));
    finish(resumed);
  }

  @Scenario(PLUGIN)
  static void pausedJobResumesIfARestartFindsRoom(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE)).awaitStart();
    Job guaranteed = preempt(app, job);

    cluster.nodeManager().kill();
    cluster.nodeManager().start("-Dyarn.nodemanager.resource.memory-mb=" + 2 * Settings.NODE_MB);
    try {
      collect(job);
      finish(guaranteed);
    } finally {
      cluster.nodeManager().kill();
    }
  }

  @Scenario(PLUGIN)
  static void pauseThatTheNodeManagerNeverRecordedIsUndone(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(collector(MOST_OF_THE_NODE)).awaitStart();

    cluster.nodeManager().kill();
    Lab.run("bobbin", "pause", "--nodemanager", job.id().toString());
    Expect.equal("Bobbin's view", "PAUSED", job.inBobbin("state"));
    cluster.nodeManager().start();

    collect(job);
  }

  @Scenario(STOCK)
  static void nodeManagerDoesNotNoticeADaemonRestart(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = startWaiting(app);
    Lab.run("bobbin", "daemon", "stop");
    end(job, 5);
    job.expectExit(5);
    cluster.expectHealthyNode(app);
  }

  private static JobSpec waiting() {
    return new JobSpec("await status; exit $(<$box/status)");
  }

  private static Job startWaiting(App app) throws Exception {
    return app.start(waiting()).awaitStart();
  }

  private static void end(Job job, int status) throws Exception {
    job.send("status", status);
    job.expectNoProcess();
  }

  /** Hadoop reports a recovered job's signal: TERM, or the KILL that follows on a slow node. */
  private static void stopRecovered(Job job) throws Exception {
    job.stop();
    int status = job.awaitEnd().getExitStatus();
    Expect.that("status " + status + " is a signal's", status == 128 + 15 || status == 128 + 9);
    job.expectNoProcess();
  }

  private static void collect(Job job) throws Exception {
    job.send("first", 1);
    job.send("second", 2);
    Expect.equal("the result", "12", job.receive("after-second"));
    finish(job);
  }
}

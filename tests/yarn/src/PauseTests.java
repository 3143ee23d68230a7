package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.PLUGIN;
import static io.bobbin.yarn.tests.Setup.STANDARD;
import static io.bobbin.yarn.tests.Setup.VM;

import java.util.Arrays;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;

/** Preemption by pausing. */
final class PauseTests {
  /** Two such containers do not fit on the node. */
  static final int MOST_OF_THE_NODE = Settings.NODE_MB * 3 / 4;

  private PauseTests() {}

  /** Joins the digits that it is sent, in memory, so a job that began again gives less. */
  static JobSpec collector(int megabytes) {
    return new JobSpec("for step in first second; do\n"
        + "  await $step; digits+=$(<$box/$step); rm -f $box/$step; report after-$step $digits\n"
        + "done; await end").opportunistic().megabytes(megabytes);
  }

  static Job preempt(App app, Job... victims) throws Exception {
    Job guaranteed = app.start(new JobSpec("await end").megabytes(MOST_OF_THE_NODE)).awaitStart();
    for (Job victim : victims) {
      victim.expectPaused();
    }
    return guaranteed;
  }

  static void finish(Job job) throws Exception {
    job.send("end", "");
    job.expectExit(0);
    Expect.equal("starts", 1, job.starts());
  }

  @Scenario({PLUGIN, STANDARD, VM})
  static void preemptedJobIsPausedTwiceAndFinishes(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE)).awaitStart();
    int digit = 4;
    for (String step : Arrays.asList("first", "second")) {
      Job guaranteed = preempt(app, job);
      job.send(step, digit++);
      Expect.equal("Bobbin's view", "PAUSED", job.inBobbin("state"));
      Expect.that("the paused job does no work", !job.hasReported("after-" + step));
      finish(guaranteed);
      job.receive("after-" + step);
      job.expectRunning();
    }
    Expect.equal("the result", "45", job.receive("after-second"));
    finish(job);
  }

  @Scenario(PLUGIN)
  static void pausedJobCanBeStopped(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE)).awaitStart();
    Job guaranteed = preempt(app, job);
    job.stop();
    job.expectExit(ContainerExitStatus.KILLED_BY_APPMASTER);
    job.expectNoProcess();
    finish(guaranteed);
  }
}

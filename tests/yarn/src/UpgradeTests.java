package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.Setup.PLUGIN;
import static io.bobbin.yarn.tests.Setup.STANDARD;

import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalizationState;
import org.apache.hadoop.yarn.api.records.LocalizationStatus;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.ContainerLocalizer;

/** NMClient's calls that change a running container. */
final class UpgradeTests {
  private UpgradeTests() {}

  @Scenario({PLUGIN, STANDARD})
  static void jobIsUpgradedRolledBackRestartedAndCommitted(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(service("old"));
    Expect.equal("first run", "old old", job.receive("run-1"));
    job.upgrade(service("new"));
    Expect.equal("after the upgrade", "new new", job.receive("run-2"));
    app.node().rollbackLastReInitialization(job.id());
    Expect.equal("after the rollback", "old old", job.receive("run-3"));
    job.upgrade(service("newer"));
    Expect.equal("after the second upgrade", "newer newer", job.receive("run-4"));
    app.node().commitLastReInitialization(job.id());
    app.node().restartContainer(job.id());
    Expect.equal("after the restart", "newer newer", job.receive("run-5"));
    expectNothingToRollBack(app, job);
    job.send("end", "");
    job.expectExit(0);
  }

  @Scenario(PLUGIN)
  static void upgradeThatFailsIsRolledBackUnasked(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(service("old"));
    job.receive("run-1");
    job.upgrade(new JobSpec("exit 24").resource("lib", JobSpec.privateArchive("alice", "bad")));
    Expect.equal("after the failure", "old old", job.receive("run-3"));
    job.send("end", "");
    job.expectExit(0);
  }

  @Scenario({PLUGIN, STANDARD})
  static void runningJobGetsNewFilesAndItsMasterSeesEachOutcome(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(new JobSpec("touch plain; report ready; await look\n"
        + "report seen \"$(stat -c %U 'conf/new file') $(cat 'conf/new file')\"; await end"));
    job.receive("ready");
    Map<String, LocalResource> resources = new HashMap<>();
    resources.put("unreadable", JobSpec.privateFile("bob", "bob's"));
    resources.put("conf/new file", JobSpec.privateFile("alice", "fresh"));
    resources.put("plain/unlinkable", JobSpec.privateFile("alice", "lost"));
    job.localize(resources);

    expectOutcome(job, "unreadable", LocalizationState.FAILED, "Download and unpack failed");
    expectOutcome(job, "plain/unlinkable", LocalizationState.FAILED, "bobbin link");
    expectOutcome(job, "conf/new file", LocalizationState.COMPLETED, "");
    job.send("look", "");
    Expect.equal("the link's owner and content", "alice fresh", job.receive("seen"));
    job.localize(Collections.singletonMap("later", JobSpec.privateFile("alice", "")));
    expectOutcome(job, "later", LocalizationState.COMPLETED, "");
    Expect.eventually("the localizer has gone",
        () -> Lab.processesWith("cmdline", ContainerLocalizer.class.getName()).stream()
            .noneMatch(Lab.processesWith("cmdline", job.id().toString())::contains));
    finish(job);
  }

  @Scenario(PLUGIN)
  static void recoveredJobGetsNewFiles(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice")
        .start(new JobSpec("await look; report seen $(<file); await end")).awaitStart();
    cluster.nodeManager().kill();
    cluster.nodeManager().start();
    job.expectRunning();
    job.localize(Collections.singletonMap("file", JobSpec.privateFile("alice", "fresh")));
    expectOutcome(job, "file", LocalizationState.COMPLETED, "");
    job.send("look", "");
    Expect.equal("the content", "fresh", job.receive("seen"));
    finish(job);
  }

  /** Reports the versions of its command and of its archive. It exits 0 on TERM, as servers do. */
  private static JobSpec service(String version) throws Exception {
    return new JobSpec("trap 'exit 0' TERM\n"
        + "report run-$(wc -l <$box/starts) \"" + version + " $(<lib/version)\"; await end")
        .resource("lib", JobSpec.privateArchive("alice", version));
  }

  private static void expectOutcome(Job job, String name, LocalizationState state, String cause)
      throws Exception {
    LocalizationStatus status = job.awaitLocalization(name);
    String diagnostics = String.valueOf(status.getDiagnostics());
    Expect.equal(name + " (" + diagnostics + ")", state, status.getLocalizationState());
    Expect.contains("the cause", cause, diagnostics);
  }

  private static void expectNothingToRollBack(App app, Job job) throws IOException {
    try {
      app.node().rollbackLastReInitialization(job.id());
      throw new AssertionError("a committed upgrade was rolled back");
    } catch (YarnException e) {
      Expect.contains("the refusal", "Nothing to rollback", e.getMessage());
    }
  }
}

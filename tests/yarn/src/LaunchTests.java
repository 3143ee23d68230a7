package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.KERBEROS;
import static io.bobbin.yarn.tests.Setup.PLUGIN;
import static io.bobbin.yarn.tests.Setup.SOAK;
import static io.bobbin.yarn.tests.Setup.STANDARD;
import static io.bobbin.yarn.tests.Setup.STOCK;
import static io.bobbin.yarn.tests.Setup.VM;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.IntStream;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;

/** A job's life, from its launch to the clean-up. */
final class LaunchTests {
  /** The statuses for which some Hadoop release takes the node out of service. */
  private static final int[] NODE_FAULTS = {22, 24, 33, 34, 35, 36, 37};

  private LaunchTests() {}

  @Scenario({STOCK, STANDARD, KERBEROS})
  static void jobRunsAsItsSubmitterWithItsPrivateFiles(Cluster cluster) throws Exception {
    Expect.equal("Kerberos is on", cluster.setup() == KERBEROS,
        UserGroupInformation.isSecurityEnabled());
    for (String user : Arrays.asList("alice", "bob")) {
      Job job = cluster.submit(user).start(
          new JobSpec("report seen \"$(id -un) $(stat -Lc %U file) $(cat file) $(umask) $(nice)\"")
              .resource("file", JobSpec.privateFile(user, "secret")));
      int nice = Math.min(19, Integer.parseInt(Lab.run("nice").trim()) + Settings.NICE);
      Expect.equal("user, owner, content, umask and nice level",
          user + " " + user + " secret 0027 " + nice, job.receive("seen"));
      job.expectExit(0);
    }
  }

  @Scenario({PLUGIN, STOCK, STANDARD})
  static void killedApplicationLeavesNoProcess(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(new JobSpec("trap '' TERM; setsid sleep 9999 & (setsid sleep 9999 &)\n"
        + "report ready; await never"));
    job.receive("ready");
    Expect.that("the job has three processes", job.processes().size() >= 3);
    app.kill();
    job.expectNoProcess();
  }

  @Scenario({PLUGIN, STOCK})
  static void failingJobShowsItsStatusAndErrors(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(new JobSpec("echo out of thread >&2; exit 42"));
    Expect.contains("diagnostics", "out of thread", job.expectExit(42));
  }

  @Scenario(PLUGIN)
  static void statusesOfNodeFaultsReachTheMasterAndSpareTheNode(Cluster cluster) throws Exception {
    expectStatuses(cluster, IntStream.concat(IntStream.of(1), IntStream.of(NODE_FAULTS)));
  }

  @Scenario(SOAK)
  static void everyStatusReachesTheMasterAndSparesTheNode(Cluster cluster) throws Exception {
    expectStatuses(cluster, IntStream.range(0, 256));
  }

  @Scenario(STOCK)
  static void statusesOfNodeFaultsShowInDiagnosticsAndSpareTheNode(Cluster cluster)
      throws Exception {
    App app = cluster.submit("alice");
    for (int status : NODE_FAULTS) {
      String diagnostics = app.start(new JobSpec("exit " + status)).expectExit(1);
      Expect.contains("diagnostics", "status " + status, diagnostics);
    }
    cluster.expectHealthyNode(app);
  }

  @Scenario({PLUGIN, STOCK})
  static void failedJobIsRelaunchedUnderTheSameId(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(
        new JobSpec("echo >>tries; [ $(wc -l <tries) = 3 ] || exit 24").retries(5));
    job.expectExit(0);
    Expect.equal("starts", 3, job.starts());
  }

  @Scenario({PLUGIN, VM})
  static void jobLivesInTheNodeManagersCgroupsWhichGoWithIt(Cluster cluster) throws Exception {
    Cgroups cgroups = cluster.cgroups();
    Expect.that("the VM has cgroup v2 alone", cluster.setup() != VM || cgroups.isV2());
    Job job = cluster.submit("alice").start(new JobSpec("setsid sleep 9999 & await end"));
    job.awaitStart();
    Expect.equal("memory limit", 128L << 20, cgroups.memoryLimit(job.id()));
    for (String controller : Arrays.asList("cpu", "memory")) {
      Path actual = cgroups.holding(job.leader(), controller);
      Expect.that(actual + " is the NodeManager's",
          actual.startsWith(cgroups.of(job.id(), controller)));
    }
    job.send("end", "");
    job.expectExit(0);
    Expect.equal("processes", Collections.emptyList(), job.processes());
    for (String controller : Arrays.asList("cpu", "memory")) {
      Expect.that("the cgroup is gone", !Files.exists(cgroups.of(job.id(), controller)));
    }
  }

  @Scenario({STOCK, STANDARD})
  static void nodeManagerCountsAJobsMemoryAndKillsItPastTheLimit(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(
        new JobSpec("sleep 9999 | (head -c 200M /dev/zero; cat) | tail -c 200M").megabytes(64));
    job.expectExit(ContainerExitStatus.KILLED_EXCEEDED_PMEM);
    job.expectNoProcess();
  }

  @Scenario(PLUGIN)
  static void bobbinListsAContainerUntilTheNodeManagerIsDone(Cluster cluster) throws Exception {
    String awkward = "tab\t, caf\u00e9, \\\\ and \ud83e\uddf5";
    Job job = cluster.submit("alice").start(new JobSpec("report value \"$AWKWARD\"; await end")
        .opportunistic().env("AWKWARD", awkward));
    Expect.equal("the variable", awkward.replace("\\\\", "\\"), job.receive("value"));
    Expect.contains("bobbin ps", job.id().toString(), Lab.run("bobbin", "ps"));
    Expect.equal("user", "alice", job.inBobbin("user"));
    Expect.equal("execution type", "OPPORTUNISTIC", job.inBobbin("execution_type"));
    Expect.equal("isolation", "hadoop", job.inBobbin("isolation"));
    job.send("end", "");
    job.expectExit(0);
    Expect.eventually("the record is gone",
        () -> !Lab.run("bobbin", "ps", "--json").contains(job.id().toString()));
  }

  @Scenario(STANDARD)
  static void standardIsolationHidesOtherProcesses(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(new JobSpec(
        "report privileges \"$(grep NoNewPrivs /proc/self/status)\"\n"
        + "report users \"$(stat -c %U /proc/[0-9]* | sort -u)\""));
    Expect.equal("privileges", "NoNewPrivs:\t1", job.receive("privileges"));
    Expect.equal("owners of the processes in sight", "alice", job.receive("users"));
    job.expectExit(0);
  }

  @Scenario(PLUGIN)
  static void jobCanAskForMovableIsolation(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(new JobSpec(
        "echo here >mark; report mark $(</bobbin/work/mark)").env("BOBBIN_MOVABLE", "1"));
    Expect.equal("the work directory, by its movable path", "here", job.receive("mark"));
    job.expectExit(0);
  }

  @Scenario(PLUGIN)
  static void nodeManagerRefusesToStartWithoutBobbin(Cluster cluster) throws Exception {
    cluster.nodeManager().kill();
    Expect.contains("the NodeManager's log", "Cannot run /nowhere/bobbin",
        cluster.nodeManager().failToStart("-Dyarn.nodemanager.bobbin.path=/nowhere/bobbin"));
  }

  private static void expectStatuses(Cluster cluster, IntStream statuses) throws Exception {
    App app = cluster.submit("alice");
    for (int status : statuses.toArray()) {
      app.start(new JobSpec("exit " + status)).expectExit(status);
    }
    cluster.expectHealthyNode(app);
  }
}

package io.bobbin.yarn.tests;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import org.apache.hadoop.yarn.api.records.NodeState;

/** The node loses all that a reboot takes, while the ResourceManager and Spark's driver go on. */
final class RebootTests {
  static final Path EXCLUDED = Lab.CONF.resolve("excluded");
  private static final String REMOVE_CGROUPS = "cd /sys/fs/cgroup/$BOBBIN_TEST_CGROUP"
      + " && echo 1 >cgroup.kill && until grep -qx 'populated 0' cgroup.events; do sleep 0.1; done"
      + " && find $PWD -depth -type d -delete";

  private RebootTests() {}

  /** The emulator needs far longer time-outs than a real node. */
  @Scenario(Setup.VM_REBOOT)
  static void sparkJobRunsNoTaskTwiceThroughARebootOfItsNode(Cluster cluster) throws Exception {
    try (Submission job = Submission.ofSpark(cluster, "alice", Collections.singletonList("sum"),
        "spark.executor.instances=1", "spark.executor.cores=2", "spark.network.timeout=1500s",
        "spark.yarn.am.waitTime=600s", "spark.python.authenticate.socketTimeout=600s",
        "spark.scheduler.maxRegisteredResourcesWaitingTime=600s")) {
      job.open("map");
      job.awaitTasks("reduce", 2);
      reboot(cluster);
      job.open("reduce");
      Expect.equal("the answer", "0 30 1 25", job.finish());
      Expect.equal("attempts", Arrays.asList("map 0", "map 1", "reduce 0", "reduce 1"),
          job.attempts());
    }
  }

  /** The steps of docs/guides/maintenance.md. The node stays until its tasks are done. */
  @Scenario(Setup.MOVABLE)
  static void sparkJobOutlivesItsNodesDecommissioning(Cluster cluster) throws Exception {
    try (Submission job = Submission.ofSpark(cluster, "alice", Collections.singletonList("sum"))) {
      job.awaitTasks("map", 2);
      exclude("localhost\n", "-refreshNodes", "-g", "3600", "-server");
      Expect.eventually("the node is leaving",
          () -> cluster.client().getNodeReports(NodeState.DECOMMISSIONING).size() == 1);
      job.open("map");
      job.open("reduce");
      Expect.equal("the answer", "0 30 1 25", job.finish());
      Expect.equal("attempts", 4, job.attempts().size());
    } finally {
      exclude("", "-refreshNodes");
    }
  }

  private static void exclude(String hosts, String... rmadmin) throws Exception {
    Lab.write(EXCLUDED, hosts);
    ProcessBuilder command =
        Lab.java("root", Lab.HADOOP_CLASSPATH, "org.apache.hadoop.yarn.client.cli.RMAdminCLI");
    command.command().addAll(Arrays.asList(rmadmin));
    Lab.run(command);
  }

  private static void reboot(Cluster cluster) throws Exception {
    cluster.nodeManager().kill();
    System.out.print(Lab.run("bobbin", "checkpoint", "--all"));
    for (Path process : Lab.processesWith("cmdline", Lab.PREFIX + "/bin/container-executor")) {
      Lab.run("kill", "-KILL", process.getFileName().toString());
    }
    Lab.run("bobbin", "daemon", "stop");
    Lab.run("sh", "-c", REMOVE_CGROUPS);
    Expect.equal("the executor's processes", Collections.emptyList(),
        Lab.processesWith("environ", "USER=alice"));
    Lab.run(Lab.PREFIX + "/libexec/bobbin/bobbin-admin", "boot");
    System.out.print(Lab.run("bobbin", "restore", "--all", "--at-boot"));
    cluster.nodeManager().start();
  }
}

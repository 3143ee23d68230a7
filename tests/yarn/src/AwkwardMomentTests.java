package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.PauseTests.preempt;
import static io.bobbin.yarn.tests.QueueTests.start;
import static io.bobbin.yarn.tests.Setup.ASYNC;
import static io.bobbin.yarn.tests.Setup.FAIR;
import static io.bobbin.yarn.tests.Setup.QUEUES;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeDecommissioningEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEventType;

/** Preemptions that meet a job's start, its end, or its node's decommissioning. */
final class AwkwardMomentTests {
  private AwkwardMomentTests() {}

  @Scenario(QUEUES)
  static void victimThatHasYetToStartEndsAsPreempted(Cluster cluster) throws Exception {
    ExecutorService thread = Executors.newSingleThreadExecutor();
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      URI slow = URI.create("http://localhost:" + server.getLocalPort() + "/slow");
      App low = cluster.submit("alice", "low");
      Job victim = low.start(new JobSpec("await end").megabytes(MOST_OF_THE_NODE)
          .resource("slow", JobSpec.download(slow, 1)));
      Job urgent = preempt(cluster.submit("bob", "high"));
      Expect.eventually("the node knows of the demotion",
          () -> victim.onNode().getExecutionType() == ExecutionType.OPPORTUNISTIC);
      thread.submit(() -> DockerTests.serve(server, new byte[1]));
      Expect.contains("its diagnostics", "before it had started",
          victim.expectExit(ContainerExitStatus.PREEMPTED));
      finish(urgent);
      Queues.expectAccounts(cluster);
    } finally {
      thread.shutdown();
    }
  }

  @Scenario(QUEUES)
  static void victimThatSucceedsWhileItIsBeingPausedIsReported(Cluster cluster) throws Exception {
    Path late = Lab.write(Lab.TMP.resolve("late-bobbin"), "#!/bin/sh\n"
        + "if [ $1 = pause ]; then touch " + Job.BOXES + "/$3/end; sleep 3; fi\n"
        + "exec " + Lab.PREFIX.resolve("bin/bobbin") + " \"$@\"\n");
    Lab.run("chmod", "755", late.toString());
    cluster.nodeManager().restart("-Dyarn.nodemanager.bobbin.path=" + late);
    try {
      Job victim = start(cluster.submit("alice", "low"));
      Job urgent = preempt(cluster.submit("bob", "high"));
      victim.expectExit(0);
      finish(urgent);
      Queues.expectAccounts(cluster);
    } finally {
      cluster.nodeManager().kill();
    }
  }

  @Scenario({QUEUES, FAIR})
  static void victimGoesOnWhileItsNodeIsDecommissioned(Cluster cluster) throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    tell(cluster, new RMNodeEvent(drain(cluster, victim), RMNodeEventType.RECOMMISSION));
    victim.expectType(cluster, ExecutionType.GUARANTEED);
    finish(victim);
    Queues.expectAccounts(cluster);
  }

  @Scenario(ASYNC)
  static void victimThatRunsOnADrainingNodeIsNotGivenUp(Cluster cluster) throws Exception {
    long began = System.currentTimeMillis();
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    drain(cluster, victim);
    long worked = System.currentTimeMillis() - began;
    try (SecondNode room = new SecondNode("/bin/false")) {
      victim.expectNoEndFor(worked + 2000, "it is not sent to " + room.host());
      finish(victim);
    } finally {
      cluster.resourceManagers().restart(); // It would wait ten minutes for the second node.
    }
  }

  /** Its master is silent, or the victim could be granted its room before the node has shrunk. */
  private static NodeId drain(Cluster cluster, Job victim) throws Exception {
    Job urgent = preempt(cluster.submit("bob", "high"));
    Expect.eventually("the victim is paused",
        () -> victim.onNode().getContainerSubState() == ContainerSubState.PAUSED);
    NodeId node = cluster.scheduler().getRMContainer(victim.id()).getNodeId();
    tell(cluster, new RMNodeDecommissioningEvent(node, 3600));
    finish(urgent);
    Expect.eventually("the node has no room for new containers",
        () -> cluster.scheduler().getSchedulerNode(node).getTotalResource().getMemorySize() == 0);
    Thread.sleep(1000); // For the NodeManager to hear of that, if it is going to.
    victim.expectRunning();
    return node;
  }

  private static void tell(Cluster cluster, RMNodeEvent event) {
    cluster.resourceManagers().active().getRMContext().getDispatcher().getEventHandler()
        .handle(event);
  }
}

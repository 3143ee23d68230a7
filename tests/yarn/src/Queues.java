package io.bobbin.yarn.tests;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/** Two queues: {@code low} may fill the cluster, until {@code high} wants its three quarters. */
final class Queues {
  private static final String ROOT = "yarn.scheduler.capacity.root.";
  private static final String RM = "yarn.resourcemanager.";
  private static final String PREEMPTION = RM + "monitor.capacity.preemption.";

  private Queues() {}

  static void describe(Settings settings, Setup setup) throws Exception {
    if (setup == Setup.FAIR) {
      describeFair(settings);
      return;
    }
    settings.set(ROOT + "queues", "low,high,other");
    for (String queue : Arrays.asList("low", "high", "other")) {
      settings.set(ROOT + queue + ".user-limit-factor", 100);
    }
    settings.set(ROOT + "low.capacity", 20);
    settings.set(ROOT + "high.capacity", 75);
    settings.set(ROOT + "other.capacity", 5);
    settings.set(RM + "scheduler.monitor.enable", true);
    if (setup.hasPlugin()) {
      settings.paste("bobbin", "settings", "resourcemanager");
    }
    if (setup == Setup.ASYNC) {
      settings.set("yarn.scheduler.capacity.schedule-asynchronously.enable", true);
    }
    settings.set(PREEMPTION + "total_preemption_per_round", 1);
    settings.set(PREEMPTION + "natural_termination_factor", 1);
    if (!setup.hasHadoopsWaits()) {
      settings.set(PREEMPTION + "monitoring_interval", 200);
      settings.set(PREEMPTION + "max_wait_before_kill", 500);
    }
  }

  /** What the queues, the nodes and the metrics each count must be what is really guaranteed. */
  static void expectAccounts(Cluster cluster) throws Exception {
    String[] figures = new String[1];
    try {
      Expect.eventually("the accounts agree", () -> {
        List<Long> all = accounts((AbstractYarnScheduler<?, ?>) cluster.scheduler());
        figures[0] = all.toString();
        return new HashSet<>(all).size() == 1 && pending(cluster) == 0;
      });
    } catch (AssertionError e) {
      throw new AssertionError(figures[0] + ", with " + pending(cluster) + " MB pending", e);
    }
    Expect.that("the ResourceManager has met no event that it cannot handle",
        !Lab.read(Lab.ROOT.resolve("resourcemanager.log")).contains("Invalid event"));
  }

  static void awaitRequestForRoom(Cluster cluster, App app, Job victim) throws Exception {
    Expect.eventually("the victim asks for its room",
        () -> !app.endOf(victim.id()).isPresent() && pending(cluster) > 0);
  }

  private static long pending(Cluster cluster) {
    return cluster.scheduler().getRootQueueMetrics().getPendingMB();
  }

  private static List<Long> accounts(AbstractYarnScheduler<?, ?> scheduler) throws IOException {
    long real = scheduler.getSchedulerApplications().values().stream()
        .flatMap(each -> each.getCurrentAppAttempt().getLiveContainers().stream())
        .filter(each -> each.getExecutionType() == ExecutionType.GUARANTEED)
        .mapToLong(each -> each.getAllocatedResource().getMemorySize()).sum();
    long nodes = scheduler.getNodeTracker().getAllNodes().stream()
        .mapToLong(each -> each.getAllocatedResource().getMemorySize()).sum();
    long leaves = 0;
    for (String name : Arrays.asList("low", "high", "other")) {
      leaves += (scheduler instanceof CapacityScheduler
          ? ((CapacityScheduler) scheduler).getQueue(name).getUsedResources()
          : ((FairScheduler) scheduler).getQueueManager().getQueue(name).getResourceUsage())
          .getMemorySize();
    }
    return Arrays.asList(real, nodes, leaves, scheduler.getRootQueueMetrics().getAllocatedMB());
  }

  /** This scheduler takes no container that would leave an application below its share. */
  private static void describeFair(Settings settings) throws Exception {
    settings.paste("bobbin", "settings", "resourcemanager", "--fair");
    settings.set("yarn.scheduler.fair.allocation.file", Lab.write(Lab.CONF.resolve("fair.xml"),
        "<allocations><queue name='high'/><queue name='low'><weight>0</weight></queue>"
            + "<queue name='other'><weight>0</weight></queue>"
            + "<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>"
            + "<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>"
            + "<defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>"
            + "</allocations>"));
    settings.set("yarn.scheduler.fair.waitTimeBeforeKill", 500);
    settings.set("yarn.scheduler.fair.waitTimeBeforeNextStarvationCheck", 500);
    settings.set("yarn.scheduler.fair.preemption.cluster-utilization-threshold", 0.1);
    settings.set("yarn.scheduler.increment-allocation-mb", 64);
  }
}

package io.bobbin.yarn;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.server.metrics.OpportunisticSchedulerMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;

/**
 * Takes a running container out of its queue's and its node's accounts, and puts it back. Hadoop's
 * own demotion waits for the ApplicationMaster, so this uses the steps of a release and of a
 * recovery instead. The caller holds the scheduler's lock.
 *
 * <p>A demoted container is on no node's list, so that no preemption counts on its room again.
 */
final class Ledger {
  /** The scheduler's {@code completedContainerInternal}. */
  interface Release {
    void run(RMContainer container, ContainerStatus status, RMContainerEventType event);
  }

  private final AbstractYarnScheduler<?, ?> scheduler;
  private final Release release;

  Ledger(AbstractYarnScheduler<?, ?> scheduler, Release release) {
    this.scheduler = scheduler;
    this.release = release;
  }

  void demote(RMContainer victim, RMContext context) {
    strike(victim);
    victim.getContainer().setExecutionType(ExecutionType.OPPORTUNISTIC);
    attemptOf(victim).addRMContainer(victim.getContainerId(), victim);
    keepFromMaster(victim);
    // It is still there, for whatever must not run beside it.
    context.getAllocationTagsManager()
        .addContainer(victim.getNodeId(), victim.getContainerId(), tagsOf(victim));
    OpportunisticSchedulerMetrics.getMetrics().incrAllocatedOppContainers(1);
  }

  void promote(RMContainer victim) {
    SchedulerApplicationAttempt attempt = attemptOf(victim);
    SchedulerNode node = scheduler.getSchedulerNode(victim.getNodeId());
    unlist(victim);
    victim.getContainer().setExecutionType(ExecutionType.GUARANTEED);
    node.recoverContainer(victim);
    attempt.getQueue().recoverContainer(scheduler.getClusterResource(), attempt, victim);
    call(attempt, "recoverContainer", new Class<?>[] {SchedulerNode.class, RMContainer.class},
        node, victim);
    keepFromMaster(victim);
    OpportunisticSchedulerMetrics.getMetrics().incrReleasedOppContainers(1);
  }

  /** The container itself ignores ACQUIRED by now, so neither its node nor its master hears. */
  void strike(RMContainer container) {
    scheduler.getSchedulerNode(container.getNodeId())
        .releaseContainer(container.getContainerId(), /* releasedByNode= */ true);
    release.run(container,
        SchedulerUtils.createAbnormalContainerStatus(container.getContainerId(), "Demoted"),
        RMContainerEventType.ACQUIRED);
  }

  void unlist(RMContainer container) {
    call(attemptOf(container), "removeRMContainer", new Class<?>[] {ContainerId.class},
        container.getContainerId());
  }

  /** One that an earlier attempt started is listed as recovered each time that it is added. */
  void keepFromMaster(RMContainer container) {
    SchedulerApplicationAttempt attempt = attemptOf(container);
    try {
      ((Collection<?>) Internals.field(SchedulerApplicationAttempt.class,
          "recoveredPreviousAttemptContainers", attempt)).remove(container.getContainer());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  SchedulerApplicationAttempt attemptOf(RMContainer container) {
    return scheduler.getCurrentAttemptForContainer(container.getContainerId());
  }

  static Set<String> tagsOf(RMContainer container) {
    Set<String> tags = container.getAllocationTags();
    return tags == null ? new HashSet<>() : new HashSet<>(tags);
  }

  /** For methods whose return type differs between Hadoop's releases. */
  private static void call(SchedulerApplicationAttempt attempt, String name, Class<?>[] types,
      Object... arguments) {
    try {
      SchedulerApplicationAttempt.class.getMethod(name, types).invoke(attempt, arguments);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }
}

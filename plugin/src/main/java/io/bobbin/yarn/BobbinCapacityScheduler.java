package io.bobbin.yarn;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.protocolrecords.NMContainerStatus;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The CapacityScheduler, but a victim on a node that can pause is demoted in place of being killed.
 * Named in {@code yarn.resourcemanager.scheduler.class}; it needs {@link BobbinPreemptionPolicy}.
 */
public class BobbinCapacityScheduler extends CapacityScheduler {
  private static final Logger LOG = LoggerFactory.getLogger(BobbinCapacityScheduler.class);

  @SuppressWarnings("this-escape") // Its constructor only keeps the reference.
  private final Victims victims =
      new Victims(this, this::getRMContext, writeLock, this::completedContainerInternal);
  private volatile boolean hasPolicy;

  /** For the policy, without which nothing is demoted. */
  Victims shareVictims() {
    hasPolicy = true;
    return victims;
  }

  @Override
  public void setRMContext(RMContext context) {
    super.setRMContext(context);
    NodeEvents.install(context);
  }

  @Override
  public void updateNodeResource(RMNode node, ResourceOption size) {
    super.updateNodeResource(node, NodeEvents.sizeFor(this, node, size));
  }

  @Override
  public void markContainerForKillable(RMContainer container) {
    if (!hasPolicy) {
      LOG.warn("Killing {}: {} lacks {}", container.getContainerId(),
          YarnConfiguration.RM_SCHEDULER_MONITOR_POLICIES, BobbinPreemptionPolicy.class.getName());
    }
    if (!hasPolicy || !victims.spare(container)) {
      super.markContainerForKillable(container);
    }
  }

  /** Some ApplicationMasters answer a warning by killing the victim themselves. */
  @Override
  public void markContainerForPreemption(ApplicationAttemptId attempt, RMContainer container) {
    if (!hasPolicy || !victims.needsNoWarning(container)) {
      super.markContainerForPreemption(attempt, container);
    }
  }

  @Override
  public Allocation allocate(ApplicationAttemptId attempt, List<ResourceRequest> ask,
      List<SchedulingRequest> placed, List<ContainerId> release, List<String> banned,
      List<String> unbanned, ContainerUpdates updates) {
    return victims.heartbeat(attempt, ask, updates,
        all -> super.allocate(attempt, all, placed, release, banned, unbanned, updates));
  }

  @Override
  public void recoverContainersOnNode(List<NMContainerStatus> reports, RMNode node) {
    victims.recover(reports, () -> super.recoverContainersOnNode(reports, node));
  }

  @Override
  public String moveApplication(ApplicationId application, String queue) throws YarnException {
    return victims.move(application, () -> super.moveApplication(application, queue));
  }

  @Override
  public void handle(SchedulerEvent event) {
    victims.hear(event, () -> super.handle(event));
  }
}

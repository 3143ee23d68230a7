package io.bobbin.yarn;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.protocolrecords.NMContainerStatus;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/**
 * The FairScheduler, but a victim on a node that can pause is demoted in place of being killed.
 * Named in {@code yarn.resourcemanager.scheduler.class}.
 */
public class BobbinFairScheduler extends FairScheduler {
  @SuppressWarnings("this-escape") // Its constructor only keeps the reference.
  private final Victims victims =
      new Victims(this, this::getRMContext, writeLock, this::completedContainerInternal);

  @Override
  public void setRMContext(RMContext context) {
    super.setRMContext(context);
    NodeEvents.install(context);
  }

  @Override
  public void updateNodeResource(RMNode node, ResourceOption size) {
    super.updateNodeResource(node, NodeEvents.sizeFor(this, node, size));
  }

  /** Its preemption thread kills through this. A victim that is given up comes here too. */
  @Override
  public void completedContainer(RMContainer container, ContainerStatus status,
      RMContainerEventType event) {
    boolean preempts = container != null && event == RMContainerEventType.KILL
        && SchedulerUtils.PREEMPTED_CONTAINER.equals(status.getDiagnostics());
    if (!preempts || !victims.spare(container)) {
      victims.steadily(() -> super.completedContainer(container, status, event));
    }
  }

  /** Some ApplicationMasters answer a warning by killing the victim themselves. */
  @Override
  public Allocation allocate(ApplicationAttemptId attempt, List<ResourceRequest> ask,
      List<SchedulingRequest> placed, List<ContainerId> release, List<String> banned,
      List<String> unbanned, ContainerUpdates updates) {
    Allocation allocation = victims.heartbeat(attempt, ask, updates,
        all -> super.allocate(attempt, all, placed, release, banned, unbanned, updates));
    if (allocation.getStrictContainerPreemptions() != null) {
      allocation.getStrictContainerPreemptions()
          .removeIf(id -> victims.needsNoWarning(getRMContainer(id)));
    }
    return allocation;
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

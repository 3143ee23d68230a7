package io.bobbin.yarn;

import java.util.Collections;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.server.api.ContainerType;
import org.apache.hadoop.yarn.server.api.records.OpportunisticContainersStatus;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeUpdateContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;

/** What the ResourceManager knows of nodes that pause, and tells them about their containers. */
final class NodeNotices {
  private NodeNotices() {}

  static boolean canPause(SchedulerNode node) {
    OpportunisticContainersStatus status =
        node == null ? null : node.getRMNode().getOpportunisticContainersStatus();
    return status != null && status.getEstimatedQueueWaitTime() == Signs.CAN_PAUSE;
  }

  /** A node that is draining is sent no tokens. It resumes its victims by itself. */
  static boolean isInService(RMContext context, RMContainer subject) {
    RMNode node = context.getRMNodes().get(subject.getNodeId());
    return node != null && node.getState() == NodeState.RUNNING;
  }

  /** The node's next heartbeat gets a new token, with the present execution type and the signs. */
  static void send(RMContext context, RMContainer subject, String... signs) {
    if (!isInService(context, subject)) {
      return;
    }
    Container container = subject.getContainer();
    RMApp app = context.getRMApps().get(subject.getApplicationAttemptId().getApplicationId());
    Set<String> tags = Ledger.tagsOf(subject);
    Collections.addAll(tags, signs);
    container.setVersion(container.getVersion() + 1);
    Token token = context.getContainerTokenSecretManager().createContainerToken(container.getId(),
        container.getVersion(), container.getNodeId(), app.getUser(), container.getResource(),
        container.getPriority(), subject.getCreationTime(),
        app.getApplicationSubmissionContext().getLogAggregationContext(),
        subject.getNodeLabelExpression(),
        subject.isAMContainer() ? ContainerType.APPLICATION_MASTER : ContainerType.TASK,
        container.getExecutionType(), container.getAllocationRequestId(), tags);
    Container update = Container.newInstance(container.getId(), container.getNodeId(),
        container.getNodeHttpAddress(), container.getResource(), container.getPriority(), token,
        container.getExecutionType());
    ContainerUpdateType type = container.getExecutionType() == ExecutionType.GUARANTEED
        ? ContainerUpdateType.PROMOTE_EXECUTION_TYPE : ContainerUpdateType.DEMOTE_EXECUTION_TYPE;
    context.getDispatcher().getEventHandler().handle(new RMNodeUpdateContainerEvent(
        container.getNodeId(), Collections.singletonMap(update, type)));
  }
}

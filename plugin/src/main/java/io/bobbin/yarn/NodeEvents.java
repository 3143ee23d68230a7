package io.bobbin.yarn;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeResourceUpdateEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeStatusEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.YarnScheduler;

/** Amends the ResourceManager's events about a node, where they would cost the node its victims. */
final class NodeEvents implements EventHandler<RMNodeEvent> {
  private final RMContext context;

  private NodeEvents(RMContext context) {
    this.context = context;
  }

  /** A scheduler is given its context before Hadoop's own listener joins, so this hears first. */
  static void install(RMContext context) {
    context.getDispatcher().register(RMNodeEventType.class, new NodeEvents(context));
  }

  @Override
  public void handle(RMNodeEvent event) {
    if (event instanceof RMNodeStatusEvent) {
      showAsGuaranteed(((RMNodeStatusEvent) event).getContainers());
    } else if (event instanceof RMNodeResourceUpdateEvent) {
      keepSizeIfDraining((RMNodeResourceUpdateEvent) event);
    }
  }

  /**
   * Hadoop looks for lost containers whenever a heartbeat seems to lack one, as happens when one is
   * being killed, and then overlooks every opportunistic one. It has no other use for their type.
   */
  private static void showAsGuaranteed(List<ContainerStatus> reports) {
    reports.stream().filter(each -> each.getState() == ContainerState.RUNNING
        && each.getExecutionType() != ExecutionType.GUARANTEED)
        .forEach(each -> each.setExecutionType(ExecutionType.GUARANTEED));
  }

  /**
   * Hadoop shrinks a draining node to its guaranteed containers. A NodeManager that heard of that
   * would never again have room for a victim.
   */
  private void keepSizeIfDraining(RMNodeResourceUpdateEvent update) {
    RMNode node = context.getRMNodes().get(update.getNodeId());
    if (node != null && node.getState() == NodeState.DECOMMISSIONING) {
      int timeout = update.getResourceOption().getOverCommitTimeout();
      Internals.set(RMNodeResourceUpdateEvent.class, "resourceOption", update,
          ResourceOption.newInstance(node.getTotalCapability(), timeout));
    }
  }

  /** The scheduler, which is given the same size next, must still see no room there. */
  static ResourceOption sizeFor(YarnScheduler scheduler, RMNode node, ResourceOption size) {
    SchedulerNode known = scheduler.getSchedulerNode(node.getNodeID());
    return known == null || node.getState() == NodeState.RUNNING ? size
        : ResourceOption.newInstance(known.getAllocatedResource(), size.getOverCommitTimeout());
  }
}

package io.bobbin.yarn;

import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeStatusEvent;

/**
 * Keeps the ResourceManager from taking a node's victims for lost. It looks for lost containers
 * whenever a heartbeat seems to lack one, as happens when one is being killed, and it then
 * overlooks every opportunistic container in that heartbeat. It has no other use for their type.
 */
final class NodeReports implements EventHandler<RMNodeEvent> {
  private NodeReports() {}

  /** A scheduler is given its context before Hadoop's own listener joins, so this hears first. */
  static void install(RMContext context) {
    context.getDispatcher().register(RMNodeEventType.class, new NodeReports());
  }

  @Override
  public void handle(RMNodeEvent event) {
    if (event instanceof RMNodeStatusEvent) {
      ((RMNodeStatusEvent) event).getContainers().stream()
          .filter(each -> each.getState() == ContainerState.RUNNING)
          .forEach(each -> each.setExecutionType(ExecutionType.GUARANTEED));
    }
  }
}

package io.bobbin.yarn;

import static io.bobbin.yarn.Internals.field;

import java.util.Map;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerScheduler;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerSchedulerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerSchedulerEventType;
import org.apache.hadoop.yarn.server.nodemanager.metrics.NodeManagerMetrics;

/**
 * Keeps containers that were running before a restart out of the node's queue.
 *
 * <p>Hadoop's scheduler counts such a container's resources at recovery, and then queues it until
 * there is room for it a second time. On a busy node with opportunistic containers turned on there
 * never is: the job runs unwatched, and its kill sends no signal. No setting replaces the
 * scheduler, so this class steps in front of it by reflection.
 */
final class RecoveryBypass implements EventHandler<ContainerSchedulerEvent> {
  private final ContainerScheduler scheduler;
  private final Map<?, ?> counted;
  private final NodeManagerMetrics metrics;

  private RecoveryBypass(ContainerScheduler scheduler) throws ReflectiveOperationException {
    this.scheduler = scheduler;
    counted = (Map<?, ?>) field(ContainerScheduler.class, "runningContainers", scheduler);
    metrics = (NodeManagerMetrics) field(ContainerScheduler.class, "metrics", scheduler);
  }

  /** Must precede the dispatcher's start. */
  static void install(Dispatcher events, ContainerScheduler scheduler)
      throws ReflectiveOperationException {
    Map<?, ?> handlers = (Map<?, ?>) field(AsyncDispatcher.class, "eventDispatchers", events);
    handlers.remove(ContainerSchedulerEventType.class);
    events.register(ContainerSchedulerEventType.class, new RecoveryBypass(scheduler));
  }

  @Override
  public void handle(ContainerSchedulerEvent event) {
    if (event.getType() == ContainerSchedulerEventType.SCHEDULE_CONTAINER
        && counted.containsKey(event.getContainer().getContainerId())) {
      reacquire(event.getContainer());
    } else {
      scheduler.handle(event);
    }
  }

  private void reacquire(Container container) {
    if (container.getContainerTokenIdentifier().getExecutionType() == ExecutionType.OPPORTUNISTIC) {
      metrics.startOpportunisticContainer(container.getResource());
    }
    container.sendLaunchEvent();
  }
}

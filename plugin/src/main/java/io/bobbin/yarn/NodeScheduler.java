package io.bobbin.yarn;

import static io.bobbin.yarn.Internals.field;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.monitor.ContainersMonitor;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerScheduler;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerSchedulerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerSchedulerEventType;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.UpdateContainerSchedulerEvent;
import org.apache.hadoop.yarn.server.nodemanager.metrics.NodeManagerMetrics;

/**
 * Steps in front of the NodeManager's scheduler, which no setting replaces, by reflection.
 *
 * <p>With an opportunistic queue, Hadoop's keeps a guaranteed container waiting for vcores that the
 * ResourceManager may never have counted. It pauses only when a guaranteed container arrives, so a
 * demotion that comes later, or the promotion of a paused container, makes no room. And it queues
 * a container that was running before a restart until there is room for it a second time.
 */
final class NodeScheduler implements EventHandler<ContainerSchedulerEvent> {
  /** Hadoop's scheduler is not given this one. */
  static final ContainerSchedulerEvent TICK =
      new ContainerSchedulerEvent(null, ContainerSchedulerEventType.RECOVERY_COMPLETED);

  private final ContainerScheduler scheduler;
  private final boolean pauses;
  private final Map<ContainerId, Container> running;
  private final Map<ContainerId, Container> makingWay;
  private final Map<ContainerId, Container> queuedGuaranteed;
  private final Map<ContainerId, Container> queuedOpportunistic;
  private final NodeManagerMetrics metrics;
  private final Method startPending;
  /** Not those that were recovered as paused, which also pass through SCHEDULED. */
  private final Set<Container> arrived = Collections.newSetFromMap(new WeakHashMap<>());
  private volatile ContainerId latestGuaranteed;

  private NodeScheduler(ContainerScheduler scheduler, boolean pauses)
      throws ReflectiveOperationException {
    this.scheduler = scheduler;
    this.pauses = pauses;
    running = containers("runningContainers");
    makingWay = containers("oppContainersToKill");
    queuedGuaranteed = containers("queuedGuaranteedContainers");
    queuedOpportunistic = containers("queuedOpportunisticContainers");
    metrics = (NodeManagerMetrics) field(ContainerScheduler.class, "metrics", scheduler);
    startPending =
        ContainerScheduler.class.getDeclaredMethod("startPendingContainers", boolean.class);
    startPending.setAccessible(true);
  }

  /** Must precede the dispatcher's start. */
  static NodeScheduler install(Dispatcher events, ContainerScheduler scheduler, boolean pauses)
      throws ReflectiveOperationException {
    Map<?, ?> handlers = (Map<?, ?>) field(AsyncDispatcher.class, "eventDispatchers", events);
    handlers.remove(ContainerSchedulerEventType.class);
    NodeScheduler installed = new NodeScheduler(scheduler, pauses);
    events.register(ContainerSchedulerEventType.class, installed);
    return installed;
  }

  static boolean isOpportunistic(Container container) {
    return container.getContainerTokenIdentifier().getExecutionType()
        == ExecutionType.OPPORTUNISTIC;
  }

  /** The container that a pause makes room for; null if none has come since a restart. */
  ContainerId latestGuaranteed() {
    return latestGuaranteed;
  }

  @Override
  public void handle(ContainerSchedulerEvent event) {
    Container container = event.getContainer();
    boolean arrives = event.getType() == ContainerSchedulerEventType.SCHEDULE_CONTAINER;
    if (arrives) {
      arrived.add(container);
    }
    if (event == TICK) {
      catchUp();
    } else if (isUnstartedVictim(container)) {
      queuedGuaranteed.remove(container.getContainerId());
      container.sendKillEvent(ContainerExitStatus.PREEMPTED, "Preempted before it had started");
    } else if (arrives && running.containsKey(container.getContainerId())) {
      reacquire(container);
    } else {
      if (arrives && !isOpportunistic(container)) {
        latestGuaranteed = container.getContainerId();
      } else if (event instanceof UpdateContainerSchedulerEvent) {
        noteUpdate((UpdateContainerSchedulerEvent) event);
      }
      scheduler.handle(event);
    }
    if (pauses) {
      pauseWhatDoesNotFit();
    }
    if (!queuedGuaranteed.isEmpty() && (makingWay.isEmpty() || event == TICK)) {
      startGuaranteed();
    }
  }

  /** It has no work to keep, and in the queue no limit would end its wait. */
  private boolean isUnstartedVictim(Container container) {
    return arrived.contains(container) && !running.containsKey(container.getContainerId())
        && container.getContainerState() == ContainerState.SCHEDULED
        && Signs.isOn(container.getContainerTokenIdentifier(), Signs.DEMOTED);
  }

  /** A container ignores a pause until it runs, and does not pass on an update while recovering. */
  private void catchUp() {
    makingWay.values()
        .removeIf(each -> pauses && each.getContainerState() == ContainerState.RUNNING);
    for (Container each : new ArrayList<>(queuedOpportunistic.values())) {
      if (!isOpportunistic(each)) {
        queuedGuaranteed.put(each.getContainerId(),
            queuedOpportunistic.remove(each.getContainerId()));
      }
    }
  }

  private void noteUpdate(UpdateContainerSchedulerEvent update) {
    Container container = update.getContainer();
    if (update.isExecTypeUpdate() && update.isIncrease()) {
      latestGuaranteed = container.getContainerId();
    }
    // Hadoop counts a container as it was when it started, and uncounts it as it is.
    if (update.isExecTypeUpdate() && running.containsKey(container.getContainerId())) {
      if (update.isIncrease()) {
        metrics.completeOpportunisticContainer(container.getResource());
      } else {
        metrics.startOpportunisticContainer(container.getResource());
      }
    }
  }

  /** Newest first, as Hadoop does. */
  private void pauseWhatDoesNotFit() {
    ContainersMonitor node = scheduler.getContainersMonitor();
    List<Container> staying = new ArrayList<>(running.values());
    staying.removeIf(each -> makingWay.containsKey(each.getContainerId()));
    long megabytes = -(node.getPmemAllocatedForContainers() >> 20);
    long vcores = -node.getVCoresAllocatedForContainers();
    for (Collection<Container> containers : Arrays.asList(staying, queuedGuaranteed.values())) {
      megabytes += containers.stream().mapToLong(each -> each.getResource().getMemorySize()).sum();
      vcores += containers.stream().mapToLong(each -> each.getResource().getVirtualCores()).sum();
    }
    Collections.reverse(staying);
    for (Container each : staying) {
      if ((megabytes > 0 || vcores > 0) && isOpportunistic(each)
          && each.getContainerState() == ContainerState.RUNNING) {
        makingWay.put(each.getContainerId(), each);
        each.sendPauseEvent("Container Paused to make room for Guaranteed Container");
        megabytes -= each.getResource().getMemorySize();
        vcores -= each.getResource().getVirtualCores();
      }
    }
  }

  /** Whether they fit or not, as on a node without an opportunistic queue. */
  private void startGuaranteed() {
    try {
      startPending.invoke(scheduler, true);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
    metrics.setQueuedContainers(queuedOpportunistic.size(), queuedGuaranteed.size());
  }

  private void reacquire(Container container) {
    if (isOpportunistic(container)) {
      metrics.startOpportunisticContainer(container.getResource());
    }
    container.sendLaunchEvent();
  }

  @SuppressWarnings("unchecked")
  private Map<ContainerId, Container> containers(String name) throws ReflectiveOperationException {
    return (Map<ContainerId, Container>) field(ContainerScheduler.class, name, scheduler);
  }
}

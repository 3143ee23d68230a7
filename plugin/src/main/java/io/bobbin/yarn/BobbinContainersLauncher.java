package io.bobbin.yarn;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import java.util.WeakHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.LocalDirsHandlerService;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.ContainerManagerImpl;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.application.Application;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEventType;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerImpl;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.ContainerLaunch;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.ContainersLauncher;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.ContainersLauncherEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.RecoverPausedContainerLaunch;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.scheduler.ContainerScheduler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets a container be paused more than once, and resumed or killed after a NodeManager restart. It
 * also installs {@link NodeScheduler} and {@link PauseWatch}, and says that the node can pause.
 * Named in {@code yarn.nodemanager.containers-launcher.class}.
 */
public class BobbinContainersLauncher extends ContainersLauncher {
  private static final Logger LOG = LoggerFactory.getLogger(BobbinContainersLauncher.class);
  private static final Set<ContainerState> UNSCHEDULED =
      EnumSet.of(ContainerState.NEW, ContainerState.LOCALIZING);
  private static final Set<ContainerState> RECOVERING =
      EnumSet.of(ContainerState.NEW, ContainerState.LOCALIZING, ContainerState.SCHEDULED);
  private static final long RECOVERY_POLL_MS = 50;

  private final Set<Container> recoveredPaused = Collections.newSetFromMap(new WeakHashMap<>());
  private Context node;
  private Dispatcher events;
  private ContainerExecutor executor;
  private LocalDirsHandlerService dirs;
  private ContainerManagerImpl manager;
  private PauseWatch watch;

  @Override
  public void init(Context context, Dispatcher dispatcher, ContainerExecutor containerExecutor,
      LocalDirsHandlerService dirsHandler, ContainerManagerImpl containerManager) {
    super.init(context, dispatcher, containerExecutor, dirsHandler, containerManager);
    node = context;
    events = dispatcher;
    executor = containerExecutor;
    dirs = dirsHandler;
    manager = containerManager;
    // Hadoop's own listener joins later, so this hears first.
    events.register(ContainerEventType.class, (EventHandler<ContainerEvent>) this::settlePause);
  }

  @Override
  protected void serviceInit(Configuration conf) throws Exception {
    boolean pauses = executor instanceof BobbinContainerExecutor
        && conf.getBoolean(YarnConfiguration.NM_CONTAINER_QUEUING_USE_PAUSE_FOR_PREEMPTION, false);
    ContainerScheduler hadoops = manager.getContainerScheduler();
    NodeScheduler scheduler = NodeScheduler.install(events, hadoops, pauses);
    if (executor instanceof BobbinContainerExecutor) {
      Internals.open(ContainerImpl.class, "version"); // So that a release without it fails now.
      ((BobbinContainerExecutor) executor).namePreemptorsBy(scheduler::latestGuaranteed);
      watch = new PauseWatch(node, events, (BobbinContainerExecutor) executor);
      events.register(ContainerEventType.class, watch);
    }
    if (pauses && Signs.canPause(conf)) {
      hadoops.getOpportunisticContainersStatus().setEstimatedQueueWaitTime(Signs.CAN_PAUSE);
    }
    events.register(ContainerEventType.class, new LocalizerRetirement(node, events));
    super.serviceInit(conf);
  }

  @Override
  protected void serviceStart() throws Exception {
    if (watch != null) {
      watch.start();
    }
    super.serviceStart();
  }

  @Override
  protected void serviceStop() throws Exception {
    if (watch != null) {
      watch.stop();
    }
    super.serviceStop();
  }

  @Override
  public void handle(ContainersLauncherEvent event) {
    Container container = event.getContainer();
    switch (event.getType()) {
      case PAUSE_CONTAINER:
        setPaused(container, true);
        break;
      case RESUME_CONTAINER:
        setPaused(container, false);
        break;
      case RECOVER_PAUSED_CONTAINER:
        recoverPaused(container);
        break;
      case RECOVER_CONTAINER:
        undoUnrecordedPause(container);
        super.handle(event);
        break;
      default:
        super.handle(event);
    }
  }

  /** Hadoop never cleans up after a job that succeeds while it is being paused, nor reports it. */
  private void settlePause(ContainerEvent event) {
    Container container = node.getContainers().get(event.getContainerID());
    if (event.getType() == ContainerEventType.CONTAINER_EXITED_WITH_SUCCESS && container != null
        && container.getContainerState() == ContainerState.PAUSING) {
      container.handle(
          new ContainerEvent(event.getContainerID(), ContainerEventType.CONTAINER_PAUSED));
    }
  }

  private void setPaused(Container container, boolean paused) {
    if (!running.containsKey(container.getContainerId())) {
      return;
    }
    try {
      new PauseSwitch(container).set(paused);
    } catch (IOException e) {
      LOG.warn("Cannot {} {}", paused ? "pause" : "resume", container.getContainerId(), e);
    }
  }

  /**
   * The container asks for this once it is scheduled. If the scheduler finds room for it while it
   * is not in PAUSED, the scheduler asks too, in place of a resume that it never sends.
   */
  private void recoverPaused(Container container) {
    boolean scheduled = !UNSCHEDULED.contains(container.getContainerState());
    if (!scheduled || !recoveredPaused.add(container)) {
      containerLauncher.execute(() -> resumeOnceRecovered(container));
      return;
    }
    ContainerLaunch launch = new RecoveredPausedLaunch(container);
    running.put(container.getContainerId(), launch);
    containerLauncher.submit(launch);
  }

  /** A launcher gets no event when a container changes state. */
  private static void resumeOnceRecovered(Container container) {
    try {
      while (RECOVERING.contains(container.getContainerState())) {
        Thread.sleep(RECOVERY_POLL_MS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return;
    }
    if (container.getContainerState() == ContainerState.PAUSED) {
      container.sendLaunchEvent();
    }
  }

  /** The NodeManager records a pause after it has happened, and may have died in between. */
  private void undoUnrecordedPause(Container container) {
    if (!NodeScheduler.isOpportunistic(container)
        && container.getContainerTokenIdentifier().getVersion() == 0) {
      return;
    }
    try {
      executor.resumeContainer(container);
    } catch (UncheckedIOException | UnsupportedOperationException e) {
      LOG.info("Recovering {} as it is: {}", container.getContainerId(), e.getMessage());
    }
  }

  private Application applicationOf(Container container) {
    return node.getApplications()
        .get(container.getContainerId().getApplicationAttemptId().getApplicationId());
  }

  /**
   * Hadoop's launch object never clears its pause flag, and then ignores a second pause. Its pause
   * and resume use no other state, so each gets an object of its own, which is never launched.
   */
  private final class PauseSwitch extends ContainerLaunch {
    PauseSwitch(Container subject) {
      super(node, getConfig(), events, executor, applicationOf(subject), subject, dirs, manager);
    }

    void set(boolean paused) throws IOException {
      shouldPauseContainer.set(!paused);
      if (paused) {
        pauseContainer();
      } else {
        resumeContainer();
      }
    }
  }

  /** Hadoop's class is not marked as launched, so its container would be sent no signal. */
  private final class RecoveredPausedLaunch extends RecoverPausedContainerLaunch {
    RecoveredPausedLaunch(Container subject) {
      super(node, getConfig(), events, executor, applicationOf(subject), subject, dirs, manager);
      containerAlreadyLaunched.set(true);
    }
  }
}

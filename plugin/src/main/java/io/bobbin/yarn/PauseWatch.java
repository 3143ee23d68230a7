package io.bobbin.yarn;

import java.io.IOException;
import java.util.Locale;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEventType;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerImpl;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.UpdateContainerTokenEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells Bobbin of each promotion, demotion and resize, and ends each pause that reaches its
 * {@link PauseLimit}. That is done on a thread of its own, and again until it succeeds.
 */
final class PauseWatch implements EventHandler<ContainerEvent> {
  private static final Logger LOG = LoggerFactory.getLogger(PauseWatch.class);
  private static final long TICK_MS = 500;
  /** A job that runs for less between two pauses may not have been heard from. */
  private static final long HEARD_AFTER_MS = 5_000;
  private static final long READ_PATIENCE_MS = 30_000;

  private final Context node;
  private final Dispatcher events;
  private final BobbinContainerExecutor executor;
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(PauseWatch::newThread);
  /** A job's files may be slow to read, which must not hold up the watch. */
  private final ExecutorService readers = Executors.newFixedThreadPool(4, PauseWatch::newThread);
  private final Map<Container, Watched> watched = new WeakHashMap<>();

  PauseWatch(Context node, Dispatcher events, BobbinContainerExecutor executor) {
    this.node = node;
    this.events = events;
    this.executor = executor;
  }

  void start() {
    thread.scheduleWithFixedDelay(this::tick, TICK_MS, TICK_MS, TimeUnit.MILLISECONDS);
  }

  void stop() {
    thread.shutdown();
    readers.shutdown();
  }

  /** This listener runs after the container has handled the same event. */
  @Override
  public void handle(ContainerEvent event) {
    Container container = node.getContainers().get(event.getContainerID());
    if (container == null || thread.isShutdown()) {
      return;
    }
    executor.killNotices().hear(container, event);
    if (event instanceof UpdateContainerTokenEvent) {
      ContainerTokenIdentifier token = ((UpdateContainerTokenEvent) event).getUpdatedToken();
      // Hadoop would give a new ResourceManager the first version, and then refuse its updates.
      Internals.set(ContainerImpl.class, "version", container, token.getVersion());
      if (!Signs.isOn(token, Signs.PREEMPTED)) {
        thread.execute(() -> attempt(container, this::reportAllocation));
      }
    } else if (event.getType() == ContainerEventType.CONTAINER_RESUMED) {
      thread.execute(() -> of(container).resumed());
    }
  }

  private void tick() {
    for (Container container : node.getContainers().values()) {
      ContainerState state = container.getContainerState();
      if (state == ContainerState.RUNNING || state == ContainerState.PAUSED) {
        attempt(container, this::reportAllocation);
        attempt(container, state == ContainerState.PAUSED ? this::limitPause : this::forgetPause);
      }
    }
    events.getEventHandler().handle(NodeScheduler.TICK);
  }

  private void reportAllocation(Container container) throws IOException {
    ContainerTokenIdentifier token = container.getContainerTokenIdentifier();
    if (token.getVersion() > of(container).reportedVersion) {
      Resource size = token.getResource();
      executor.bobbin().run("update", container.getContainerId(),
          "--" + token.getExecutionType().name().toLowerCase(Locale.ROOT),
          "--memory=" + Math.max(size.getMemorySize(), 4) + "M",
          "--cpus=" + Math.max(size.getVirtualCores(), 1));
      of(container).reportedVersion = token.getVersion();
    }
  }

  private void limitPause(Container container) throws IOException {
    Watched state = of(container);
    LaunchFiles files = executor.filesOf(container);
    if (files == null) {
      return;
    }
    long since = files.pausedSince();
    long paused = System.currentTimeMillis() - since;
    boolean fresh = state.reading == null;
    if (!fresh && state.reading.isDone()) {
      state.limit = state.reading.exceptionally(e -> PauseLimit.unread(e.toString())).join();
    }
    if (fresh || state.reading.isDone() && state.limit.isUnread()) {
      state.limit = fresh ? PauseLimit.unread("that takes too long") : state.limit;
      state.readSince = fresh ? System.currentTimeMillis() : state.readSince;
      state.reading = CompletableFuture.supplyAsync(() -> PauseLimit.of(
          container.getLaunchContext().getCommands(), since - container.getContainerStartTime(),
          name -> executor.bobbin().run("read", container.getContainerId(), name), node.getConf()),
          readers);
    }
    // A NodeManager that restarts finds pauses that are old already.
    boolean patient =
        state.limit.isUnread() && System.currentTimeMillis() - state.readSince < READ_PATIENCE_MS;
    if (paused >= state.limit.millis() && !patient) {
      executor.bobbin().run("preempt", container.getContainerId(), "--force",
          "it was paused for " + paused / 1000 + " s, and " + state.limit.cause());
    }
  }

  private void forgetPause(Container container) throws IOException {
    Watched state = of(container);
    LaunchFiles files = state.mayHaveBeenPaused ? executor.filesOf(container) : null;
    if (files != null && System.currentTimeMillis() - state.resumedAt >= HEARD_AFTER_MS) {
      files.forgetPause();
      state.mayHaveBeenPaused = false;
    }
  }

  private Watched of(Container container) {
    return watched.computeIfAbsent(container, key -> new Watched());
  }

  /** One container's trouble must not end the watch over the others. */
  private void attempt(Container container, Step step) {
    try {
      step.run(container);
    } catch (IOException | RuntimeException | OutOfMemoryError e) {
      if (!String.valueOf(e.getMessage()).equals(of(container).lastFailure)) {
        LOG.warn("Will try again for {}: {}", container.getContainerId(), e.toString());
      }
      of(container).lastFailure = String.valueOf(e.getMessage());
    }
  }

  private static Thread newThread(Runnable work) {
    Thread made = new Thread(work, "Bobbin pause watch");
    made.setDaemon(true);
    return made;
  }

  private interface Step {
    void run(Container container) throws IOException;
  }

  /** What is known of one container, on the watch's thread. */
  private static final class Watched {
    private int reportedVersion;
    private PauseLimit limit;
    private CompletableFuture<PauseLimit> reading;
    private long readSince;
    private boolean mayHaveBeenPaused = true;
    private long resumedAt = System.currentTimeMillis();
    private String lastFailure;

    /** A pause demotes the container in Bobbin, even one that was promoted an instant before. */
    void resumed() {
      reportedVersion = 0;
      reading = null;
      mayHaveBeenPaused = true;
      resumedAt = System.currentTimeMillis();
    }
  }
}

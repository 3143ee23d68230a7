package io.bobbin.yarn;

import java.io.IOException;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor.Signal;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerKillEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.UpdateContainerTokenEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells Bobbin which of the ResourceManager's kills are preemptions. The notice of one comes with
 * the same heartbeat as the kill, but a NodeManager starts on the kill first. So the signal waits
 * for it. A release has no notice, and waits the whole time. A node that cannot pause gets no
 * notices and must not wait: to make room meanwhile, it would kill an opportunistic container.
 */
final class KillNotices {
  private static final Logger LOG = LoggerFactory.getLogger(KillNotices.class);
  private static final long PATIENCE_MS = 1000;

  private final Map<Container, CountDownLatch> notices =
      Collections.synchronizedMap(new WeakHashMap<>());
  private final boolean areSent;
  private final BobbinCommand bobbin;

  KillNotices(Configuration conf, BobbinCommand bobbin) {
    areSent = Signs.canPause(conf);
    this.bobbin = bobbin;
  }

  /** On the dispatcher's thread, and so before the kill's own steps. */
  void hear(Container container, ContainerEvent event) {
    if (event instanceof UpdateContainerTokenEvent
        && Signs.isOn(((UpdateContainerTokenEvent) event).getUpdatedToken(), Signs.PREEMPTED)) {
      expect(container).countDown();
    } else if (areSent && event instanceof ContainerKillEvent && ((ContainerKillEvent) event)
        .getContainerExitStatus() == ContainerExitStatus.KILLED_BY_RESOURCEMANAGER) {
      CountDownLatch notice = expect(container);
      if (Signs.isOn(container.getContainerTokenIdentifier(), Signs.PREEMPTED)) {
        notice.countDown(); // It may have come before a restart.
      }
    }
  }

  /** Returns the signal to send. */
  Signal before(Signal signal, Container container) {
    CountDownLatch notice = notices.get(container);
    if (notice == null || signal != Signal.TERM && signal != Signal.KILL) {
      return signal;
    }
    try {
      if (notice.await(PATIENCE_MS, TimeUnit.MILLISECONDS)) {
        bobbin.run("preempt", container.getContainerId(), "the ResourceManager killed it");
      }
    } catch (IOException e) {
      LOG.warn("Bobbin will not count {} as preempted: {}", container.getContainerId(),
          e.toString());
    } catch (InterruptedException e) {
      // The NodeManager is stopping, and may never send the KILL that follows a TERM. The thread
      // ends with this task, and with its flag set again it could not run the executor.
      return Signal.KILL;
    } finally {
      notices.remove(container);
    }
    return signal;
  }

  private CountDownLatch expect(Container container) {
    return notices.computeIfAbsent(container, key -> new CountDownLatch(1));
  }
}

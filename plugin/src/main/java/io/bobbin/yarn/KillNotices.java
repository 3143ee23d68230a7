package io.bobbin.yarn;

import java.io.IOException;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerKillEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.UpdateContainerTokenEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells Bobbin which of the ResourceManager's kills are preemptions. The notice of one comes with
 * the same heartbeat as the kill, but a NodeManager starts on the kill first. So the signal waits
 * for it. A release has no notice, and waits the whole time.
 */
final class KillNotices {
  private static final Logger LOG = LoggerFactory.getLogger(KillNotices.class);
  private static final long PATIENCE_MS = 1000;

  private final Map<Container, CountDownLatch> notices =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** On the dispatcher's thread, and so before the kill's own steps. */
  void hear(Container container, ContainerEvent event) {
    if (event instanceof UpdateContainerTokenEvent
        && Signs.isOn(((UpdateContainerTokenEvent) event).getUpdatedToken(), Signs.PREEMPTED)) {
      expect(container).countDown();
    } else if (event instanceof ContainerKillEvent && ((ContainerKillEvent) event)
        .getContainerExitStatus() == ContainerExitStatus.KILLED_BY_RESOURCEMANAGER) {
      expect(container);
    }
  }

  void beforeSignal(Container container, BobbinCommand bobbin) {
    CountDownLatch notice = notices.get(container);
    try {
      if (notice != null && notice.await(PATIENCE_MS, TimeUnit.MILLISECONDS)) {
        bobbin.run("preempt", container.getContainerId(), "the ResourceManager killed it");
      }
    } catch (IOException e) {
      LOG.warn("Bobbin will not count {} as preempted: {}", container.getContainerId(),
          e.toString());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    notices.remove(container, notice);
  }

  private CountDownLatch expect(Container container) {
    return notices.computeIfAbsent(container, key -> new CountDownLatch(1));
  }
}

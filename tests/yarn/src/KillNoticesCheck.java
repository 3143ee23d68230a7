package io.bobbin.yarn;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor.Signal;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerKillEvent;

/** A container that the ResourceManager has killed, as {@link KillNotices} alone sees it. */
public final class KillNoticesCheck {
  private final KillNotices notices;
  private final Container container;

  /** With {@code noticed}, its stored token has the sign of a preemption. */
  public KillNoticesCheck(Path bobbin, boolean pauses, boolean noticed) throws IOException {
    Configuration conf = new Configuration(false);
    conf.setBoolean(YarnConfiguration.NM_CONTAINER_QUEUING_USE_PAUSE_FOR_PREEMPTION, pauses);
    conf.setInt(YarnConfiguration.NM_OPPORTUNISTIC_CONTAINERS_MAX_QUEUE_LENGTH, 1);
    ContainerId id = ContainerId.fromString("container_1_0001_01_000002");
    ContainerTokenIdentifier token = new ContainerTokenIdentifier() {
      @Override
      public Set<String> getAllcationTags() {
        return Collections.singleton(noticed ? Signs.PREEMPTED : Signs.DEMOTED);
      }
    };
    container = (Container) Proxy.newProxyInstance(Container.class.getClassLoader(),
        new Class<?>[] {Container.class}, (self, method, arguments) -> {
          switch (method.getName()) {
            case "hashCode":
              return id.hashCode();
            case "getContainerId":
              return id;
            default:
              return token;
          }
        });
    notices = new KillNotices(conf, BobbinCommand.locate(conf, bobbin.toString()));
    notices.hear(container,
        new ContainerKillEvent(id, ContainerExitStatus.KILLED_BY_RESOURCEMANAGER, ""));
  }

  /** The signal that is sent for a TERM. A NodeManager that stops interrupts any wait. */
  public String terminate(boolean stopping) {
    if (stopping) {
      Thread.currentThread().interrupt();
    }
    Signal sent = notices.before(Signal.TERM, container);
    return sent.name() + (Thread.interrupted() ? ", with no wait" : "");
  }
}

package io.bobbin.yarn.tests;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.ha.HAServiceProtocol;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;

/** The ResourceManager, in this JVM; with a standby, the two share a state store. */
final class ResourceManagers {
  private static final String RM = "yarn.resourcemanager.";

  private final boolean standby;
  private ResourceManager active;
  private int number;

  ResourceManagers(Setup setup) throws IOException {
    standby = setup.hasStandby();
    active = start();
  }

  static void describeStandby(Settings settings) {
    settings.set(RM + "ha.enabled", true);
    settings.set(RM + "ha.automatic-failover.enabled", false);
    settings.set(RM + "cluster-id", "test");
    settings.set(RM + "ha.rm-ids", "rm0,rm1");
    List<String> services =
        Arrays.asList("", "scheduler.", "resource-tracker.", "admin.", "webapp.", "webapp.https.");
    for (int id = 0; id < 2; id++) {
      for (String service : services) {
        settings.set(RM + service + "address.rm" + id,
            "localhost:" + (9000 + 100 * id + services.indexOf(service)));
      }
    }
    settings.set(RM + "recovery.enabled", true);
    settings.set(RM + "store.class", FileSystemRMStateStore.class.getName());
    settings.set(RM + "fs.state-store.uri", Lab.ROOT.resolve("rmstore").toUri());
    settings.set(RM + "work-preserving-recovery.scheduling-wait-ms", 3000);
    settings.set("yarn.client.failover-sleep-base-ms", 100);
    settings.set("yarn.client.failover-sleep-max-ms", 300);
    settings.set("yarn.client.failover-max-attempts", 1000);
  }

  ResourceManager active() {
    return active;
  }

  /** The same one stops, and starts again with only its state store. */
  void restart() throws IOException {
    active.stop();
    active = start();
  }

  /** It steps down, and the other takes over, at another address. */
  void failOver() throws IOException {
    ResourceManager former = active;
    former.getRMContext().getRMAdminService().transitionToStandby(byOperator());
    number = 1 - number;
    former.stop();
    active = start();
  }

  private ResourceManager start() throws IOException {
    // Metrics are kept for the whole JVM.
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    ResourceManager manager = new ResourceManager() {
      /** No test uses the web pages, which are the slowest part to start. */
      @Override
      protected void startWepApp() {}
    };
    YarnConfiguration conf = new YarnConfiguration();
    conf.set(RM + "ha.id", "rm" + number);
    manager.init(conf);
    manager.start();
    if (standby) {
      manager.getRMContext().getRMAdminService().transitionToActive(byOperator());
    }
    return manager;
  }

  private static HAServiceProtocol.StateChangeRequestInfo byOperator() {
    return new HAServiceProtocol.StateChangeRequestInfo(
        HAServiceProtocol.RequestSource.REQUEST_BY_USER);
  }
}

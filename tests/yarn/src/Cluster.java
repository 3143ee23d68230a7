package io.bobbin.yarn.tests;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceScheduler;

/** A ResourceManager in this JVM, and one NodeManager. */
final class Cluster {
  private final Setup setup;
  private final Cgroups cgroups = new Cgroups();
  private final Kerberos kerberos;
  private final ResourceManagers resourceManagers;
  private final NodeManager nodeManager;
  private final YarnClient client = YarnClient.createYarnClient();
  private final List<App> apps = new ArrayList<>();

  Cluster(Setup setup) throws Exception {
    this.setup = setup;
    Settings settings = new Settings(setup);
    kerberos = setup.hasKerberos() ? new Kerberos(settings) : null;
    prepareNode(settings);
    settings.save();
    YarnConfiguration conf = new YarnConfiguration();
    UserGroupInformation.setConfiguration(conf);
    if (setup == Setup.SECURE) {
      SecureHdfs.start();
    }
    nodeManager = new NodeManager(setup);
    resourceManagers = new ResourceManagers(setup);
    client.init(conf);
    client.start();
  }

  Setup setup() {
    return setup;
  }

  NodeManager nodeManager() {
    return nodeManager;
  }

  YarnClient client() {
    return client;
  }

  Cgroups cgroups() throws Skip {
    if (!cgroups.supported()) {
      throw new Skip("this Hadoop release needs cgroup v1, and the host has only v2");
    }
    return cgroups;
  }

  ResourceManagers resourceManagers() {
    return resourceManagers;
  }

  ResourceScheduler scheduler() {
    return resourceManagers.active().getResourceScheduler();
  }

  /** Null without Kerberos. */
  Kerberos kerberos() {
    return kerberos;
  }

  App submit(String user) throws Exception {
    return submit(user, "default");
  }

  App submit(String user, String queue) throws Exception {
    App app = new App(resourceManagers.active(), queue,
        kerberos == null ? UserGroupInformation.createRemoteUser(user) : kerberos.logIn(user));
    apps.add(app);
    return app;
  }

  /** Leaves an empty node for the next test. */
  void killApplications() throws Exception {
    nodeManager.ensureRunning();
    for (App app : apps) {
      app.kill();
    }
    apps.clear();
    for (ApplicationReport left
        : client.getApplications(EnumSet.of(YarnApplicationState.RUNNING))) {
      client.killApplication(left.getApplicationId());
    }
  }

  /** A node reports its health with every heartbeat, so a job that ran since proves it. */
  void expectHealthyNode(App app) throws Exception {
    app.start(new JobSpec("true")).expectExit(0);
    NodeReport node = client.getNodeReports().get(0);
    Expect.equal("the node (" + node.getHealthReport() + ")", NodeState.RUNNING,
        node.getNodeState());
  }

  private void prepareNode(Settings settings) throws Exception {
    Lab.directory(Settings.NODE, Lab.SERVICE_USER, "755");
    if (setup.hasCgroups() && cgroups.supported()) {
      cgroups.prepare(settings);
    }
    if (setup.hasStandby()) {
      ResourceManagers.describeStandby(settings);
    }
    if (setup == Setup.SECURE) {
      SecureHdfs.describe(settings, kerberos);
    }
    if (setup == Setup.DOCKER) {
      DockerTests.prepareNode(settings);
    }
    if (setup == Setup.VM_RUNTIMES) {
      RuntimeTests.prepareRuntimes(settings, cgroups);
    }
    if (setup == Setup.VM_SHAPED) {
      RuntimeTests.prepareShaping(settings, cgroups);
    }
    if (setup == Setup.STANDARD) {
      configure("yarn.isolation=standard");
    }
    if (setup == Setup.MOVABLE || setup == Setup.VM_REBOOT) {
      configure("yarn.isolation=movable\nmovable.mounts=" + Lab.ROOT);
    }
    if (setup == Setup.MOVABLE) {
      settings.set("yarn.resourcemanager.nodes.exclude-path", Lab.write(RebootTests.EXCLUDED, ""));
    }
    if (setup == Setup.VM_REBOOT) {
      Lab.run("bobbin", "setup", "--checkpoints");
    }
  }

  static void configure(String lines) throws Exception {
    Path file = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
    Lab.write(file, Lab.read(file).replace("[bobbin]\n", "[bobbin]\n" + lines + "\n"));
  }
}

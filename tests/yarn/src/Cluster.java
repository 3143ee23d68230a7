package io.bobbin.yarn.tests;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** A ResourceManager in this JVM, and one NodeManager. */
final class Cluster {
  private final Setup setup;
  private final Cgroups cgroups = new Cgroups();
  private final Kerberos kerberos;
  private final ResourceManager resourceManager;
  private final NodeManager nodeManager;
  private final YarnClient client = YarnClient.createYarnClient();
  private final List<App> apps = new ArrayList<>();

  Cluster(Setup setup) throws Exception {
    this.setup = setup;
    Settings settings = new Settings(setup);
    kerberos = setup == Setup.KERBEROS ? new Kerberos(settings) : null;
    prepareNode(settings);
    settings.save();
    YarnConfiguration conf = new YarnConfiguration();
    UserGroupInformation.setConfiguration(conf);
    nodeManager = new NodeManager(setup);
    resourceManager = startResourceManager(conf);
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

  App submit(String user) throws Exception {
    App app = new App(resourceManager,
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
    if (setup == Setup.DOCKER) {
      DockerTests.prepareNode(settings);
    }
    if (setup == Setup.STANDARD) {
      Path file = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
      Lab.write(file, Lab.read(file).replace("[bobbin]\n", "[bobbin]\nyarn.isolation=standard\n"));
    }
  }

  private static ResourceManager startResourceManager(YarnConfiguration conf) {
    ResourceManager manager = new ResourceManager() {
      /** No test uses the web pages, which are the slowest part to start. */
      @Override
      protected void startWepApp() {}
    };
    manager.init(conf);
    manager.start();
    return manager;
  }
}

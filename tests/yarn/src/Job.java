package io.bobbin.yarn.tests;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import io.bobbin.yarn.Relocation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalizationState;
import org.apache.hadoop.yarn.api.records.LocalizationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;

/** A container, seen by its ApplicationMaster and, for a second opinion, in the kernel. */
final class Job {
  /** A local directory is among the few that a movable job can see. */
  static final Path BOXES = Settings.LOCAL_DIRS.get(0).resolve("boxes");

  private final App app;
  private final Container container;
  private final Path box;
  private final ContainerLaunchContext context;

  Job(App app, Container container, JobSpec spec) throws Exception {
    this.app = app;
    this.container = container;
    box = Files.createDirectories(BOXES.resolve(id().toString()));
    Files.setPosixFilePermissions(box, PosixFilePermissions.fromString("rwxrwxrwx"));
    context = spec.launchContext(box);
    app.node().startContainer(container, context);
  }

  Relocation relocation(Duration deadline) {
    return new Relocation(container, context, Priority.newInstance(100), deadline);
  }

  ContainerId id() {
    return container.getId();
  }

  void send(String name, Object value) throws IOException {
    Files.move(Lab.write(box.resolve(".sending"), value.toString()), box.resolve(name));
  }

  boolean hasReported(String name) {
    return Files.exists(box.resolve(name));
  }

  String receive(String name) throws Exception {
    whileAlive("reports " + name, () -> hasReported(name));
    return Lab.read(box.resolve(name));
  }

  Job awaitStart() throws Exception {
    receive("starts");
    return this;
  }

  int starts() {
    return Lab.lines(box.resolve("starts")).size();
  }

  void upgrade(JobSpec next) throws Exception {
    app.node().reInitializeContainer(id(), next.launchContext(box), /* autoCommit= */ false);
  }

  void localize(Map<String, LocalResource> resources) throws Exception {
    app.node().localize(id(), container.getNodeId(), resources);
  }

  LocalizationStatus awaitLocalization(String name) throws Exception {
    Callable<Optional<LocalizationStatus>> settled = () ->
        app.node().getLocalizationStatuses(id(), container.getNodeId()).stream()
            .filter(status -> status.getResourceKey().equals(name))
            .filter(status -> status.getLocalizationState() != LocalizationState.PENDING)
            .findFirst();
    whileAlive("has an outcome for " + name, () -> settled.call().isPresent());
    return settled.call().get();
  }

  void stop() throws Exception {
    app.node().stopContainer(id(), container.getNodeId());
  }

  ContainerStatus awaitEnd() throws Exception {
    Expect.eventually(id() + " ends", () -> app.endOf(id()).isPresent());
    return app.endOf(id()).get();
  }

  /** Returns the diagnostics. */
  String expectExit(int expected) throws Exception {
    ContainerStatus end = awaitEnd();
    Expect.equal("status of " + id() + " (" + end.getDiagnostics() + ")", expected,
        end.getExitStatus());
    return end.getDiagnostics();
  }

  void expectNoEndFor(long millis, String claim) throws Exception {
    for (long waited = 0; waited < millis; waited += 100) {
      Expect.that(claim, !app.endOf(id()).isPresent());
      Thread.sleep(100);
    }
  }

  void expectPaused() throws Exception {
    whileAlive("is shown as paused", () -> subState() == ContainerSubState.PAUSED);
    Expect.that(id() + " is frozen", isFrozen());
  }

  void expectRunning() throws Exception {
    whileAlive("is shown as running", () -> subState() == ContainerSubState.RUNNING);
    Expect.that(id() + " is not frozen", !isFrozen());
  }

  /** As the ResourceManager, Bobbin and the kernel each have it. */
  void expectType(Cluster cluster, ExecutionType type) throws Exception {
    String score = type == ExecutionType.GUARANTEED
        ? Lab.read(Paths.get("/proc/self/oom_score_adj"))
        : "1000\n";
    whileAlive("is " + type, () -> {
      RMContainer known = cluster.scheduler().getRMContainer(id());
      return known != null && known.getExecutionType() == type
          && inBobbin("execution_type").equals(type.name())
          && Lab.read(leader().resolve("oom_score_adj")).equals(score);
    });
  }

  void expectNoProcess() throws Exception {
    Expect.eventually("no process of " + id() + " is left", () -> processes().isEmpty());
  }

  /** /proc directories, found by the environment: not through Bobbin, nor by cgroup. */
  List<Path> processes() throws IOException {
    return Lab.processesWith("environ", "CONTAINER_ID=" + id());
  }

  /** The /proc directory of the process that the NodeManager knows the job by. */
  Path leader() {
    String name = String.format("nmPrivate/%s/%s/%2$s.pid",
        id().getApplicationAttemptId().getApplicationId(), id());
    return Settings.LOCAL_DIRS.stream().map(dir -> dir.resolve(name)).filter(Files::exists)
        .map(file -> Paths.get("/proc", Lab.read(file))).findFirst().get();
  }

  /** One of the fields of {@code bobbin status --json}. */
  String inBobbin(String field) throws Exception {
    String json = Lab.run("bobbin", "status", id().toString(), "--json");
    return new Gson().fromJson(json, JsonObject.class).get(field).getAsString();
  }

  /** Ends the container-executor that waits for this job, as stopping a whole service would. */
  void killFrontEnd() throws Exception {
    Lab.run("sh", "-c", "kill -KILL " + frontEnd().getFileName());
  }

  /** Its directory in /proc. */
  Path frontEnd() throws Exception {
    List<Path> frontEnds =
        Lab.processesWith("cmdline", Lab.PREFIX.resolve("bin/container-executor").toString());
    frontEnds.retainAll(Lab.processesWith("cmdline", id().toString()));
    Expect.equal("front ends of " + id(), 1, frontEnds.size());
    return frontEnds.get(0);
  }

  ContainerStatus onNode() throws Exception {
    return app.node().getContainerStatus(id(), container.getNodeId());
  }

  private ContainerSubState subState() throws Exception {
    return onNode().getContainerSubState();
  }

  private boolean isFrozen() {
    return Cgroups.isFrozen(leader());
  }

  private void whileAlive(String claim, Callable<Boolean> holds) throws Exception {
    Expect.eventually(id() + " " + claim, () -> {
      Optional<ContainerStatus> end = app.endOf(id());
      if (holds.call()) {
        return true;
      }
      Expect.that(id() + " " + claim + " before its end: " + end, !end.isPresent());
      return false;
    });
  }
}

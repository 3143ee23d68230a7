package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.Setup.DOCKER;
import static io.bobbin.yarn.tests.Setup.PLUGIN;

import io.bobbin.yarn.CachedFiles;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Scanner;
import java.util.concurrent.Executors;
import org.apache.hadoop.yarn.api.records.LocalResource;

/** Jobs that bring their Docker image as a resource. */
final class DockerTests {
  private static final String IMAGE = "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE";
  private static final Path BOXES = Settings.LOCAL_DIRS.get(0).resolve("boxes");

  private DockerTests() {}

  static void prepareNode(Settings settings) throws Exception {
    settings.set(Settings.NM + "runtime.linux.allowed-runtimes", "default,docker");
    // That part of the launch script needs more of `find` than BusyBox has.
    settings.set(Settings.NM + "log-container-debug-info.enabled", false);
    Path file = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
    Lab.write(file, Lab.read(file) + "[docker]\nmodule.enabled=true\ndocker.allowed.networks=host\n"
        + "docker.allowed.rw-mounts=" + Settings.NODE + "\n");
    Lab.run(Lab.PREFIX.resolve("tests/start-docker").toString());
  }

  @Scenario(DOCKER)
  static void shippedImageRunsAndIsPausedResumedAndStopped(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(new JobSpec("report who \"$(</who) $(id -u)\"\n"
        + "await step; report resumed; await end")
        .opportunistic().megabytes(MOST_OF_THE_NODE).resource("app.tar", servedImage())
        .env(IMAGE + "_FILE", ".*[.]tar").env(IMAGE, "app:1")
        .env("YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS", BOXES + ":" + BOXES + ":rw"));
    Expect.equal("the job", "shipped " + Lab.run("id", "-u", "alice").trim(), job.receive("who"));
    Expect.equal("the engine's tags", "<none>\n",
        Lab.run("docker", "images", "--format={{.Repository}}"));

    Job guaranteed = PauseTests.preempt(app, job);
    job.send("step", "");
    Expect.that("the paused job does no work", !job.hasReported("resumed"));
    PauseTests.finish(guaranteed);
    job.receive("resumed");
    job.expectRunning();

    job.stop();
    job.awaitEnd();
    job.expectNoProcess();
    Expect.eventually("the engine is empty", () -> Lab.run("docker", "ps", "-aq").isEmpty());
  }

  @Scenario(DOCKER)
  static void imageLayoutIsFetchedThroughThePlugin(Cluster cluster) throws Exception {
    Path layout = Lab.ROOT.resolve("layout");
    Lab.run(Lab.PREFIX.resolve("tests/make-layout").toString(), layout.toString(), "1",
        Lab.write(Lab.TMP.resolve("who"), "layered").toString());
    Job job = cluster.submit("alice").start(new JobSpec("report who $(</who)")
        .env(IMAGE + "_LAYOUT", layout.toString()).env(IMAGE, "1")
        .env("YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS", BOXES + ":" + BOXES + ":rw"));
    Expect.equal("the job", "layered", job.receive("who"));
    job.expectExit(0);
    Expect.eventually("the engine is empty", () -> Lab.run("docker", "ps", "-aq").isEmpty());
    Lab.run("bobbin", "images", "--prune");
  }

  @Scenario(Setup.SOAK)
  static void masterLearnsWhichNodesHoldAPublicFile(Cluster cluster) throws Exception {
    String provider = "-D" + Settings.NM + "node-attributes.provider";
    cluster.nodeManager().restart(provider + "=script", provider + ".fetch-interval-ms=500",
        provider + ".script.path=" + Lab.PREFIX.resolve("bin/bobbin"),
        provider + ".script.opts=cache,attributes");
    String shared = Lab.write(Lab.ROOT.resolve("shared"), "a").toString();
    String own = Lab.write(Lab.ROOT.resolve("own"), "b").toString();
    Lab.run("bobbin", "run", "--user=alice", "--resource=b=" + own,
        "--resource=a=" + shared + "#public", "--", "true");
    Expect.eventually("the node is known to hold the public file", () -> Arrays.equals(
        new String[] {"localhost"}, CachedFiles.hostsWith(cluster.client(), shared)));
    Expect.equal("nodes with the other", 0, CachedFiles.hostsWith(cluster.client(), own).length);
    cluster.nodeManager().restart();
  }

  @Scenario({PLUGIN, DOCKER})
  static void imageFileThatMatchesNothingFailsThePreparation(Cluster cluster) throws Exception {
    Job job = cluster.submit("alice").start(new JobSpec("true").env(IMAGE + "_FILE", "none"));
    Expect.contains("the diagnostics", "matches the whole name of no", job.expectExit(155));
  }

  private static LocalResource servedImage() throws Exception {
    Path archive = Lab.TMP.resolve("app.tar");
    Lab.run(Lab.PREFIX.resolve("tests/make-image").toString(), archive.toString(), "app:1",
        "shipped", "/usr/bin/bash-static");
    ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    Executors.newSingleThreadExecutor().submit(() -> serve(server, Files.readAllBytes(archive)));
    return JobSpec.download(
        URI.create("http://localhost:" + server.getLocalPort() + "/app.tar"), Files.size(archive));
  }

  static Void serve(ServerSocket server, byte[] body) throws Exception {
    while (true) {
      try (Socket client = server.accept(); OutputStream out = client.getOutputStream()) {
        new Scanner(client.getInputStream(), "UTF-8").findWithinHorizon("\r\n\r\n", 0);
        out.write(("HTTP/1.0 200 OK\r\nContent-Length: " + body.length + "\r\n\r\n")
            .getBytes(StandardCharsets.UTF_8));
        out.write(body);
      }
    }
  }
}

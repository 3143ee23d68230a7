package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.MOST_OF_THE_NODE;
import static io.bobbin.yarn.tests.PauseTests.collector;
import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.PauseTests.preempt;
import static io.bobbin.yarn.tests.Setup.VM_RUNTIMES;
import static io.bobbin.yarn.tests.Setup.VM_SHAPED;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.codec.digest.DigestUtils;

/** Hadoop's runc runtime, Docker's systemd driver, and traffic control. */
final class RuntimeTests {
  private static final String RUNTIME = "YARN_CONTAINER_RUNTIME_";
  private static final Path IMAGES = Lab.ROOT.resolve("runc-root");
  private static final Path BOXES = Settings.LOCAL_DIRS.get(0).resolve("boxes");
  private static final String BOX_MOUNT = BOXES + ":" + BOXES + ":rw";

  private RuntimeTests() {}

  static void prepareRuntimes(Settings settings, Cgroups cgroups) throws Exception {
    DockerTests.prepareNode(settings);
    Path file = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
    Lab.write(file, Lab.read(file) + "docker.trusted.registries=trusted\n"
        + "[runc]\nmodule.enabled=true\nrunc.allowed.rw-mounts=" + Settings.NODE + "\n"
        + "[cgroups]\nyarn-hierarchy=" + cgroups.hierarchy() + "\n");
    String archive = Lab.TMP.resolve("trusted.tar").toString();
    Lab.run(Lab.PREFIX.resolve("tests/make-image").toString(), archive, "trusted/app:latest",
        "docker", "/usr/bin/bash-static");
    Lab.run("docker", "load", "--input", archive);

    settings.set(Settings.NM + "runtime.linux.docker.capabilities", "none");

    String runc = Settings.NM + "runtime.linux.runc.";
    settings.set(Settings.NM + "runtime.linux.allowed-runtimes", "default,docker,runc");
    settings.set(runc + "image-toplevel-dir", IMAGES);
    settings.set(runc + "image-tag-to-manifest-plugin.local-hash-file",
        Lab.write(Lab.ROOT.resolve("image-tag-to-hash"), "app:" + publishRuncImage() + "\n"));
  }

  static void prepareShaping(Settings settings, Cgroups cgroups) throws Exception {
    Path file = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
    Lab.write(file, "feature.tc.enabled=true\n" + Lab.read(file));
    Lab.run("ip", "link", "add", "lab0", "type", "veth", "peer", "name", "lab1");
    cgroups.handOver("net_cls");
    DockerTests.prepareNode(settings);
    Lab.write(file, Lab.read(file) + "[cgroups]\nyarn-hierarchy=" + cgroups.hierarchy() + "\n");
    settings.set(Settings.NM + "resource.network.enabled", true);
    settings.set(Settings.NM + "resource.network.interface", "lab0");
    settings.set(Settings.NM + "resource.network.outbound-bandwidth-mbit", 100);
    settings.set(Settings.NM + "resource.network.outbound-bandwidth-yarn-mbit", 70);
  }

  @Scenario(VM_RUNTIMES)
  static void runcContainerIsPausedAndSurvivesARestart(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE).env(RUNTIME + "TYPE", "runc")
        .env(RUNTIME + "RUNC_IMAGE", "app").env(RUNTIME + "RUNC_MOUNTS", BOX_MOUNT)).awaitStart();
    Expect.equal("its root", "upper\n", Lab.read(job.leader().resolve("root/who")));
    Expect.equal("its cgroup", cluster.cgroups().of(job.id(), "memory"),
        Cgroups.unified(job.leader()));
    pauseRestartAndFinish(cluster, app, job);
    Expect.eventually("no layer is mounted", () -> Lab.run("losetup", "--all").isEmpty());
  }

  @Scenario(VM_RUNTIMES)
  static void dockerContainerUnderSystemdIsPausedAndSurvivesARestart(Cluster cluster)
      throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE).env(RUNTIME + "TYPE", "docker")
        .env(RUNTIME + "DOCKER_IMAGE", "trusted/app").env(RUNTIME + "DOCKER_MOUNTS", BOX_MOUNT))
        .awaitStart();
    Expect.equal("the driver", "systemd\n",
        Lab.run("docker", "info", "--format={{.CgroupDriver}}"));
    Expect.equal("its limit", ((long) MOST_OF_THE_NODE << 20) + "\n",
        Lab.read(Cgroups.unified(job.leader()).resolve("memory.max")));
    pauseRestartAndFinish(cluster, app, job);
  }

  @Scenario(VM_SHAPED)
  static void shapedContainerIsPausedAndSurvivesARestart(Cluster cluster) throws Exception {
    App app = cluster.submit("alice");
    Job job = app.start(collector(MOST_OF_THE_NODE)).awaitStart();
    String itsClass = classOf(cluster.cgroups().holding(job.leader(), "net_cls"));
    Expect.contains("the card", itsClass, classes());
    pauseRestartAndFinish(cluster, app, job);
    Expect.eventually("its class is gone", () -> !classes().contains(itsClass));
  }

  @Scenario(VM_SHAPED)
  static void dockerContainerOutsideTheNodeManagersCgroupIsShapedToo(Cluster cluster)
      throws Exception {
    Path layout = Lab.ROOT.resolve("layout");
    Lab.run(Lab.PREFIX.resolve("tests/make-layout").toString(), layout.toString(), "1");
    Job job = cluster.submit("alice").start(new JobSpec("report up; await end")
        .env(RUNTIME + "DOCKER_IMAGE_LAYOUT", layout.toString()).env(RUNTIME + "DOCKER_IMAGE", "1")
        .env(RUNTIME + "DOCKER_MOUNTS", BOX_MOUNT));
    job.receive("up");
    Path cgroup = cluster.cgroups().holding(job.leader(), "net_cls");
    Expect.that(cgroup + " is the engine's", !cgroup.toString().contains(job.id().toString()));
    Expect.contains("the card", classOf(cgroup), classes());
    finish(job);
  }

  private static String classOf(Path cgroup) throws Exception {
    int number = Integer.parseInt(Lab.read(cgroup.resolve("net_cls.classid")).trim());
    return String.format("class htb %x:%x parent 42:3", number >> 16, number & 0xffff);
  }

  private static String classes() throws Exception {
    return Lab.run("tc", "class", "show", "dev", "lab0");
  }

  private static void pauseRestartAndFinish(Cluster cluster, App app, Job job) throws Exception {
    job.send("first", 1);
    job.receive("after-first");
    Job guaranteed = preempt(app, job);
    cluster.nodeManager().restart();
    job.expectPaused();
    finish(guaranteed);
    job.expectRunning();
    job.send("second", 2);
    Expect.equal("the result", "12", job.receive("after-second"));
    finish(job);
  }

  /** In the directories that Hadoop's default plug-ins read. Returns the manifest's hash. */
  private static String publishRuncImage() throws Exception {
    for (String name : Arrays.asList("config", "layers", "manifests")) {
      Files.createDirectories(IMAGES.resolve(name));
    }
    Lab.run(Lab.PREFIX.resolve("tests/make-squashfs").toString(), Lab.TMP.toString());
    List<String> layers = new ArrayList<>();
    for (String name : Arrays.asList("lower.sqsh", "upper.sqsh")) {
      layers.add(store(Lab.TMP.resolve(name), "layers", ".sqsh", "image.rootfs.diff.tar.gzip"));
    }
    Path config = Lab.write(Lab.TMP.resolve("config"), "{\"config\":{\"Env\":[\"PATH=/bin\"]}}");
    String manifest = "{\"schemaVersion\":2,\"layers\":" + layers + ",\"config\":"
        + store(config, "config", "", "container.image.v1+json") + "}";
    String hash = DigestUtils.sha256Hex(manifest);
    Lab.write(IMAGES.resolve("manifests/" + hash), manifest);
    return hash;
  }

  /** Returns the blob's descriptor. */
  private static String store(Path file, String directory, String suffix, String type)
      throws Exception {
    byte[] bytes = Files.readAllBytes(file);
    String hash = DigestUtils.sha256Hex(bytes);
    Files.write(IMAGES.resolve(directory).resolve(hash + suffix), bytes);
    return String.format("{\"mediaType\":\"application/vnd.docker.%s\",\"size\":%d,"
        + "\"digest\":\"sha256:%s\"}", type, bytes.length, hash);
  }
}

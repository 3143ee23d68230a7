package io.bobbin.yarn.tests;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Optional;
import org.apache.hadoop.util.VersionInfo;
import org.apache.hadoop.util.VersionUtil;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** The hierarchy that an operator prepares for the NodeManager, on v1 or v2 as the host has it. */
final class Cgroups {
  private static final String SANDBOX = System.getenv("BOBBIN_TEST_CGROUP");

  private final boolean v2 = !mount("cgroup", "memory").isPresent();
  private final String hierarchy = SANDBOX + (v2 ? ".hadoop-yarn" : "/hadoop-yarn");

  /** Hadoop has cgroup v2 from 3.5.0. */
  boolean supported() {
    return !v2 || VersionUtil.compareVersions(VersionInfo.getVersion(), "3.5.0") >= 0;
  }

  String hierarchy() {
    return hierarchy;
  }

  boolean isV2() {
    return v2;
  }

  void prepare(Settings settings) throws Exception {
    for (String controller : Arrays.asList("cpu", "memory")) {
      handOver(controller);
      settings.set(Settings.NM + "resource." + controller + ".enabled", true);
    }
    settings.set(Settings.NM + "resource.memory.enforced", true);
    settings.set(Settings.NM + "pmem-check-enabled", false);
    settings.set(Settings.LCE + "cgroups.hierarchy", "/" + hierarchy);
    settings.set(Settings.LCE + "cgroups.v2.enabled", v2);
  }

  void handOver(String controller) throws Exception {
    Path directory = Files.createDirectories(directory(controller));
    Lab.run("chown", "-R", Lab.SERVICE_USER + ":", directory.toString());
  }

  Path of(ContainerId id, String controller) {
    return directory(controller).resolve(id.toString());
  }

  long memoryLimit(ContainerId id) {
    Path limit = of(id, "memory").resolve(v2 ? "memory.max" : "memory.limit_in_bytes");
    return Long.parseLong(Lab.read(limit).trim());
  }

  /** The cgroup of a /proc directory's process in the hierarchy that has {@code controller}. */
  Path holding(Path process, String controller) {
    return v2 ? unified(process) : membership(process, controller, mount("cgroup", controller));
  }

  static boolean isFrozen(Path process) {
    return Lab.lines(unified(process).resolve("cgroup.events")).contains("frozen 1");
  }

  static Path unified(Path process) {
    return membership(process, "", mount("cgroup2", "rw"));
  }

  private Path directory(String controller) {
    return (v2 ? mount("cgroup2", "rw") : mount("cgroup", controller)).get().resolve(hierarchy);
  }

  private static Path membership(Path process, String controller, Optional<Path> mount) {
    return Lab.lines(process.resolve("cgroup")).stream()
        .map(line -> line.split(":", 3))
        .filter(fields -> Arrays.asList(fields[1].split(",")).contains(controller))
        .map(fields -> Paths.get(mount.get() + fields[2]))
        .findFirst().get();
  }

  private static Optional<Path> mount(String type, String option) {
    return Lab.lines(Paths.get("/proc/mounts")).stream()
        .map(line -> line.split(" "))
        .filter(fields -> fields[2].equals(type))
        .filter(fields -> Arrays.asList(fields[3].split(",")).contains(option))
        .map(fields -> Paths.get(fields[1]))
        .findFirst();
  }
}

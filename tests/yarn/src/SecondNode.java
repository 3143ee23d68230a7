package io.bobbin.yarn.tests;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Another NodeManager, with a Bobbin of its own in a nested sandbox, on a loopback address. */
final class SecondNode implements AutoCloseable {
  static final int PORT = 7470;
  private static final String HOST = "127.0.0.2";
  private static final Path ROOT = Lab.ROOT.resolve("node2");

  /** The sandbox covers /var/opt, and keeps only what its arguments name in /tmp. */
  private static final String ENTER = "mkdir /var/opt/yarn && mount --rbind $0 /var/opt/yarn"
      + " && sed -i -e '/^\\[bobbin\\]/a checkpoint.criu='$2"
      + " -e '/^\\[bobbin\\]/a relocate.trial.ms=1000'"
      + " /var/opt/bobbin/etc/hadoop/container-executor.cfg"
      + " && bobbin setup --join $1 --listen " + HOST + ":" + PORT + " && shift 2 && exec \"$@\"";

  private final Path view = Files.createTempDirectory(Paths.get("/tmp"), "yarn");
  private final Process process;

  /** Options are {@code -DNAME=VALUE}. */
  SecondNode(String criu, String... options) throws Exception {
    Path config = Lab.PREFIX.resolve("etc/hadoop/container-executor.cfg");
    Lab.write(config,
        Lab.read(config).replace("[bobbin]\n", "[bobbin]\ncheckpoint.criu=" + criu + "\n"));
    Lab.run("bobbin", "setup", "--listen", "127.0.0.1:" + PORT);
    Path key = Files.copy(Lab.PREFIX.resolve("etc/hadoop/bobbin/cluster.key"),
        Lab.directory(ROOT, Lab.SERVICE_USER, "755").resolve("key"),
        StandardCopyOption.REPLACE_EXISTING);
    Lab.run("mount", "--rbind", Lab.ROOT.toString(), view.toString());
    List<String> command = new ArrayList<>(Arrays.asList(
        Lab.PREFIX.resolve("tests/lab/sandbox").toString(), System.getenv("BOBBIN_TEST_STAGE"),
        "sh", "-c", ENTER, view.toString(), key.toString(), criu));
    command.addAll(nodeManager());
    command.addAll(Arrays.asList(options));
    Path log = ROOT.resolve("nodemanager.log");
    process = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile())
        .start();
    Expect.eventually("the second NodeManager has registered", () -> {
      Expect.that("the second NodeManager runs: " + Lab.read(log), process.isAlive());
      return Lab.read(log).contains("Registered with ResourceManager as");
    });
  }

  String host() {
    return HOST;
  }

  @Override
  public void close() {
    process.destroy();
    try {
      process.waitFor();
      Lab.run("umount", "--recursive", view.toString());
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  private static List<String> nodeManager() {
    List<String> command = Lab.java(Lab.SERVICE_USER,
        Lab.HADOOP_CLASSPATH + ":" + Lab.PREFIX.resolve("share/bobbin/bobbin-yarn.jar"),
        "org.apache.hadoop.yarn.server.nodemanager.NodeManager").command();
    for (String setting : Arrays.asList("hostname=" + HOST, "address=" + HOST + ":8141",
        "localizer.address=" + HOST + ":8140", "webapp.address=" + HOST + ":8142",
        "local-dirs=" + ROOT.resolve("local"), "log-dirs=" + ROOT.resolve("logs"),
        "recovery.enabled=false")) {
      command.add("-D" + Settings.NM + setting);
    }
    command.add("-Dmapreduce.shuffle.port=13662");
    return command;
  }
}

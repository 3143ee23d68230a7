package io.bobbin.yarn.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.io.IOUtils;

/** The throw-away node: its paths, accounts and programs. */
final class Lab {
  static final Path ROOT = Paths.get("/var/opt/yarn");
  static final Path CONF = ROOT.resolve("conf");
  static final Path TMP = ROOT.resolve("tmp");
  static final Path TESTS_JAR = ROOT.resolve("yarn-tests.jar");
  static final String HADOOP_CLASSPATH = CONF + ":" + ROOT.resolve("hadoop/*");
  static final Path PREFIX = Paths.get("/var/opt/bobbin");
  static final Path DAEMON_LOG = PREFIX.resolve("var/lib/bobbin/daemon/bobbind.log");
  static final String SERVICE_USER = "bobbin";
  static final String JAVA_HOME = System.getProperty("java.home");
  static final String JAVA_OPTIONS = "-Xmx256m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
      + " -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -XX:+IgnoreUnrecognizedVMOptions"
      + " --add-opens=java.base/java.lang=ALL-UNNAMED"
      + " -Djava.security.krb5.conf=" + CONF.resolve("krb5.conf");

  private Lab() {}

  /** A JVM under another account. setpriv replaces itself, so the process is the JVM. */
  static ProcessBuilder java(String user, String classpath, String... mainAndArguments) {
    List<String> command = new ArrayList<>(Arrays.asList(
        "setpriv", "--reuid", user, "--regid", user, "--init-groups", JAVA_HOME + "/bin/java"));
    command.addAll(Arrays.asList(JAVA_OPTIONS.split(" ")));
    command.addAll(Arrays.asList("-Djava.io.tmpdir=" + TMP, "-cp", classpath));
    command.addAll(Arrays.asList(mainAndArguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().clear();
    builder.environment().put("PATH", "/usr/bin:/bin");
    builder.environment().put("LANG", "C.UTF-8");
    builder.environment().put("JAVA_HOME", JAVA_HOME);
    return builder;
  }

  /** The output of a command that must succeed. */
  static String run(ProcessBuilder command) throws Exception {
    Process process = command.redirectErrorStream(true).start();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    IOUtils.copyBytes(process.getInputStream(), bytes, 4096);
    String output = bytes.toString("UTF-8");
    Expect.equal("status of " + command.command() + ", which said " + output, 0, process.waitFor());
    return output;
  }

  static String run(String... command) throws Exception {
    return run(new ProcessBuilder(command));
  }

  static Path directory(Path path, String owner, String mode) throws Exception {
    run("install", "-d", "-o", owner, "-g", owner, "-m", mode, path.toString());
    return path;
  }

  static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static List<String> lines(Path file) {
    return Arrays.asList(read(file).split("\n"));
  }

  static Path write(Path file, String text) throws IOException {
    return Files.write(file, text.getBytes(UTF_8));
  }

  /** The /proc directories in which the NUL-separated {@code file} holds {@code word}. */
  static List<Path> processesWith(String file, String word) throws IOException {
    List<Path> found = new ArrayList<>();
    try (DirectoryStream<Path> all = Files.newDirectoryStream(Paths.get("/proc"), "[0-9]*")) {
      for (Path process : all) {
        if (wordsOf(process.resolve(file)).contains(word)) {
          found.add(process);
        }
      }
    }
    return found;
  }

  private static List<String> wordsOf(Path file) {
    try {
      return Arrays.asList(read(file).split("\0"));
    } catch (UncheckedIOException ended) {
      return Collections.emptyList();
    }
  }
}

package io.bobbin.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.OptionalInt;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;

/** The files beside a pid file, which carry what container-executor's arguments cannot. */
final class LaunchFiles {
  private final Path description;
  private final Path exitCode;
  private final Path moved;
  private final Path paused;

  LaunchFiles(String pidFile) {
    description = Paths.get(pidFile + ".bobbin");
    exitCode = Paths.get(pidFile + ".exitcode");
    moved = Paths.get(pidFile + ".moved");
    paused = Paths.get(pidFile + ".paused");
  }

  /** Describes the container, and drops what an earlier launch with the same id left. */
  void prepare(Container container) throws IOException {
    Files.deleteIfExists(exitCode);
    Files.deleteIfExists(moved);
    forgetPause();
    Files.deleteIfExists(description);
    Files.createDirectories(description.getParent());
    // The environment can hold passwords.
    Files.createFile(description,
        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    Files.write(description, describe(container).getBytes(UTF_8));
  }

  /** The job's own status; empty when it never started. */
  OptionalInt jobStatus() throws IOException {
    try {
      return OptionalInt.of(Integer.parseInt(new String(Files.readAllBytes(exitCode), UTF_8)));
    } catch (NoSuchFileException e) {
      return OptionalInt.empty();
    } catch (NumberFormatException e) {
      throw new IOException(exitCode + " does not hold a number", e);
    }
  }

  /** Whether the job has ended here because it runs on another node. */
  boolean hasMoved() {
    return Files.exists(moved);
  }

  /** The time of the first call since {@link #forgetPause}, even across a restart. */
  long pausedSince() throws IOException {
    paused.toFile().createNewFile();
    return Files.getLastModifiedTime(paused).toMillis();
  }

  void forgetPause() throws IOException {
    Files.deleteIfExists(paused);
  }

  private static String describe(Container container) {
    Resource resource = container.getResource();
    return "{\"version\":1"
        + ",\"execution_type\":"
        + quote(container.getContainerTokenIdentifier().getExecutionType().name())
        + ",\"memory_bytes\":" + resource.getMemorySize() * 1024 * 1024
        + ",\"vcores\":" + resource.getVirtualCores()
        + ",\"environment\":" + object(container.getLaunchContext().getEnvironment())
        + "}";
  }

  private static String object(Map<String, String> members) {
    return members.entrySet().stream()
        .filter(member -> member.getValue() != null)
        .map(member -> quote(member.getKey()) + ":" + quote(member.getValue()))
        .collect(Collectors.joining(",", "{", "}"));
  }

  /** Hadoop releases have no JSON library in common. */
  private static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char c : text.toCharArray()) {
      if (c < ' ' || c == '"' || c == '\\') {
        quoted.append(String.format("\\u%04x", (int) c));
      } else {
        quoted.append(c);
      }
    }
    return quoted.append('"').toString();
  }
}

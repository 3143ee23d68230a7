package io.bobbin.yarn;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.Shell.ShellCommandExecutor;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor.ExitCode;

/** Runs {@code bobbin} on the NodeManager's behalf. */
final class BobbinCommand {
  private static final String PATH = "yarn.nodemanager.bobbin.path";
  private static final String TIMEOUT_MS = "yarn.nodemanager.bobbin.timeout-ms";
  private static final long DEFAULT_TIMEOUT_MS = 30_000;
  private static final int TRIES = 2;

  private final File program;
  private final long timeoutMs;

  private BobbinCommand(File program, long timeoutMs) {
    this.program = program;
    this.timeoutMs = timeoutMs;
  }

  static BobbinCommand locate(Configuration conf, String containerExecutor) throws IOException {
    File sibling = new File(new File(containerExecutor).getParentFile(), "bobbin");
    File program = new File(conf.getTrimmed(PATH, sibling.getPath()));
    if (!program.isFile() || !program.canExecute()) {
      throw new IOException("Cannot run " + program + ": point yarn.nodemanager."
          + "linux-container-executor.path at Bobbin's container-executor, or set " + PATH);
    }
    return new BobbinCommand(program, conf.getLong(TIMEOUT_MS, DEFAULT_TIMEOUT_MS));
  }

  /** Callers are on the thread that handles every container's events, hence the time limit. */
  String run(String verb, ContainerId id, String... operands) throws IOException {
    return run(verb, id, Arrays.asList(operands), timeoutMs, TRIES);
  }

  /** For a caller on the container's own thread. Returns the output. */
  String runPatiently(String verb, ContainerId id, List<String> operands) throws IOException {
    return run(verb, id, operands, 0, TRIES);
  }

  private String run(String verb, ContainerId id, List<String> operands, long limitMs, int tries)
      throws IOException {
    List<String> words = new ArrayList<>();
    words.addAll(Arrays.asList(program.getPath(), verb, "--nodemanager", id.toString()));
    words.addAll(operands);
    ShellCommandExecutor shell = new ShellCommandExecutor(
        words.toArray(new String[0]), null, null, limitMs, /* inheritParentEnv= */ false);
    try {
      shell.execute();
      return shell.getOutput().trim();
    } catch (IOException e) {
      // systemd signals every process of a unit that it stops, and a failure would cost the job.
      if (!shell.isTimedOut() && shell.getExitCode() == ExitCode.TERMINATED.getExitCode()
          && tries > 1) {
        return run(verb, id, operands, limitMs, tries - 1);
      }
      String cause = shell.isTimedOut()
          ? "no answer in " + timeoutMs + " ms (" + TIMEOUT_MS + ")" : e.getMessage();
      throw new IOException(program + " " + verb + " " + id + ": " + cause, e);
    }
  }
}

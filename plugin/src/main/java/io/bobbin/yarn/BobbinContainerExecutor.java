package io.bobbin.yarn;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.exceptions.ConfigurationException;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerStartContext;

/**
 * Adds pause and resume to Hadoop's executor, tells Bobbin about each container, and reports every
 * job's own exit status. Named in {@code yarn.nodemanager.container-executor.class}.
 */
public class BobbinContainerExecutor extends LinuxContainerExecutor {
  /** container-executor's answer for a job's status that would mark the node unhealthy. */
  private static final int MASKED_STATUS = 1;

  private BobbinCommand bobbin;

  @Override
  public void init(Context context) throws IOException {
    bobbin = BobbinCommand.locate(getConf(), getContainerExecutorExecutablePath(getConf()));
    super.init(context);
  }

  @Override
  public int launchContainer(ContainerStartContext start)
      throws IOException, ConfigurationException {
    return launch(start, super::launchContainer);
  }

  @Override
  public int relaunchContainer(ContainerStartContext start)
      throws IOException, ConfigurationException {
    return launch(start, super::relaunchContainer);
  }

  @Override
  public void pauseContainer(Container container) {
    run("pause", container);
  }

  @Override
  public void resumeContainer(Container container) {
    run("resume", container);
  }

  /** The NodeManager answers an exception by killing the container. */
  private void run(String verb, Container container) {
    try {
      bobbin.run(verb, container.getContainerId());
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  private int launch(ContainerStartContext start, Launch launch)
      throws IOException, ConfigurationException {
    Path pidFile = getPidFilePath(start.getContainer().getContainerId());
    if (pidFile == null) {
      return launch.run(start); // Killed already, which Hadoop's executor reports.
    }
    LaunchFiles files = new LaunchFiles(pidFile.toString());
    files.prepare(start.getContainer());
    int status = launch.run(start);
    return status == MASKED_STATUS ? files.jobStatus().orElse(status) : status;
  }

  private interface Launch {
    int run(ContainerStartContext start) throws IOException, ConfigurationException;
  }
}

package io.bobbin.yarn;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.exceptions.ConfigurationException;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerDiagnosticsUpdateEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.ContainerLaunch;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerPrepareContext;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerReacquisitionContext;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerSignalContext;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerStartContext;
import org.apache.hadoop.yarn.server.nodemanager.executor.DeletionAsUserContext;
import org.apache.hadoop.yarn.server.nodemanager.executor.LocalizerStartContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Adds pause, resume, live links, upgrades and image files to Hadoop's executor, tells Bobbin about
 * each container, and reports every job's own exit status. Named in
 * {@code yarn.nodemanager.container-executor.class}.
 */
public class BobbinContainerExecutor extends LinuxContainerExecutor {
  private static final Logger LOG = LoggerFactory.getLogger(BobbinContainerExecutor.class);
  /** container-executor's answer for a job's status that would mark the node unhealthy. */
  private static final int MASKED_STATUS = 1;
  private static final int PREPARE_FAILED = 155;

  private final RunningLocalizers localizers = new RunningLocalizers();
  private final Map<ContainerId, String> unprepared = new ConcurrentHashMap<>();
  private BobbinCommand bobbin;
  private KillNotices killNotices;
  private Context node;
  private Supplier<ContainerId> preemptor = () -> null;

  @Override
  public void init(Context context) throws IOException {
    bobbin = BobbinCommand.locate(getConf(), getContainerExecutorExecutablePath(getConf()));
    killNotices = new KillNotices(getConf(), bobbin);
    node = context;
    super.init(context);
  }

  /** An exception here would give the container no status of its own, so the launch reports it. */
  @Override
  public void prepareContainer(ContainerPrepareContext prepare) throws IOException {
    try {
      ImageFiles.load(bobbin, getConf(), prepare);
    } catch (IOException e) {
      unprepared.put(prepare.getContainer().getContainerId(), e.getMessage());
    }
    super.prepareContainer(prepare);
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
  public int reacquireContainer(ContainerReacquisitionContext recovered)
      throws IOException, InterruptedException {
    Container container = recovered.getContainer();
    int status = orPreempted(container, super.reacquireContainer(recovered));
    // A NodeManager that has come back without pausing kills the victims that it finds.
    return status != 0 && container.getContainerState() == ContainerState.KILLING
        && Signs.isOn(container.getContainerTokenIdentifier(), Signs.DEMOTED)
        ? ContainerExitStatus.PREEMPTED : status;
  }

  @Override
  public boolean signalContainer(ContainerSignalContext signal) throws IOException {
    return super.signalContainer(new ContainerSignalContext.Builder()
        .setContainer(signal.getContainer()).setUser(signal.getUser()).setPid(signal.getPid())
        .setSignal(killNotices.before(signal.getSignal(), signal.getContainer())).build());
  }

  @Override
  public void pauseContainer(Container container) {
    ContainerId winner = preemptor.get();
    run("pause", container, winner == null ? new String[0] : new String[] {"--for=" + winner});
    try {
      LaunchFiles files = filesOf(container);
      if (files != null) {
        files.pausedSince();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e); // Without its start, the pause could not be ended in time.
    }
  }

  @Override
  public void resumeContainer(Container container) {
    run("resume", container);
  }

  @Override
  public void symLink(String target, String link) {
    for (Container container : node.getContainers().values()) {
      String name = Links.nameIn(container, link);
      if (name != null) {
        Links.make(bobbin, container, name, target);
      }
    }
  }

  /** Hadoop interrupts a localizer that it has replaced, and would count that as a failure. */
  @Override
  public void startLocalizer(LocalizerStartContext start) throws IOException, InterruptedException {
    localizers.started(start.getLocId());
    try {
      super.startLocalizer(start);
    } catch (IOException e) {
      if (e.getCause() == null || !(e.getCause().getCause() instanceof InterruptedIOException)) {
        throw e;
      }
    } finally {
      localizers.ended(start.getLocId());
    }
  }

  RunningLocalizers localizers() {
    return localizers;
  }

  KillNotices killNotices() {
    return killNotices;
  }

  BobbinCommand bobbin() {
    return bobbin;
  }

  void namePreemptorsBy(Supplier<ContainerId> source) {
    preemptor = source;
  }

  /** Null unless the container has been launched or recovered, and has not ended. */
  LaunchFiles filesOf(Container container) {
    Path pidFile = getPidFilePath(container.getContainerId());
    return pidFile == null ? null : new LaunchFiles(pidFile.toString());
  }

  /** A framework counts a job that was killed as failed, unless it was preempted. */
  private int orPreempted(Container container, int status) {
    if (status != ContainerExecutor.ExitCode.FORCE_KILLED.getExitCode()) {
      return status;
    }
    try {
      String why = bobbin.run("preempted", container.getContainerId());
      if (!why.isEmpty()) {
        container.handle(new ContainerDiagnosticsUpdateEvent(container.getContainerId(), why));
        return ContainerExitStatus.PREEMPTED;
      }
    } catch (IOException e) {
      LOG.debug("Bobbin does not know {}", container.getContainerId(), e);
    }
    return status;
  }

  /** The NodeManager answers an exception by killing the container. */
  private void run(String verb, Container container, String... options) {
    try {
      bobbin.run(verb, container.getContainerId(), options);
    } catch (IOException e) {
      throw new UncheckedIOException(e.getMessage(), e);
    }
  }

  private int launch(ContainerStartContext start, Launch launch)
      throws IOException, ConfigurationException {
    Container container = start.getContainer();
    String failure = unprepared.remove(container.getContainerId());
    if (failure != null) {
      container.handle(new ContainerDiagnosticsUpdateEvent(container.getContainerId(), failure));
      return PREPARE_FAILED;
    }
    LaunchFiles files = filesOf(container);
    if (files == null) {
      return launch.run(start); // Killed already, which Hadoop's executor reports.
    }
    files.prepare(container);
    // Without this record, a localize call after a restart would stop the NodeManager.
    node.getNMStateStore()
        .storeContainerWorkDir(container.getContainerId(), container.getWorkDir());
    int status = launch.run(start);
    if (status == MASKED_STATUS) {
      status = files.jobStatus().orElse(status);
    }
    if (files.hasMoved()) {
      container.handle(
          new ContainerDiagnosticsUpdateEvent(container.getContainerId(), Relocator.MOVED));
    }
    return afterExit(container, orPreempted(container, status));
  }

  /** Hadoop goes on with an upgrade only if the old job died of the signal, not if it caught it. */
  private int afterExit(Container container, int status) {
    boolean upgrading =
        container.getContainerState() == ContainerState.REINITIALIZING_AWAITING_KILL;
    if (upgrading || status != 0 && container.canRollback()) {
      clearForNextVersion(container);
    }
    return upgrading ? ContainerExecutor.ExitCode.TERMINATED.getExitCode() : status;
  }

  /** A launch refuses an old script, and its {@code ln -sf} follows an old link to a directory. */
  private void clearForNextVersion(Container container) {
    List<String> names = new ArrayList<>();
    names.add(ContainerLaunch.CONTAINER_SCRIPT);
    names.add(ContainerLaunch.FINAL_CONTAINER_TOKENS_FILE);
    container.getResourceSet().getLocalizedResources().values().forEach(names::addAll);
    for (String name : names) {
      deleteAsUser(new DeletionAsUserContext.Builder().setUser(container.getUser())
          .setSubDir(new Path(container.getWorkDir(), name)).build());
    }
  }

  private interface Launch {
    int run(ContainerStartContext start) throws IOException, ConfigurationException;
  }
}

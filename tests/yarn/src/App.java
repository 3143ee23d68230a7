package io.bobbin.yarn.tests;

import io.bobbin.yarn.Relocation;
import io.bobbin.yarn.Relocator;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.PreemptionMessage;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.util.Records;

/** An application whose ApplicationMaster is the test itself, which YARN calls unmanaged. */
final class App {
  private final YarnClient client = YarnClient.createYarnClient();
  private final AMRMClient<ContainerRequest> scheduler = AMRMClient.createAMRMClient();
  private final NMClient node = NMClient.createNMClient();
  private final List<Container> allocated = new ArrayList<>();
  private final Map<ContainerId, ContainerStatus> ended = new HashMap<>();
  private final List<Job> jobs = new ArrayList<>();
  private final Relocator relocator = new Relocator(scheduler, node, SecondNode.PORT);
  private final ApplicationId id;
  private boolean toldOfPreemption;

  App(ResourceManager manager, String queue, UserGroupInformation user) throws Exception {
    Configuration conf = manager.getConfig();
    id = user.doAs((PrivilegedExceptionAction<ApplicationId>) () -> submit(conf, queue));
    UserGroupInformation master = UserGroupInformation.createRemoteUser(user.getShortUserName());
    master.addToken(masterToken(manager));
    master.doAs((PrivilegedExceptionAction<?>) () -> register(conf));
  }

  ApplicationId id() {
    return id;
  }

  /** Of a warning, an update, or a container that it did not ask for. */
  void expectToldNothing() throws Exception {
    heartbeat();
    Expect.that("the master was told nothing", !toldOfPreemption && allocated.isEmpty()
        && ended.keySet().stream()
            .allMatch(each -> jobs.stream().map(Job::id).anyMatch(each::equals)));
  }

  NMClient node() {
    return node;
  }

  /** Returns when the NodeManager has accepted the container, which may be before it runs. */
  Job start(JobSpec spec) throws Exception {
    return start(spec, ask(spec));
  }

  Job start(JobSpec spec, ContainerRequest request) throws Exception {
    try {
      Expect.eventually("a container is allocated", () -> {
        heartbeat();
        return !allocated.isEmpty();
      });
    } catch (AssertionError e) {
      throw new AssertionError("on " + client.getNodeReports() + " in " + client.getAllQueues(), e);
    }
    scheduler.removeContainerRequest(request);
    Job job = new Job(this, allocated.remove(0), spec);
    jobs.add(job);
    return job;
  }

  ContainerRequest ask(JobSpec spec) throws Exception {
    ContainerRequest request = spec.request(jobs.size() + 1);
    scheduler.addContainerRequest(request);
    heartbeat();
    return request;
  }

  /** Starts whatever has been granted so far, and waits for nothing. */
  List<Job> startGranted(JobSpec spec) throws Exception {
    List<Job> started = new ArrayList<>();
    while (!allocated.isEmpty()) {
      started.add(new Job(this, allocated.remove(0), spec));
    }
    return started;
  }

  void release(Job job) throws Exception {
    scheduler.releaseAssignedContainer(job.id());
    heartbeat();
  }

  /** The status that the ResourceManager has passed on, if the container has ended. */
  Optional<ContainerStatus> endOf(ContainerId container) throws Exception {
    heartbeat();
    return Optional.ofNullable(ended.get(container));
  }

  /** Returns when the move is over, one way or the other. */
  CompletableFuture<Container> relocate(Relocation relocation) throws Exception {
    CompletableFuture<Container> moved = relocator.relocate(relocation);
    Expect.eventually("the move is over", () -> {
      heartbeat();
      return moved.isDone();
    });
    return moved;
  }

  /** Returns when no process of the application is left. */
  void kill() throws Exception {
    client.killApplication(id);
    for (Job job : jobs) {
      job.expectNoProcess();
    }
  }

  void heartbeat() throws Exception {
    AllocateResponse response = scheduler.allocate(0);
    PreemptionMessage warning = response.getPreemptionMessage();
    // The FairScheduler always sends one, with an empty list.
    toldOfPreemption |= warning != null && (warning.getContract() != null
        || !warning.getStrictContract().getContainers().isEmpty())
        || !response.getUpdatedContainers().isEmpty() || !response.getUpdateErrors().isEmpty();
    allocated.addAll(relocator.onAllocated(response.getAllocatedContainers()));
    relocator.onCompleted(response.getCompletedContainersStatuses())
        .forEach(status -> ended.putIfAbsent(status.getContainerId(), status));
  }

  private ApplicationId submit(Configuration conf, String queue) throws Exception {
    client.init(conf);
    client.start();
    ApplicationSubmissionContext submission =
        client.createApplication().getApplicationSubmissionContext();
    submission.setUnmanagedAM(true);
    submission.setQueue(queue);
    submission.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    return client.submitApplication(submission);
  }

  /** The RPC for this withholds the token from a caller whose name has a Kerberos realm. */
  private Token<AMRMTokenIdentifier> masterToken(ResourceManager manager) throws Exception {
    RMApp app = manager.getRMContext().getRMApps().get(id);
    Expect.eventually("the application may register", () -> app.getCurrentAppAttempt() != null
        && app.getCurrentAppAttempt().getAppAttemptState() == RMAppAttemptState.LAUNCHED);
    Token<AMRMTokenIdentifier> token = new Token<>(app.getCurrentAppAttempt().getAMRMToken());
    token.setService(ClientRMProxy.getAMRMTokenService(manager.getConfig()));
    return token;
  }

  private Object register(Configuration conf) throws Exception {
    NMTokenCache tokens = new NMTokenCache();
    scheduler.setNMTokenCache(tokens);
    node.setNMTokenCache(tokens);
    for (Service service : Arrays.asList(scheduler, node)) {
      service.init(conf);
      service.start();
    }
    return scheduler.registerApplicationMaster("localhost", 0, "");
  }
}

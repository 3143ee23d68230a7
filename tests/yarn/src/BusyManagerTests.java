package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.PauseTests.finish;
import static io.bobbin.yarn.tests.PauseTests.preempt;
import static io.bobbin.yarn.tests.QueueTests.start;
import static io.bobbin.yarn.tests.Setup.ASYNC;
import static io.bobbin.yarn.tests.Setup.FAIR;
import static io.bobbin.yarn.tests.Setup.QUEUES;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.event.AbstractEvent;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.ContainerPreemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEventType;

/** Queue preemption under a ResourceManager that has fallen behind with its events. */
final class BusyManagerTests {
  private static final JobSpec MASTER = new JobSpec("await end").megabytes(512);
  private static final JobSpec TASK = new JobSpec("await end").megabytes(Submission.TASK_MB);

  private BusyManagerTests() {}

  /** The heartbeats that wait meanwhile are read when the kill is yet to be sent. */
  @Scenario({QUEUES, FAIR})
  static void victimOutlastsTheKillOfAnotherContainerOnItsNode(Cluster cluster) throws Exception {
    Job victim = start(cluster.submit("alice", "low"));
    App high = cluster.submit("bob", "high");
    Job urgent = preempt(high, victim);
    new Delay(cluster).holdEvents(1000);
    high.release(urgent);
    urgent.expectExit(ContainerExitStatus.ABORTED);
    urgent.expectNoProcess();
    finish(victim);
  }

  @Scenario({QUEUES, FAIR})
  static void victimThatIsChosenAgainIsLeftAsItIs(Cluster cluster) throws Exception {
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    choose(cluster, cluster.scheduler().getRMContainer(victim.id()));
    low.expectToldNothing();
    finish(urgent);
    finish(victim);
  }

  @Scenario({QUEUES, FAIR})
  static void roomThatIsPreemptedBeforeItsVictimHasItIsAskedForAgain(Cluster cluster)
      throws Exception {
    App low = cluster.submit("alice", "low");
    Job victim = start(low);
    Job urgent = preempt(cluster.submit("bob", "high"), victim);
    Queues.awaitRequestForRoom(cluster, low, victim);
    finish(urgent);
    Supplier<Optional<RMContainer>> room = () -> cluster.scheduler()
        .getSchedulerAppInfo(victim.id().getApplicationAttemptId()).getLiveContainers().stream()
        .filter(each -> !each.getContainerId().equals(victim.id())).findAny();
    Expect.eventually("the room is granted", () -> room.get().isPresent());
    RMContainer granted = room.get().get();
    RMContainer formerReservation = new RMContainerImpl(granted.getContainer(),
        granted.getAllocatedSchedulerKey(), granted.getApplicationAttemptId(), granted.getNodeId(),
        "alice", cluster.resourceManagers().active().getRMContext());
    choose(cluster, formerReservation);
    choose(cluster, granted);
    victim.expectType(cluster, ExecutionType.GUARANTEED);
    finish(victim);
    low.expectToldNothing();
    Queues.expectAccounts(cluster);
  }

  /** The urgent jobs ask for more than their share, are slow to use it, and are then killed. */
  @Scenario({ASYNC, FAIR})
  static void victimsOutlastUrgentJobsThatComeAndGoAtRandom(Cluster cluster) throws Exception {
    App low = cluster.submit("alice", "low");
    List<Job> victims = Arrays.asList(low.start(TASK).awaitStart(), low.start(TASK).awaitStart());
    Delay delay = new Delay(cluster);
    Random random = new Random(1);
    for (int round = 0; round < 20; round++) {
      App high = cluster.submit("bob", "high");
      high.start(MASTER);
      high.ask(TASK);
      high.ask(TASK);
      for (int left = 20 + random.nextInt(15); left > 0; left--) {
        Thread.sleep(random.nextInt(150));
        if (random.nextInt(20) == 0) {
          delay.holdEvents(random.nextInt(1500));
        }
        if (random.nextBoolean()) {
          high.heartbeat();
        }
        if (left <= 12) {
          high.startGranted(TASK);
        }
        if (random.nextBoolean()) {
          expectAlive(low, victims.get(random.nextInt(2)));
        }
      }
      high.kill();
    }
    for (Job victim : victims) {
      finish(victim);
    }
    low.expectToldNothing();
    Queues.expectAccounts(cluster);
  }

  private static void expectAlive(App app, Job job) throws Exception {
    Expect.equal("the end of " + job.id(), Optional.empty(), app.endOf(job.id()));
  }

  /** As the CapacityScheduler's policy does, and either scheduler on a node that has shrunk. */
  private static void choose(Cluster cluster, RMContainer chosen) {
    for (SchedulerEventType mark : Arrays.asList(SchedulerEventType.MARK_CONTAINER_FOR_PREEMPTION,
        SchedulerEventType.MARK_CONTAINER_FOR_KILLABLE)) {
      cluster.scheduler()
          .handle(new ContainerPreemptEvent(chosen.getApplicationAttemptId(), chosen, mark));
    }
  }

  /** An event that takes long to handle. Its time stamp says how long. */
  private static final class Delay implements EventHandler<AbstractEvent<Delay.Kind>> {
    private final Dispatcher events;

    Delay(Cluster cluster) {
      events = cluster.resourceManagers().active().getRMContext().getDispatcher();
      events.register(Kind.class, this);
    }

    void holdEvents(long millis) {
      events.getEventHandler().handle(new AbstractEvent<Kind>(Kind.HOLD, millis) {});
    }

    @Override
    public void handle(AbstractEvent<Kind> event) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(event.getTimestamp()));
    }

    private enum Kind { HOLD }
  }
}

package io.bobbin.yarn;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.protocolrecords.NMContainerStatus;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.AllocationExpirationInfo;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Demotes the containers that a scheduler would kill, and promotes each when its queue grants it
 * its room again. Both of Bobbin's schedulers hand their work to it.
 */
final class Victims {
  /** An application's new queue, as {@code moveApplication} gives it. */
  interface Move {
    String run() throws YarnException;
  }

  private static final Logger LOG = LoggerFactory.getLogger(Victims.class);
  /** A NodeManager that restarts can lose the answer to a heartbeat, and the news in it. */
  private static final long REMINDER_MS = 15_000;

  private final AbstractYarnScheduler<?, ?> scheduler;
  private final Supplier<RMContext> context;
  private final Lock schedulerLock;
  private final Ledger ledger;
  private final RoomElsewhere elsewhere;
  /** No master may release a container at the instant that it is demoted. Taken first. */
  private final ReadWriteLock heartbeats = new ReentrantReadWriteLock();
  private final Map<ApplicationId, Map<ContainerId, Victim>> victims = new ConcurrentHashMap<>();
  /** When each was promoted, until its node has been reminded. */
  private final Map<RMContainer, Long> promoted = new ConcurrentHashMap<>();
  /** Their masters count their versions, which a demotion would upset. */
  private final Set<RMContainer> updatedByMaster =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

  Victims(AbstractYarnScheduler<?, ?> scheduler, Supplier<RMContext> context, Lock schedulerLock,
      Ledger.Release release) {
    this.scheduler = scheduler;
    this.context = context;
    this.schedulerLock = schedulerLock;
    ledger = new Ledger(scheduler, release);
    elsewhere = new RoomElsewhere(scheduler, this::all, this::nodeHeartbeatMs);
  }

  Set<ContainerId> ids() {
    return all().map(RMContainer::getContainerId).collect(Collectors.toSet());
  }

  /** Whether its master would lose nothing by its preemption. Null is one that has gone. */
  boolean needsNoWarning(RMContainer container) {
    return container == null || Victim.isRoomForOne(container.getContainer())
        || holding(schedulerLock, () -> isVictim(container) || wouldPause(container));
  }

  /** A paused container would keep its GPUs and other devices. */
  private boolean wouldPause(RMContainer container) {
    return container.getState() == RMContainerState.RUNNING
        && container.getExecutionType() == ExecutionType.GUARANTEED && !container.isAMContainer()
        && Arrays.stream(container.getAllocatedResource().getResources()).skip(2)
            .allMatch(resource -> resource.getValue() == 0)
        && !updatedByMaster.contains(container)
        && NodeNotices.canPause(scheduler.getSchedulerNode(container.getNodeId()));
  }

  /** False if it must be killed as Hadoop would. */
  boolean spare(RMContainer container) {
    return holding(heartbeats.writeLock(), () -> holding(schedulerLock, () -> {
      // A choice may have waited to be heard: behind the same choice, or until a reservation has
      // become a container with the same id.
      if (scheduler.getRMContainer(container.getContainerId()) != container
          || isVictim(container)) {
        return true;
      }
      if (Victim.isRoomForOne(container.getContainer()) && Victim.canBeTakenBack(container)) {
        takeBack(container);
        return true;
      }
      if (!wouldPause(container)) {
        // A lazy preemption may never come.
        if (!context.get().getYarnConfiguration()
            .getBoolean("yarn.scheduler.capacity.lazy-preemption-enabled", false)) {
          announceKill(container);
        }
        return false;
      }
      demote(container);
      NodeNotices.send(context.get(), container, Signs.DEMOTED);
      return true;
    }));
  }

  /** Wraps the scheduler's {@code allocate}, which is given the master's requests and ours. */
  Allocation heartbeat(ApplicationAttemptId attempt, List<ResourceRequest> ask,
      ContainerUpdates updates, Function<List<ResourceRequest>, Allocation> allocate) {
    return holding(heartbeats.readLock(), () -> {
      Map<ContainerId, Victim> own = of(attempt.getApplicationId());
      screen(updates, own);
      remindOfPromotions();
      // The lock keeps a grant from coming between the victims' look and the master's.
      Allocation allocation = own.isEmpty() ? allocate.apply(ask) : holding(schedulerLock, () -> {
        List<ResourceRequest> requests = new ArrayList<>(ask);
        requests.addAll(putFirst(own.values(), attempt));
        own.values().forEach(victim -> requests.addAll(requestsFor(victim, attempt)));
        return allocate.apply(requests);
      });
      allocation.getContainers().stream().filter(Victim::isRoomForOne).collect(Collectors.toList())
          .forEach(room -> {
            allocation.getContainers().remove(room);
            steadily(() -> use(room, own.values()));
          });
      elsewhere.betterFor(own.values()).forEach(victim -> giveUp(
          victim, "it has waited for longer than it had worked, and its queue has room elsewhere"));
      return allocation;
    });
  }

  /** Wraps {@code recoverContainersOnNode}. Victims come in as guaranteed, and are demoted anew. */
  void recover(List<NMContainerStatus> reports, Runnable recover) {
    List<ContainerId> demoted = new ArrayList<>();
    for (NMContainerStatus report
        : reports == null ? new ArrayList<NMContainerStatus>() : reports) {
      Set<String> tags = new HashSet<>(report.getAllocationTags());
      if (tags.remove(Signs.DEMOTED)) {
        report.setAllocationTags(tags);
        report.setExecutionType(ExecutionType.GUARANTEED);
        demoted.add(report.getContainerId());
      }
    }
    holding(heartbeats.writeLock(), () -> holding(schedulerLock, () -> {
      recover.run();
      demoted.stream().map(scheduler::getRMContainer)
          .filter(each -> each != null && each.getState() == RMContainerState.RUNNING)
          .forEach(this::demote);
      return null;
    }));
  }

  /** Wraps {@code moveApplication}, which would count demoted containers in both queues. */
  String move(ApplicationId application, Move move) throws YarnException {
    heartbeats.writeLock().lock();
    schedulerLock.lock();
    List<RMContainer> aside = of(application).values().stream().filter(each -> !each.isOver())
        .map(Victim::container).collect(Collectors.toList());
    try {
      aside.forEach(ledger::unlist);
      return move.run();
    } finally {
      for (RMContainer each : aside) {
        SchedulerApplicationAttempt attempt = ledger.attemptOf(each);
        attempt.addRMContainer(each.getContainerId(), each);
        ledger.keepFromMaster(each);
        ((RMContainerImpl) each).setQueueName(attempt.getQueueName());
      }
      schedulerLock.unlock();
      heartbeats.writeLock().unlock();
    }
  }

  /** Wraps the scheduler's {@code handle}. */
  void hear(SchedulerEvent event, Runnable handle) {
    if (event instanceof NodeRemovedSchedulerEvent) {
      NodeId node = ((NodeRemovedSchedulerEvent) event).getRemovedRMNode().getNodeID();
      steadily(() -> {
        all().filter(each -> each.getNodeId().equals(node)).forEach(each ->
            scheduler.completedContainer(each, SchedulerUtils.createAbnormalContainerStatus(
                each.getContainerId(), SchedulerUtils.LOST_CONTAINER), RMContainerEventType.KILL));
        handle.run();
      });
      return;
    }
    if (event instanceof AppRemovedSchedulerEvent) {
      victims.remove(((AppRemovedSchedulerEvent) event).getApplicationID());
    }
    handle.run();
  }

  /** Runs work during which no container may change its type. */
  void steadily(Runnable work) {
    holding(schedulerLock, () -> {
      work.run();
      return null;
    });
  }

  private void demote(RMContainer container) {
    ContainerId id = container.getContainerId();
    LOG.info("Demoting {} in place of killing it", id);
    promoted.remove(container);
    ledger.demote(container, context.get());
    victims.computeIfAbsent(id.getApplicationAttemptId().getApplicationId(),
        key -> new ConcurrentHashMap<>())
        .put(id, new Victim(container, scheduler.getSchedulerNode(container.getNodeId())));
  }

  /** After a kill, a master would learn of it and ask again no sooner than this does. */
  private List<ResourceRequest> requestsFor(Victim victim, ApplicationAttemptId attempt) {
    if (victim.isOver()) {
      of(attempt.getApplicationId()).remove(victim.container().getContainerId());
      return victim.isAskedBy(attempt) ? victim.withdraw() : Collections.emptyList();
    }
    if (victim.isDueAReminder(REMINDER_MS)) {
      NodeNotices.send(context.get(), victim.container(), Signs.DEMOTED);
    }
    return victim.isAskedBy(attempt) || victim.millisDemoted() < 2 * nodeHeartbeatMs()
        || !fitsItsNode(victim.container()) ? Collections.emptyList() : victim.ask(attempt);
  }

  /** A node shrinks while it drains, and Hadoop cuts a request down to the largest node. */
  private boolean fitsItsNode(RMContainer container) {
    SchedulerNode node = scheduler.getSchedulerNode(container.getNodeId());
    return node != null && scheduler.getResourceCalculator()
        .fitsIn(container.getAllocatedResource(), node.getTotalResource());
  }

  /** The room was granted as a container of its own, which the victim now replaces. */
  private void use(Container room, Collection<Victim> candidates) {
    RMContainer standIn = scheduler.getRMContainer(room.getId());
    Victim victim = candidates.stream().filter(each -> each.isAnsweredBy(room) && !each.isOver())
        .findFirst().orElse(null);
    if (standIn != null) {
      discard(standIn);
    }
    if (victim != null && standIn != null
        && room.getNodeId().equals(victim.container().getNodeId())) {
      candidates.remove(victim);
      promote(victim.container());
    } else if (victim != null) {
      victim.askAgain(); // Another NodeManager on the same host had the room.
    }
  }

  /**
   * A victim can ask only at a heartbeat, so its master's own requests may have been granted its
   * room. Each such request waits again. The victim takes a grant that is large enough, and else
   * competes for the room once it has asked. Returns the victims' withdrawals.
   */
  private List<ResourceRequest> putFirst(Collection<Victim> own, ApplicationAttemptId id) {
    List<ResourceRequest> withdrawals = new ArrayList<>();
    SchedulerApplicationAttempt attempt = scheduler.getApplicationAttempt(id);
    if (attempt == null || attempt.isWaitingForAMContainer()) {
      return withdrawals;
    }
    for (RMContainer grant : attempt.getLiveContainers()) {
      if (!Victim.isNewForMaster(grant)) {
        continue;
      }
      List<Victim> passed = own.stream()
          .filter(each -> each.isBeside(grant) && !each.isGrantedRoom(attempt))
          .collect(Collectors.toList());
      Victim heir = passed.stream().filter(each -> each.fitsIn(grant)).findFirst().orElse(null);
      if (heir != null || passed.stream().anyMatch(each -> !each.isAskedBy(id))) {
        takeBack(grant);
      }
      if (heir != null) {
        own.remove(heir);
        promote(heir.container());
        if (heir.isAskedBy(id)) {
          withdrawals.addAll(heir.withdraw());
        }
      }
    }
    return withdrawals;
  }

  /** Its request waits again. No master has heard of it. */
  private void takeBack(RMContainer grant) {
    ContainerRequest request = grant.getContainerRequest();
    discard(grant);
    ledger.attemptOf(grant).recoverResourceRequestsForContainer(request);
  }

  private void discard(RMContainer grant) {
    ledger.strike(grant);
    context.get().getContainerAllocationExpirer()
        .unregister(new AllocationExpirationInfo(grant.getContainerId()));
  }

  private void promote(RMContainer victim) {
    LOG.info("Promoting {}", victim.getContainerId());
    ledger.promote(victim);
    NodeNotices.send(context.get(), victim);
    promoted.put(victim, System.currentTimeMillis());
  }

  private void remindOfPromotions() {
    promoted.forEach((container, at) -> {
      if (System.currentTimeMillis() - at >= REMINDER_MS && promoted.remove(container, at)
          && wouldPause(container)) {
        if (!NodeNotices.isInService(context.get(), container)) {
          promoted.put(container, System.currentTimeMillis());
        }
        NodeNotices.send(context.get(), container);
      }
    });
  }

  /** Its reason tells this kill from those that Hadoop orders. */
  private void giveUp(Victim victim, String why) {
    RMContainer container = victim.container();
    LOG.info("Killing {}: {}", container.getContainerId(), why);
    announceKill(container);
    scheduler.completedContainer(container, SchedulerUtils.createPreemptedContainerStatus(
        container.getContainerId(), SchedulerUtils.PREEMPTED_CONTAINER + ": " + why),
        RMContainerEventType.KILL);
  }

  /** The node could not otherwise tell a preemption from a release. */
  private void announceKill(RMContainer container) {
    if (container.getState() == RMContainerState.RUNNING
        && NodeNotices.canPause(scheduler.getSchedulerNode(container.getNodeId()))) {
      NodeNotices.send(context.get(), container, Signs.PREEMPTED);
    }
  }

  /** Hadoop's updates and these do not mix, so a victim that its master updates is given up. */
  private void screen(ContainerUpdates updates, Map<ContainerId, Victim> own) {
    Stream.of(updates.getIncreaseRequests(), updates.getDecreaseRequests(),
        updates.getPromotionRequests(), updates.getDemotionRequests())
        .flatMap(List::stream).map(UpdateContainerRequest::getContainerId).forEach(id -> {
          updatedByMaster.add(scheduler.getRMContainer(id));
          if (own.containsKey(id)) {
            giveUp(own.get(id), "its master has asked to update it");
          }
        });
  }

  private long nodeHeartbeatMs() {
    return context.get().getYarnConfiguration().getLong(
        YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS,
        YarnConfiguration.DEFAULT_RM_NM_HEARTBEAT_INTERVAL_MS);
  }

  private boolean isVictim(RMContainer container) {
    return of(container.getApplicationAttemptId().getApplicationId())
        .containsKey(container.getContainerId());
  }

  private Map<ContainerId, Victim> of(ApplicationId application) {
    return victims.getOrDefault(application, Collections.emptyMap());
  }

  private Stream<RMContainer> all() {
    return victims.values().stream().flatMap(own -> own.values().stream())
        .filter(victim -> !victim.isOver()).map(Victim::container);
  }

  private static <T> T holding(Lock lock, Supplier<T> work) {
    lock.lock();
    try {
      return work.get();
    } finally {
      lock.unlock();
    }
  }
}

package io.bobbin.yarn;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Finds the victims that would be done sooner if they began again on another node: those that have
 * waited for as long as they had worked, while their queue has room there.
 */
final class RoomElsewhere {
  /** For a master to learn of a kill, ask again, and take the room that was seen. */
  private static final long REPLACEMENT_MS = 15_000;

  private final AbstractYarnScheduler<?, ?> scheduler;
  private final Supplier<Stream<RMContainer>> allVictims;
  private final LongSupplier nodeHeartbeatMs;
  /** When each victim was given up whose replacement may yet take room elsewhere. */
  private final Deque<Long> givenUp = new ArrayDeque<>();

  RoomElsewhere(AbstractYarnScheduler<?, ?> scheduler, Supplier<Stream<RMContainer>> allVictims,
      LongSupplier nodeHeartbeatMs) {
    this.scheduler = scheduler;
    this.allVictims = allVictims;
    this.nodeHeartbeatMs = nodeHeartbeatMs;
  }

  /** The caller must give up each that is returned. */
  List<Victim> betterFor(Collection<Victim> own) {
    List<Victim> overdue = own.stream()
        .filter(each -> !each.isOver() && each.millisDemoted() > each.millisWorked())
        .collect(Collectors.toList());
    if (overdue.isEmpty()) {
      return overdue;
    }
    Map<NodeId, Resource> owed = allVictims.get().collect(Collectors.toMap(
        RMContainer::getNodeId, RMContainer::getAllocatedResource, Resources::add));
    return overdue.stream().filter(each -> claim(each, owed)).collect(Collectors.toList());
  }

  /** Room that is free only for an instant is on its way to someone else. */
  private boolean claim(Victim victim, Map<NodeId, Resource> owed) {
    long places = placesElsewhere(victim, owed);
    if (victim.millisWithRoom(places > 0) <= 2 * nodeHeartbeatMs.getAsLong()) {
      return false;
    }
    synchronized (givenUp) {
      long now = System.currentTimeMillis();
      givenUp.removeIf(at -> now - at > REPLACEMENT_MS);
      return givenUp.size() < places && givenUp.add(now);
    }
  }

  /** How many like the victim its queue could start now on other nodes, beside their victims. */
  private long placesElsewhere(Victim victim, Map<NodeId, Resource> owed) {
    RMContainer container = victim.container();
    Resource size = container.getAllocatedResource();
    SchedulerApplicationAttempt attempt =
        scheduler.getCurrentAttemptForContainer(container.getContainerId());
    SchedulerNode own = scheduler.getSchedulerNode(container.getNodeId());
    if (attempt == null || own == null || placesIn(unused(own), size) > 0
        || victim.isGrantedRoom(attempt)) {
      return 0;
    }
    // A victim's own request may have reserved its full node, which counts against the queue.
    long reserved = attempt.getReservedContainers().stream().map(RMContainer::getContainer)
        .filter(Victim::isRoomForOne).count();
    return Math.min(placesIn(attempt.getHeadroom(), size) + reserved,
        scheduler.getNodeTracker().getAllNodes().stream()
            .filter(node -> node.getPartition().equals(own.getPartition())
                && node.getReservedContainer() == null
                && !attempt.isPlaceBlacklisted(node.getNodeName()))
            .mapToLong(node -> placesIn(Resources.subtract(node.getUnallocatedResource(),
                owed.getOrDefault(node.getNodeID(), Resources.none())), size)).sum());
  }

  /** The scheduler sees no room on a node that is draining, but victims run in what there is. */
  private static Resource unused(SchedulerNode node) {
    return Resources.subtract(node.getRMNode().getTotalCapability(), node.getAllocatedResource());
  }

  private long placesIn(Resource room, Resource size) {
    return Math.max(scheduler.getResourceCalculator().computeAvailableContainers(room, size), 0);
  }
}

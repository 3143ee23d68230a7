package io.bobbin.yarn;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/** A container that was demoted in place of being killed, and its request for its room back. */
final class Victim {
  /** The ids of these requests, which no ApplicationMaster uses. */
  private static final long FIRST_REQUEST_ID = Long.MIN_VALUE;
  private static final long LAST_REQUEST_ID = Long.MIN_VALUE / 2;

  private final RMContainer container;
  private final String host;
  private final String rack;
  private final long demotedAt = System.currentTimeMillis();
  private long toldAt = demotedAt;
  private long roomSince = Long.MAX_VALUE;
  private ApplicationAttemptId askedBy;

  Victim(RMContainer container, SchedulerNode node) {
    this.container = container;
    host = node.getNodeName();
    rack = node.getRackName();
  }

  static boolean isRoomForOne(Container granted) {
    return granted.getAllocationRequestId() < LAST_REQUEST_ID;
  }

  /** Granted to a plain request of the master's, which has not heard of it yet. */
  static boolean isNewForMaster(RMContainer grant) {
    return !isRoomForOne(grant.getContainer()) && canBeTakenBack(grant);
  }

  static boolean canBeTakenBack(RMContainer grant) {
    return grant.getState() == RMContainerState.ALLOCATED
        && grant.getExecutionType() == ExecutionType.GUARANTEED
        && grant.getAllocatedSchedulerKey().getContainerToUpdate() == null
        && grant.getContainerRequest() != null
        && grant.getContainerRequest().getResourceRequests() != null;
  }

  RMContainer container() {
    return container;
  }

  boolean isOver() {
    return container.getState() != RMContainerState.RUNNING;
  }

  long millisDemoted() {
    return System.currentTimeMillis() - demotedAt;
  }

  /** The most that a kill would cost. */
  long millisWorked() {
    return demotedAt - container.getCreationTime();
  }

  /** For how long each look has found room for it elsewhere. */
  long millisWithRoom(boolean found) {
    long now = System.currentTimeMillis();
    roomSince = !found ? Long.MAX_VALUE : Math.min(roomSince, now);
    return found ? now - roomSince : 0;
  }

  /** True once in each period. */
  boolean isDueAReminder(long periodMs) {
    long now = System.currentTimeMillis();
    boolean due = now - toldAt >= periodMs;
    toldAt = due ? now : toldAt;
    return due;
  }

  boolean isAskedBy(ApplicationAttemptId attempt) {
    return attempt.equals(askedBy);
  }

  boolean isAnsweredBy(Container granted) {
    return granted.getAllocationRequestId() == requestId();
  }

  boolean isGrantedRoom(SchedulerApplicationAttempt attempt) {
    return attempt.getLiveContainers().stream().anyMatch(each -> isAnsweredBy(each.getContainer()));
  }

  boolean isBeside(RMContainer grant) {
    return !isOver() && grant.getNodeId().equals(container.getNodeId());
  }

  boolean fitsIn(RMContainer grant) {
    return Resources.fitsIn(container.getAllocatedResource(), grant.getAllocatedResource());
  }

  List<ResourceRequest> ask(ApplicationAttemptId attempt) {
    askedBy = attempt;
    return requests(1);
  }

  void askAgain() {
    askedBy = null;
  }

  List<ResourceRequest> withdraw() {
    return requests(0);
  }

  private long requestId() {
    ContainerId id = container.getContainerId();
    return FIRST_REQUEST_ID + (id.getContainerId() * 1024
        + id.getApplicationAttemptId().getAttemptId() & Long.MAX_VALUE >> 2);
  }

  /** For its own node alone, and ahead of its application's other requests. */
  private List<ResourceRequest> requests(int count) {
    List<ResourceRequest> requests = new ArrayList<>();
    for (String place : Arrays.asList(host, rack, ResourceRequest.ANY)) {
      requests.add(ResourceRequest.newBuilder().allocationRequestId(requestId())
          .priority(Priority.newInstance(0)).resourceName(place).relaxLocality(place.equals(host))
          .capability(Resources.clone(container.getAllocatedResource())).numContainers(count)
          .nodeLabelExpression(container.getNodeLabelExpression()).build());
    }
    return requests;
  }
}

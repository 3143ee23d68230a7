package io.bobbin.yarn;

import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.util.RackResolver;

/** An ApplicationMaster's wish to move one container, for {@link Relocator#relocate}. */
public final class Relocation {
  /** LIVE keeps the job's memory. AUTO is LIVE where that can be done, and else RESTART. */
  public enum Mode { AUTO, LIVE, RESTART }

  private static final Duration LONGEST_DEADLINE = Duration.ofDays(30);

  private final Container origin;
  private final ContainerLaunchContext context;
  private final Priority priority;
  private final Duration deadline;
  private String[] nodes;
  private String[] racks;
  private Mode mode = Mode.AUTO;
  private boolean keepOrigin;
  private boolean breakConnections;

  /**
   * The context is the one that the origin was started with. The priority is that of the request
   * for its successor, and the deadline covers the wait for that as well as the move.
   */
  public Relocation(
      Container origin, ContainerLaunchContext context, Priority priority, Duration deadline) {
    if (deadline.isNegative() || deadline.isZero() || deadline.compareTo(LONGEST_DEADLINE) > 0) {
      throw new IllegalArgumentException("a deadline is above 0 and up to 30 days: " + deadline);
    }
    this.origin = Objects.requireNonNull(origin, "origin");
    this.context = Objects.requireNonNull(context, "context");
    this.priority = Objects.requireNonNull(priority, "priority");
    this.deadline = deadline;
  }

  /** With neither nodes nor racks, any other node will do. */
  public Relocation toNodes(String... hosts) {
    nodes = hosts.length > 0 ? hosts.clone() : null;
    return this;
  }

  public Relocation toRacks(String... names) {
    racks = names.length > 0 ? names.clone() : null;
    return this;
  }

  public Relocation mode(Mode wanted) {
    mode = Objects.requireNonNull(wanted, "mode");
    return this;
  }

  /** Starts a copy by a restart, and leaves the origin running. */
  public Relocation keepOrigin() {
    keepOrigin = true;
    return this;
  }

  /** Lets a live move close the job's TCP connections to other hosts and programs. */
  public Relocation breakConnections() {
    breakConnections = true;
    return this;
  }

  Container origin() {
    return origin;
  }

  Duration deadline() {
    return deadline;
  }

  boolean keepsOrigin() {
    return keepOrigin;
  }

  boolean allows(NodeId node) {
    String host = node.getHost();
    return !node.equals(origin.getNodeId()) && (racks == null
        || nodes != null && Arrays.asList(nodes).contains(host)
        || Arrays.asList(racks).contains(RackResolver.resolve(host).getNetworkLocation()));
  }

  /** The CapacityScheduler never grants a strict request for a rack, so that is checked here. */
  ContainerRequest request(long requestId) {
    return new ContainerRequest(origin.getResource(), nodes, racks, priority, requestId,
        /* relaxLocality= */ nodes == null || racks != null, null,
        ExecutionTypeRequest.newInstance(origin.getExecutionType(), true));
  }

  ContainerLaunchContext targetContext(int port, Duration left) {
    String host = origin.getNodeId().getHost();
    boolean bareIpv6 = host.contains(":") && !host.startsWith("[");
    Map<String, String> environment = new HashMap<>(context.getEnvironment());
    environment.put("BOBBIN_RELOCATE_ID", origin.getId().toString());
    environment.put("BOBBIN_RELOCATE_FROM", (bareIpv6 ? "[" + host + "]" : host) + ":" + port);
    environment.put("BOBBIN_RELOCATE_MODE", mode.name().toLowerCase(Locale.ROOT));
    environment.put("BOBBIN_RELOCATE_DEADLINE", Math.max(left.toMillis(), 1) + "ms");
    environment.put("BOBBIN_RELOCATE_KEEP_ORIGIN", keepOrigin ? "1" : "0");
    environment.put("BOBBIN_RELOCATE_BREAK_CONNECTIONS", breakConnections ? "1" : "0");
    return ContainerLaunchContext.newInstance(context.getLocalResources(), environment,
        context.getCommands(), context.getServiceData(), context.getTokens(),
        context.getApplicationACLs(), context.getContainerRetryContext());
  }
}

package io.bobbin.yarn;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerResourceEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerResourceFailedEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.LocalResourceRequest;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.event.ContainerLocalizationEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.event.ContainerLocalizationRequestEvent;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.event.LocalizationEventType;

/**
 * Tells the NodeManager when a running container's localizer is finished with.
 *
 * <p>Hadoop does so only before the first launch. Later, an idle localizer's JVM stays for the life
 * of the container; and one that quit after a failed download is still handed every new request,
 * which then stays pending. This listener runs after the container has handled the same event.
 */
final class LocalizerRetirement implements EventHandler<ContainerEvent> {
  private final Context node;
  private final Dispatcher events;

  LocalizerRetirement(Context node, Dispatcher events) {
    this.node = node;
    this.events = events;
  }

  @Override
  public void handle(ContainerEvent event) {
    Container container = node.getContainers().get(event.getContainerID());
    if (container == null || !(event instanceof ContainerResourceEvent)) {
      return;
    }
    ContainerState state = container.getContainerState();
    if (state == ContainerState.RUNNING && event instanceof ContainerResourceFailedEvent) {
      afterFailure(container, (ContainerResourceFailedEvent) event);
    } else if (state == ContainerState.REINITIALIZING_AWAITING_KILL
        || state == ContainerState.RUNNING && pending(container).isEmpty()) {
      retire(container);
    }
  }

  /** A failure that names no resource is the localizer's own, which a new one would repeat. */
  private void afterFailure(Container container, ContainerResourceFailedEvent failure) {
    retire(container);
    if (failure.getResource() == null) {
      abandoned(container).forEach(request -> container.handle(new ContainerResourceFailedEvent(
          container.getContainerId(), request, failure.getDiagnosticMessage())));
    } else if (node.getContainerExecutor() instanceof BobbinContainerExecutor) {
      ((BobbinContainerExecutor) node.getContainerExecutor()).localizers()
          .whenNoneRuns(container.getContainerId().toString(), () -> askAgain(container));
    }
  }

  private void askAgain(Container container) {
    Map<LocalResourceVisibility, Collection<LocalResourceRequest>> again =
        abandoned(container).stream().collect(Collectors.groupingBy(
            LocalResourceRequest::getVisibility, Collectors.toCollection(ArrayList::new)));
    // The dispatcher refuses an event from a thread that has been interrupted.
    Thread.interrupted();
    if (!again.isEmpty()) {
      events.getEventHandler().handle(new ContainerLocalizationRequestEvent(container, again));
    }
  }

  private static List<LocalResourceRequest> abandoned(Container container) {
    List<LocalResourceRequest> requests = pending(container);
    requests.removeIf(request -> request.getVisibility() == LocalResourceVisibility.PUBLIC);
    return requests;
  }

  private void retire(Container container) {
    events.getEventHandler().handle(new ContainerLocalizationEvent(
        LocalizationEventType.CONTAINER_RESOURCES_LOCALIZED, container));
  }

  private static List<LocalResourceRequest> pending(Container container) {
    return new ArrayList<>(container.getResourceSet().getPendingResources().keySet());
  }
}

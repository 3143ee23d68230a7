package io.bobbin.yarn;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.api.records.LocalizationState;
import org.apache.hadoop.yarn.api.records.LocalizationStatus;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.localizer.ResourceSet;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Links a resource into a container that is running already. */
final class Links {
  private static final Logger LOG = LoggerFactory.getLogger(Links.class);

  private Links() {}

  /** Throws nothing: an exception on the NodeManager's event thread would stop the NodeManager. */
  static void make(BobbinCommand bobbin, Container container, String name, String target) {
    try {
      bobbin.run("link", container.getContainerId(), name, target);
    } catch (IOException e) {
      LOG.warn("Cannot link {} into {}", name, container.getContainerId(), e);
      markFailed(container.getResourceSet(), name, e.getMessage());
    }
  }

  /** The link's path in the container's work directory; null if it lies elsewhere. */
  static String nameIn(Container container, String link) {
    if (container.getWorkDir() == null) {
      return null;
    }
    String prefix = new Path(container.getWorkDir()) + Path.SEPARATOR;
    return link.startsWith(prefix) ? link.substring(prefix.length()) : null;
  }

  /** Hadoop has called the resource complete by now, and offers no way to take that back. */
  private static void markFailed(ResourceSet resources, String name, String cause) {
    try {
      ((Map<?, ?>) Internals.field(ResourceSet.class, "localizedResources", resources))
          .remove(name);
      @SuppressWarnings("unchecked")
      List<LocalizationStatus> failed = (List<LocalizationStatus>)
          Internals.field(ResourceSet.class, "resourcesFailedToBeLocalized", resources);
      synchronized (failed) {
        failed.add(LocalizationStatus.newInstance(name, LocalizationState.FAILED, cause));
      }
    } catch (ReflectiveOperationException | ClassCastException e) {
      LOG.debug("This Hadoop release has no state for each resource", e);
    }
  }
}

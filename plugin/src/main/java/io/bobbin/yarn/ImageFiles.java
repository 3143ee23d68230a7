package io.bobbin.yarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerPrepareContext;

/** Has Bobbin load the Docker images that a container brings, as resources or as a layout. */
final class ImageFiles {
  private static final String TYPE = "YARN_CONTAINER_RUNTIME_TYPE";
  private static final String IMAGE = "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE";
  private static final String IMAGE_FILE = IMAGE + "_FILE";
  private static final String IMAGE_LAYOUT = IMAGE + "_LAYOUT";

  private ImageFiles() {}

  /** Leaves the image's id in place of its name, so that Hadoop runs that very image. */
  static void load(BobbinCommand bobbin, Configuration conf, ContainerPrepareContext prepare)
      throws IOException {
    Container container = prepare.getContainer();
    Map<String, String> environment = container.getLaunchContext().getEnvironment();
    String file = environment.getOrDefault(IMAGE_FILE, "");
    String layout = environment.getOrDefault(IMAGE_LAYOUT, "");
    if (file.isEmpty() && layout.isEmpty()) {
      return;
    }
    List<String> words = new ArrayList<>();
    words.add("--user=" + runAsUser(conf, container.getUser()));
    if (!file.isEmpty()) {
      words.add("--image-file=" + file);
    }
    if (!layout.isEmpty()) {
      words.add("--image-layout=" + layout);
    }
    if (!environment.getOrDefault(IMAGE, "").isEmpty()) {
      words.add("--image=" + environment.get(IMAGE));
    }
    prepare.getLocalizedResources().forEach(
        (path, names) -> names.stream().filter(ImageFiles::isOneWord)
            .forEach(name -> words.add(name + "=" + path.toUri().getPath())));
    environment.put(IMAGE, bobbin.runPatiently("prepare", container.getContainerId(), words));
    environment.putIfAbsent(TYPE, "docker");
  }

  /** A user's name for a resource must not be taken for an option, or for part of its path. */
  private static boolean isOneWord(String name) {
    return !name.startsWith("-") && !name.contains("=");
  }

  /** LinuxContainerExecutor's own rule, which it does not show to a subclass. */
  private static String runAsUser(Configuration conf, String submitter) {
    boolean limited = conf.getBoolean(YarnConfiguration.NM_NONSECURE_MODE_LIMIT_USERS,
        YarnConfiguration.DEFAULT_NM_NONSECURE_MODE_LIMIT_USERS);
    return UserGroupInformation.isSecurityEnabled() || !limited ? submitter
        : conf.get(YarnConfiguration.NM_NONSECURE_MODE_LOCAL_USER_KEY,
            YarnConfiguration.DEFAULT_NM_NONSECURE_MODE_LOCAL_USER);
  }
}

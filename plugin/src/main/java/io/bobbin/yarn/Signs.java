package io.bobbin.yarn;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;

/**
 * What the NodeManager's and the ResourceManager's plug-ins tell each other, in fields that
 * Hadoop's own messages already have.
 */
final class Signs {
  /** An allocation tag in a demoted container's token. It outlasts a restart at either end. */
  static final String DEMOTED = "io.bobbin.demoted";
  /** An allocation tag in the last token of a container that is being killed for its room. */
  static final String PREEMPTED = "io.bobbin.preempted";
  /**
   * A node that can pause gives this in every heartbeat as its queue's estimated wait, which Hadoop
   * leaves unset. A node attribute would outlast the plug-in's removal.
   */
  static final int CAN_PAUSE = -7470;

  private Signs() {}

  /** Whether a node with these settings and Bobbin's executor gives {@link #CAN_PAUSE}. */
  static boolean canPause(Configuration conf) {
    return conf.getBoolean(YarnConfiguration.NM_CONTAINER_QUEUING_USE_PAUSE_FOR_PREEMPTION, false)
        && conf.getInt(YarnConfiguration.NM_OPPORTUNISTIC_CONTAINERS_MAX_QUEUE_LENGTH, 0) > 0;
  }

  static boolean isOn(ContainerTokenIdentifier token, String tag) {
    try {
      return token.getAllcationTags().contains(tag);
    } catch (NoSuchMethodError hadoop2) {
      return false;
    }
  }
}

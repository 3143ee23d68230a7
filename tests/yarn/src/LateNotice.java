package io.bobbin.yarn;

import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;

/** Lets a test choose when the notice of a preemption is sent. */
public final class LateNotice {
  private LateNotice() {}

  public static void send(RMContext context, RMContainer killed) {
    NodeNotices.send(context, killed, Signs.PREEMPTED);
  }
}

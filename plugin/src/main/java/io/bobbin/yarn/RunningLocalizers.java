package io.bobbin.yarn;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Which containers have a localizer process.
 *
 * <p>A dying localizer sends one more heartbeat. If its successor is there by then, the NodeManager
 * answers with the successor's next resource, which no one then downloads.
 */
final class RunningLocalizers {
  private final Map<String, Integer> counts = new HashMap<>();
  private final Map<String, List<Runnable>> waiting = new HashMap<>();

  synchronized void started(String container) {
    counts.merge(container, 1, Integer::sum);
  }

  void ended(String container) {
    List<Runnable> due;
    synchronized (this) {
      boolean last = counts.compute(container, (id, count) -> count > 1 ? count - 1 : null) == null;
      due = last ? waiting.remove(container) : null;
    }
    if (due != null) {
      due.forEach(Runnable::run);
    }
  }

  void whenNoneRuns(String container, Runnable action) {
    synchronized (this) {
      if (counts.containsKey(container)) {
        waiting.computeIfAbsent(container, id -> new ArrayList<>()).add(action);
        return;
      }
    }
    action.run();
  }
}

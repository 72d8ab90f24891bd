package io.memloop.hadoop.master;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ResourceRequest;

/**
 * Carries out one {@link LocalityWait}: rewrites the requests of one priority on their way to YARN.
 */
final class LocalityRequests {
  private final int priority;
  private final LocalityWait<?> locality;

  /** The last request for each rack and for "anywhere". Hadoop sends only what has changed. */
  private final Map<String, ResourceRequest> wide = new HashMap<>();

  private boolean held;

  LocalityRequests(int priority, LocalityWait<?> locality) {
    this.priority = priority;
    this.locality = locality;
  }

  void rewrite(List<ResourceRequest> asks, long now) {
    Set<String> due = new HashSet<>();
    asks.removeIf(
        ask -> {
          String name = ask.getResourceName();
          boolean isWide = name.startsWith("/") || ResourceRequest.isAnyLocation(name);
          if (!isWide || ask.getPriority().getPriority() != priority) {
            return false;
          }
          wide.put(name, ResourceRequest.clone(ask));
          due.add(name);
          return true;
        });
    if (due.contains(ResourceRequest.ANY)) {
      locality.asking(wide.get(ResourceRequest.ANY).getNumContainers(), now);
    }
    if (held != locality.isHeld(now)) {
      held = !held;
      due.addAll(wide.keySet());
    }
    for (String name : due) {
      ResourceRequest ask = ResourceRequest.clone(wide.get(name));
      ask.setRelaxLocality(!held);
      asks.add(ask);
    }
  }
}

package io.memloop.hadoop.master;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Matches waiting tasks to containers that will be handed out in order. No I/O. */
final class ContainerOrder {
  private ContainerOrder() {}

  /** All of {@code tasks}, so ordered that the nth wants the nth host wherever one does. */
  static <T> List<T> arrange(Collection<T> tasks, List<String> hosts, Map<T, List<String>> wanted) {
    Set<T> rest = new LinkedHashSet<>(tasks);
    List<T> line = new ArrayList<>(Collections.nCopies(Math.min(hosts.size(), tasks.size()), null));
    for (int i = 0; i < line.size(); i++) {
      T best = null;
      for (T task : rest) {
        List<String> choices = wanted.getOrDefault(task, Collections.emptyList());
        // A task with fewer hosts to choose from goes first.
        if (choices.contains(hosts.get(i))
            && (best == null || choices.size() < wanted.get(best).size())) {
          best = task;
        }
      }
      line.set(i, best);
      rest.remove(best);
    }
    for (int i = 0; i < line.size(); i++) {
      if (line.get(i) == null) {
        line.set(i, rest.iterator().next());
        rest.remove(line.get(i));
      }
    }
    line.addAll(rest);
    return line;
  }
}

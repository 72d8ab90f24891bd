package io.memloop.hadoop.master;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.counters.CounterGroupBase;
import org.apache.hadoop.mapreduce.counters.CounterGroupFactory;
import org.apache.hadoop.mapreduce.counters.Limits;

/** Whether all the counters that a job has had so far fit under Hadoop's limits. No I/O. */
final class CounterLimits {
  private final int mostCounters;
  private final int mostGroups;
  private final Map<String, Set<String>> names = new HashMap<>();
  private int size;

  /** The master's limits are its node's, and the job's settings have the client's. */
  CounterLimits(Configuration job) {
    mostCounters =
        Math.min(
            Limits.getCountersMax(),
            job.getInt(MRJobConfig.COUNTERS_MAX_KEY, MRJobConfig.COUNTERS_MAX_DEFAULT));
    mostGroups =
        Math.min(
            Limits.getGroupsMax(),
            job.getInt(MRJobConfig.COUNTER_GROUPS_MAX_KEY, MRJobConfig.COUNTER_GROUPS_MAX_DEFAULT));
  }

  /** Hadoop's own groups take no room. */
  void add(Iterable<? extends CounterGroupBase<? extends Counter>> groups) {
    for (CounterGroupBase<? extends Counter> group : groups) {
      if (!CounterGroupFactory.isFrameworkGroup(group.getName())) {
        Set<String> known = namesIn(group.getName());
        group.forEach(counter -> size += known.add(counter.getName()) ? 1 : 0);
      }
    }
  }

  void add(Enum<?> counter) {
    size += namesIn(counter.getDeclaringClass().getName()).add(counter.name()) ? 1 : 0;
  }

  private Set<String> namesIn(String group) {
    return names.computeIfAbsent(group, absent -> new HashSet<>());
  }

  boolean isExceeded() {
    return size > mostCounters || names.size() > mostGroups;
  }
}

package io.memloop.hadoop.master;

import static java.util.stream.Collectors.toList;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.cache.Tally;
import io.memloop.hadoop.job.Counts;
import java.util.Collection;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryParser.TaskAttemptInfo;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryParser.TaskInfo;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptState;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.Task;
import org.apache.hadoop.mapreduce.v2.app.job.TaskAttempt;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** MemLoop's counts for one job. A loop needs them even if the job has no room to show them. */
public final class JobTallies {
  private static final Logger LOG = LoggerFactory.getLogger(JobTallies.class);
  private static final String FILE_SYSTEMS = FileSystemCounter.class.getName();
  private static final String GROUP = MemLoopCounter.class.getName();

  final MapFindings findings = new MapFindings();

  private final ShownCounters shown;
  private final Map<TaskAttemptId, Counts> attempts = new HashMap<>();
  private final Set<TaskAttemptId> recovered = new HashSet<>();
  private final Map<MemLoopCounter, Long> masters = new EnumMap<>(MemLoopCounter.class);

  JobTallies(ShownCounters shown) {
    this.shown = shown;
  }

  synchronized void add(MemLoopCounter counter, long count) {
    masters.merge(counter, count, Long::sum);
    shown.addToJob(counter, count);
  }

  synchronized void clear(MemLoopCounter counter) {
    add(counter, -masters.getOrDefault(counter, 0L));
  }

  /** Takes in the tasks that have finished before this master: recovered ones and skipped maps. */
  synchronized void recover(Collection<TaskInfo> tasks) {
    List<TaskAttemptInfo> counted =
        tasks.stream()
            .flatMap(task -> task.getAllTaskAttempts().values().stream())
            .filter(attempt -> attempt.getCounters() != null)
            .collect(toList());
    for (TaskAttemptInfo attempt : counted) {
      Counts all = new Counts().add(attempt.getCounters());
      Counts own = new Counts();
      for (Tally tally : Tally.values()) {
        own.add(GROUP, tally.counter.name(), all.get(tally.counter));
      }
      attempts.put(TypeConverter.toYarn(attempt.getAttemptId()), own);
    }
    recovered.addAll(attempts.keySet());
    shown.recover(counted);
  }

  /** What an attempt has reported, with each {@link Tally} turned into its counter. */
  synchronized Counters translate(TaskAttemptId attempt, Counters reported, boolean isUber)
      throws InterruptedException {
    Counters rest = new Counters();
    Counts taken = new Counts();
    for (Counters.Group group : reported) {
      Counters.Group kept = rest.addGroup(group.getName(), group.getDisplayName());
      for (Counters.Counter counter : group) {
        if (!group.getName().equals(FILE_SYSTEMS)
            || !counter.getName().startsWith(Tally.SCHEME_PREFIX)) {
          kept.addCounter(counter);
        } else if (counter.getValue() != 0) {
          taken.add(FILE_SYSTEMS, counter.getName(), counter.getValue());
        }
      }
    }
    Map<MemLoopCounter, Long> own = new EnumMap<>(MemLoopCounter.class);
    for (Tally tally : Tally.values()) {
      long count = taken.get(FILE_SYSTEMS, tally.scheme() + "_" + FileSystemCounter.BYTES_READ);
      own.put(tally.counter, isUber ? count - ofEarlierTasks(attempt, tally) : count);
    }
    own.forEach((counter, count) -> taken.add(GROUP, counter.name(), count));
    attempts.put(attempt, taken);
    shown.addToReport(rest, own);
    return rest;
  }

  /** The tasks of an uber job run in turn in one JVM, so each reports their counts too. */
  private long ofEarlierTasks(TaskAttemptId attempt, Tally tally) {
    return attempts.entrySet().stream()
        .filter(other -> !other.getKey().equals(attempt) && !recovered.contains(other.getKey()))
        .mapToLong(other -> other.getValue().get(tally.counter))
        .sum();
  }

  /** What the task's successful attempt has reported; nothing if it has none. */
  Counts of(Task task) {
    for (TaskAttempt attempt : task.getAttempts().values()) {
      if (attempt.getState() == TaskAttemptState.SUCCEEDED) {
        synchronized (this) {
          return attempts.getOrDefault(attempt.getID(), new Counts());
        }
      }
    }
    return new Counts();
  }

  Map<MemLoopCounter, Long> totals(Job job) {
    Map<MemLoopCounter, Long> totals;
    synchronized (this) {
      totals = new EnumMap<>(masters);
    }
    for (Task task : job.getTasks().values()) {
      Counts counts = of(task);
      for (Tally tally : Tally.values()) {
        totals.merge(tally.counter, counts.get(tally.counter), Long::sum);
      }
    }
    return totals;
  }

  /** Call when the job has ended. */
  void logUnlessShown(Job job) {
    if (!shown.fits()) {
      LOG.warn("This job's own counters leave no room for MemLoop's: {}", totals(job));
    }
  }
}

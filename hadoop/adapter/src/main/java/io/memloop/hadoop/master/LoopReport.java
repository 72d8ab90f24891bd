package io.memloop.hadoop.master;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.job.Counts;
import io.memloop.hadoop.reuse.Manifest;
import io.memloop.hadoop.reuse.ReusedMaps;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.Task;
import org.apache.hadoop.mapreduce.v2.app.job.TaskAttempt;
import org.apache.hadoop.mapreduce.v2.util.MRBuilderUtils;

/** What a master writes for a loop's driver, and for later jobs, when its job has succeeded. */
final class LoopReport {
  private LoopReport() {}

  static void write(Configuration conf, Job job, JobTallies tallies) throws IOException {
    if (conf.get(StepKeys.REPORTS) != null) {
      tellDriver(conf, job, tallies);
    }
    ReusedMaps reused = ReusedMaps.of(conf);
    // A later master does not know what the maps did whose output an earlier one's reducers stored.
    if (reused != null
        && reused.stores
        && conf.getInt(MRJobConfig.APPLICATION_ATTEMPT_ID, 1) == 1) {
      publish(conf, job, tallies, reused);
    }
  }

  private static void tellDriver(Configuration conf, Job job, JobTallies tallies)
      throws IOException {
    Counts counts = new Counts().add(job.getAllCounters());
    // The driver gets these even if the job had no room for them.
    String group = MemLoopCounter.class.getName();
    tallies
        .totals(job)
        .forEach(
            (counter, count) -> {
              if (!counts.has(group, counter.name())) {
                counts.add(group, counter.name(), count);
              }
            });
    Json report = Json.of("counters", counts.toJson(), "discarded", discardedReduces(job));
    StepKeys.report(conf, job.getID() + StepKeys.COUNTED, report);
  }

  /** The attempts whose output is not the job's, such as the slower of a speculative pair. */
  private static List<String> discardedReduces(Job job) {
    List<String> discarded = new ArrayList<>();
    for (Task task : job.getTasks(TaskType.REDUCE).values()) {
      for (TaskAttempt attempt : task.getAttempts().values()) {
        if (attempt.getState() != TaskAttemptState.SUCCEEDED) {
          discarded.add(attempt.getID().toString());
        }
      }
    }
    return discarded;
  }

  private static void publish(Configuration conf, Job job, JobTallies tallies, ReusedMaps reused)
      throws IOException {
    List<Counters> maps = new ArrayList<>();
    Counts reported = new Counts();
    for (int number : reused.numbers()) {
      Task task = job.getTask(MRBuilderUtils.newTaskId(job.getID(), number, TaskType.MAP));
      if (task.getState() == TaskState.SUCCEEDED) {
        maps.add(ShownCounters.removeFrom(new Counters(task.getCounters())));
        reported.add(tallies.of(task));
      }
    }
    Manifest.publish(conf, reused.cache, maps, reported, tallies.findings.of(reused.numbers()));
  }
}

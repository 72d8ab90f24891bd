package io.memloop.hadoop.master;

import io.memloop.hadoop.common.Counts;
import io.memloop.hadoop.common.Json;
import io.memloop.hadoop.common.StepKeys;
import io.memloop.hadoop.reuse.Manifest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.v2.api.records.TaskState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.Task;

/** What the master of a loop's job writes when the job has succeeded. */
final class LoopReport {
  private LoopReport() {}

  static void write(Configuration conf, Job job) throws IOException {
    Json counters = Json.of("counters", new Counts().add(job.getAllCounters()).toJson());
    StepKeys.report(conf, job.getID() + StepKeys.COUNTED, counters);
    int mapsToStore = conf.getInt(StepKeys.MAPS_TO_STORE, 0);
    if (mapsToStore > 0) {
      List<Counters> maps = new ArrayList<>();
      for (Task task : job.getTasks(TaskType.MAP).values()) {
        if (task.getID().getId() < mapsToStore && task.getState() == TaskState.SUCCEEDED) {
          maps.add(task.getCounters());
        }
      }
      Manifest.publish(conf, new Path(conf.get(StepKeys.PARTITIONS)), maps);
    }
  }
}

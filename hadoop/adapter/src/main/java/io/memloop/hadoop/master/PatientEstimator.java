package io.memloop.hadoop.master;

import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.app.speculate.DataStatistics;
import org.apache.hadoop.mapreduce.v2.app.speculate.LegacyTaskRuntimeEstimator;

/**
 * Hadoop's estimator, for a job with skipped maps. Those count as finished but have no run time, so
 * every running map would look slow. As on stock Hadoop, none does until one has really finished.
 */
public final class PatientEstimator extends LegacyTaskRuntimeEstimator {
  @Override
  public long thresholdRuntime(TaskId task) {
    DataStatistics finished = dataStatisticsForTask(task);
    return finished == null || finished.count() == 0
        ? Long.MAX_VALUE
        : super.thresholdRuntime(task);
  }
}

package io.memloop.hadoop.submit;

import io.memloop.hadoop.common.Json;
import io.memloop.hadoop.common.Settings;
import io.memloop.hadoop.common.StagedSplit;
import io.memloop.hadoop.common.StepKeys;
import io.memloop.hadoop.reuse.LocalComparison;
import io.memloop.hadoop.reuse.LoopShuffle;
import io.memloop.hadoop.reuse.Manifest;
import io.memloop.hadoop.reuse.ReduceInputCache;
import io.memloop.hadoop.reuse.ReusedMaps;
import io.memloop.hadoop.sort.GroupingSort;
import io.memloop.hadoop.sort.MapBuffer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Rewrites the staged files of a job that is part of a loop. The user's own job is not touched. */
final class LoopJob {
  private final Configuration job = new Configuration(false);
  private final Path submitDir;
  private final FileSystem staging;

  LoopJob(Configuration client, Path submitDir, Map<String, String> stepKeys) throws IOException {
    this.submitDir = submitDir;
    staging = submitDir.getFileSystem(client);
    job.setClassLoader(client.getClassLoader());
    try (InputStream in = staging.open(JobSubmissionFiles.getJobConfPath(submitDir))) {
      job.addResource(in);
      job.size(); // reads the stream while it is open
    }
    stepKeys.forEach(job::set);
  }

  /** Returns the maps that are left to run. */
  List<StagedSplit> prepare(List<StagedSplit> splits) throws IOException {
    ReduceInputCache cache = new ReduceInputCache(job, submitDir, splits);
    ReusedMaps reused = cache.reusedMaps;
    if (!makesTheOutput()
        || !Settings.isOn(job, Settings.COMPARE)
        || ReduceInputCache.obstacleToShuffle(job) != null) {
      job.unset(StepKeys.DISTANCE);
    }
    if (reused != null || job.get(StepKeys.DISTANCE) != null) {
      job.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, LoopShuffle.class.getName());
    }
    if (Settings.isOn(job, Settings.SORT)) {
      GroupingSort.install(job);
    }
    if (reused != null) {
      reused.addTo(job);
      if (reused.stores) {
        MapBuffer.install(job);
      }
    }
    try (OutputStream out =
        FileSystem.create(
            staging,
            JobSubmissionFiles.getJobConfPath(submitDir),
            JobSubmissionFiles.JOB_FILE_PERMISSION)) {
      job.writeXml(out);
    }
    Json report =
        Json.of(
            "note",
            cache.note,
            "cache",
            cache.directory == null ? null : cache.directory.toString());
    StepKeys.report(job, submitDir.getName() + StepKeys.SUBMITTED, report);
    return cache.maps;
  }

  /** A step's command may run several jobs, of which one writes the step's output. */
  private boolean makesTheOutput() throws IOException {
    if (job.get(FileOutputFormat.OUTDIR) == null || job.get(StepKeys.OUTPUT) == null) {
      return false;
    }
    Path output = new Path(job.get(FileOutputFormat.OUTDIR));
    return output
        .getFileSystem(job)
        .makeQualified(output)
        .equals(new Path(job.get(StepKeys.OUTPUT)));
  }

  /** For each partition, the files that draw its reducer to a node. */
  List<List<FileStatus>> filesOfPartitions() throws IOException {
    List<List<FileStatus>> partitions = new ArrayList<>();
    ReusedMaps reused = ReusedMaps.of(job);
    for (int partition = 0; partition < job.getInt(MRJobConfig.NUM_REDUCES, 1); partition++) {
      partitions.add(new ArrayList<>());
      if (reused != null && !reused.stores) {
        Path file = Manifest.partition(reused.cache, partition);
        partitions.get(partition).add(file.getFileSystem(job).getFileStatus(file));
      }
    }
    if (makesTheOutput() && job.get(StepKeys.PREVIOUS_OUTPUT) != null) {
      for (FileStatus file :
          LocalComparison.outputFiles(job, new Path(job.get(StepKeys.PREVIOUS_OUTPUT)))) {
        int partition = LocalComparison.partitionOf(file.getPath());
        if (partition >= 0 && partition < partitions.size()) {
          partitions.get(partition).add(file);
        }
      }
    }
    return partitions;
  }
}

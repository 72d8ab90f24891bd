package io.memloop.hadoop.submit;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.job.StagedSplit;
import io.memloop.hadoop.reuse.LocalComparison;
import io.memloop.hadoop.reuse.LoopShuffle;
import io.memloop.hadoop.reuse.Manifest;
import io.memloop.hadoop.reuse.ReduceInputCache;
import io.memloop.hadoop.reuse.ReusedMaps;
import io.memloop.hadoop.sort.MapBuffer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Rewrites the staged files of a job that is part of a declared loop, or has {@code
 * memloop.reuse.paths}. The user's own job is not touched.
 */
final class LoopJob {
  private static final Logger LOG = LoggerFactory.getLogger(LoopJob.class);

  /** A program's other jobs have the flag too, and need not each say that it is not for them. */
  private static final Set<String> SAID = ConcurrentHashMap.newKeySet();

  private final Configuration client;
  private final Path submitDir;
  private final FileSystem staging;
  private final Map<String, String> stepKeys;

  /** The client's settings until the staged ones are needed, which take long to parse. */
  private Configuration job;

  LoopJob(Configuration client, Path submitDir, Map<String, String> stepKeys) throws IOException {
    this.client = client;
    this.submitDir = submitDir;
    this.stepKeys = stepKeys;
    staging = submitDir.getFileSystem(client);
    job = client;
    if (!stepKeys.isEmpty() || isDeclared()) {
      staged();
    }
  }

  private boolean isDeclared() {
    return job.get(StepKeys.TAG) != null;
  }

  private Configuration staged() throws IOException {
    if (job == client) {
      Configuration read = new Configuration(false);
      read.setClassLoader(client.getClassLoader());
      try (InputStream in = staging.open(JobSubmissionFiles.getJobConfPath(submitDir))) {
        read.addResource(in);
        read.size(); // reads the stream while it is open
      }
      stepKeys.forEach(read::set);
      job = read;
    }
    return job;
  }

  /** Returns the maps that are left to run. */
  List<StagedSplit> prepare(List<StagedSplit> splits, FileKeys keys) throws IOException {
    ReduceInputCache cache = new ReduceInputCache(job, this::staged, submitDir, splits, keys);
    if (isDeclared() || cache.reusedMaps != null || cache.verifiedMaps != null) {
      rewrite(cache);
    }
    if (isDeclared()) {
      String directory = cache.directory == null ? null : cache.directory.toString();
      Json report = Json.of("note", cache.note, "cache", directory);
      StepKeys.report(job, submitDir.getName() + StepKeys.SUBMITTED, report);
    } else {
      log(cache);
    }
    return cache.maps;
  }

  private void rewrite(ReduceInputCache cache) throws IOException {
    ReusedMaps reused = cache.reusedMaps;
    if (!makesTheOutput()
        || !Settings.isOn(job, Settings.COMPARE)
        || ReduceInputCache.obstacleToShuffle(job) != null) {
      job.unset(StepKeys.DISTANCE);
    }
    if (reused != null || job.get(StepKeys.DISTANCE) != null) {
      job.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, LoopShuffle.class.getName());
    }
    if (reused != null) {
      reused.addTo(job);
    }
    if (cache.verifiedMaps != null) {
      cache.verifiedMaps.addToVerify(job);
    }
    if (reused != null && reused.stores || cache.verifiedMaps != null) {
      MapBuffer.install(job);
    }
    try (OutputStream out =
        FileSystem.create(
            staging,
            JobSubmissionFiles.getJobConfPath(submitDir),
            JobSubmissionFiles.JOB_FILE_PERMISSION)) {
      job.writeXml(out);
    }
  }

  private void log(ReduceInputCache cache) {
    String id = submitDir.getName();
    ReusedMaps reused = cache.reusedMaps;
    if (cache.note != null && (cache.directory != null || SAID.add(cache.note))) {
      LOG.info("MemLoop: {} {}", id, cache.note);
    }
    if (reused != null) {
      LOG.info(
          "MemLoop: {} {} {} of its maps {} {}",
          id,
          reused.stores ? "stores the output of" : "skips",
          reused.numbers().length,
          reused.stores ? "in" : "for the output stored in",
          reused.cache);
    }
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

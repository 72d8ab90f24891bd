package io.memloop.hadoop.submit;

import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.job.StagedSplit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobID;

/** What the tasks of a staged job will read. Each part is fetched when it is first needed. */
final class JobInput {
  final FileKeys keys;

  private final Configuration conf;
  private final JobID job;
  private final Path submitDir;
  private List<StagedSplit> splits;
  private List<StagedSplit> maps;
  private LoopJob loopJob;
  private List<List<FileStatus>> partitions;

  JobInput(Configuration conf, JobID job, Path submitDir) {
    this.conf = conf;
    this.job = job;
    this.submitDir = submitDir;
    keys = new FileKeys(conf);
  }

  /** Has {@code rewriter} rewrite the job, and takes from it what is left to read. */
  void prepare(LoopJob rewriter) throws IOException {
    maps = rewriter.prepare(splits(), keys);
    loopJob = rewriter;
  }

  /** All of them, in the order of the map tasks. */
  List<StagedSplit> splits() throws IOException {
    if (splits == null) {
      splits = StagedSplit.readAll(job, submitDir, conf);
      splits.forEach(split -> split.pieces.forEach(piece -> keys.expect(piece.getPath())));
    }
    return splits;
  }

  /** The splits of the maps that are not skipped. */
  List<StagedSplit> maps() throws IOException {
    return maps == null ? splits() : maps;
  }

  /** For each partition, the files that draw its reducer to a node; none for an ordinary job. */
  List<List<FileStatus>> filesOfPartitions() throws IOException {
    if (partitions == null) {
      partitions = loopJob == null ? new ArrayList<>() : loopJob.filesOfPartitions();
      partitions.forEach(files -> files.forEach(file -> keys.expect(file.getPath())));
    }
    return partitions;
  }
}

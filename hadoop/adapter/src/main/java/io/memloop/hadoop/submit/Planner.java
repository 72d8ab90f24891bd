package io.memloop.hadoop.submit;

import io.memloop.hadoop.conf.Recognition;
import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.coordinator.Work;
import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.job.StagedSplit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** Tells the scheduler what each task of a job will read, and returns its answers. */
final class Planner {
  private final Configuration conf;
  private final Collection<String> workers;
  private final FileKeys keys;
  private final String job;

  /** {@code workers} are the hosts whose NodeManagers are running. */
  Planner(Configuration conf, JobID job, Collection<String> workers, FileKeys keys) {
    this.conf = conf;
    this.workers = workers;
    this.keys = keys;
    this.job = Recognition.nameOf(job.toString());
  }

  List<Placement> placeMaps(List<StagedSplit> splits) throws IOException {
    List<Work> maps = new ArrayList<>();
    for (StagedSplit split : splits) {
      Work work = new Work(split.hosts());
      for (FileSplit piece : split.pieces) {
        add(work, piece.getPath(), piece.getStart(), piece.getLength());
      }
      maps.add(work);
    }
    return new Coordinator(conf).place(maps, workers, job);
  }

  /** {@code files} has, for each partition, the files that it needs. */
  List<Placement> placeReduces(List<List<FileStatus>> files) throws IOException {
    List<Work> reduces = new ArrayList<>();
    for (List<FileStatus> partition : files) {
      Work work = new Work();
      for (FileStatus file : partition) {
        add(work, file.getPath(), 0, file.getLen());
      }
      reduces.add(work);
    }
    return new Coordinator(conf).place(reduces, workers, job);
  }

  private void add(Work work, Path file, long start, long length) throws IOException {
    String key = keys.of(file);
    work.add(key, key == null ? 0 : keys.blockSizeOf(file), start, length);
  }
}

package io.memloop.hadoop.sort;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.DefaultCodec;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapOutputFile;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.Merger;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.ReflectionUtils;

/** A map's sorted runs on its local disks, and the output file that the shuffle serves. */
final class Spills<K, V> {
  /** The NodeManager reads the output as a member of the task's group. */
  private static final FsPermission SHUFFLE_READS = new FsPermission((short) 0640);

  private static final int BYTES_PER_PARTITION = 150;

  /** Gives a partition's records in order, or null if it has none. */
  private interface Source {
    RawKeyValueIterator records(int partition) throws IOException;
  }

  private final JobConf job;
  private final MapTask task;
  private final Task.TaskReporter reporter;
  private final MapOutputFile files;
  private final RawLocalFileSystem local;
  private final KeyOrder order;
  private final int partitions;
  private final int fewestToCombineAgain;
  private final Counters.Counter spilled;
  private final Counters.Counter materialized;
  private final byte[] buffer = new byte[SegmentWriter.BUFFER_BYTES];

  /** Each is null if the job has none. */
  private final CompressionCodec codec;

  private final Task.CombinerRunner<K, V> combiner;
  private final Task.CombineOutputCollector<K, V> combined;

  private final List<Path> runs = new ArrayList<>();

  Spills(MapOutputCollector.Context context) throws IOException, ClassNotFoundException {
    job = context.getJobConf();
    task = context.getMapTask();
    reporter = context.getReporter();
    files = task.getMapOutputFile();
    local = (RawLocalFileSystem) FileSystem.getLocal(job).getRaw();
    order = new KeyOrder(job.getOutputKeyComparator());
    partitions = job.getNumReduceTasks();
    fewestToCombineAgain = job.getInt(MRJobConfig.MAP_COMBINE_MIN_SPILLS, 3);
    spilled = reporter.getCounter(TaskCounter.SPILLED_RECORDS);
    materialized = reporter.getCounter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES);
    codec =
        job.getCompressMapOutput()
            ? ReflectionUtils.newInstance(job.getMapOutputCompressorClass(DefaultCodec.class), job)
            : null;
    Counters.Counter combinerInput = reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS);
    combiner = Task.CombinerRunner.create(job, task.getTaskID(), combinerInput, reporter, null);
    combined =
        combiner == null
            ? null
            : new Task.CombineOutputCollector<>(
                reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS), reporter, job);
  }

  /** Sorts and combines the records into one more run. {@code size} is theirs, ungrouped. */
  void add(Groups groups, long size)
      throws IOException, InterruptedException, ClassNotFoundException {
    int[] starts = groups.sort(order, partitions, reporter);
    Path run = files.getSpillFileForWrite(runs.size(), size + BYTES_PER_PARTITION * partitions);
    Source sorted =
        at -> starts[at] == starts[at + 1] ? null : groups.records(starts[at], starts[at + 1]);
    write(run, sorted, combiner != null).writeToFile(indexOf(run), job);
    runs.add(run);
  }

  boolean isEmpty() {
    return runs.isEmpty();
  }

  private static Path indexOf(Path run) {
    return run.suffix(".index");
  }

  private SpillRecord write(Path file, Source source, boolean combines)
      throws IOException, InterruptedException, ClassNotFoundException {
    SpillRecord index = new SpillRecord(partitions);
    try (FSDataOutputStream out = local.create(file)) {
      for (int partition = 0; partition < partitions; partition++) {
        RawKeyValueIterator records = source.records(partition);
        long start = out.getPos();
        IFile.Writer<K, V> writer = new SegmentWriter<>(job, out, codec, spilled, buffer);
        if (records != null && combines) {
          combined.setWriter(writer);
          combiner.combine(records, combined);
        } else if (records != null) {
          Merger.writeFile(records, writer, reporter, job);
        }
        writer.close();
        index.putIndex(
            new IndexRecord(start, writer.getRawLength(), writer.getCompressedLength()), partition);
      }
    }
    return index;
  }

  /** Makes the output of the runs, of which there must be one at least. */
  void finish() throws IOException, InterruptedException, ClassNotFoundException {
    if (runs.size() == 1) {
      move(runs.get(0), files.getOutputFileForWriteInVolume(runs.get(0)));
      move(indexOf(runs.get(0)), files.getOutputIndexFileForWriteInVolume(runs.get(0)));
      task.getSortPhase().complete();
    } else {
      merge();
    }
    Path output = files.getOutputFile();
    materialized.increment(local.pathToFile(output).length());
    if (!SHUFFLE_READS.equals(SHUFFLE_READS.applyUMask(FsPermission.getUMask(job)))) {
      local.setPermission(output, SHUFFLE_READS);
      local.setPermission(files.getOutputIndexFile(), SHUFFLE_READS);
    }
  }

  private void move(Path from, Path to) throws IOException {
    File target = local.pathToFile(to);
    Files.createDirectories(target.getParentFile().toPath());
    Files.move(local.pathToFile(from).toPath(), target.toPath());
  }

  private void merge() throws IOException, InterruptedException, ClassNotFoundException {
    long size = (long) BYTES_PER_PARTITION * partitions;
    List<SpillRecord> indexes = new ArrayList<>();
    for (Path run : runs) {
      size += local.pathToFile(run).length();
      indexes.add(new SpillRecord(indexOf(run), job));
    }
    Progress phase = task.getSortPhase();
    phase.addPhases(partitions);
    Source merged =
        partition -> {
          if (partition > 0) {
            phase.startNextPhase();
          }
          return merged(partition, indexes, phase.phase());
        };
    boolean combines = combiner != null && runs.size() >= fewestToCombineAgain;
    write(files.getOutputFileForWrite(size), merged, combines)
        .writeToFile(
            files.getOutputIndexFileForWrite(
                (long) partitions * MapTask.MAP_OUTPUT_INDEX_RECORD_LENGTH),
            job);
    phase.startNextPhase();
    for (Path run : runs) {
      local.delete(run, false);
      local.delete(indexOf(run), false);
    }
  }

  @SuppressWarnings("unchecked")
  private RawKeyValueIterator merged(int partition, List<SpillRecord> indexes, Progress progress)
      throws IOException {
    List<Merger.Segment<K, V>> segments = new ArrayList<>();
    for (int run = 0; run < runs.size(); run++) {
      IndexRecord at = indexes.get(run).getIndex(partition);
      segments.add(
          new Merger.Segment<>(
              job, local, runs.get(run), at.startOffset, at.partLength, codec, true));
    }
    int factor = job.getInt(MRJobConfig.IO_SORT_FACTOR, MRJobConfig.DEFAULT_IO_SORT_FACTOR);
    return Merger.merge(
        job,
        local,
        (Class<K>) job.getMapOutputKeyClass(),
        (Class<V>) job.getMapOutputValueClass(),
        codec,
        segments,
        factor,
        new Path(task.getTaskID().toString()),
        job.getOutputKeyComparator(),
        reporter,
        segments.size() > factor,
        null,
        spilled,
        progress,
        TaskType.MAP);
  }
}

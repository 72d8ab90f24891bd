package io.memloop.hadoop.reuse;

import io.memloop.hadoop.cache.ReadBack;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.proxy.Interpose;
import java.io.IOException;
import java.util.function.IntPredicate;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapTaskCompletionEventsUpdate;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;
import org.apache.hadoop.util.Progress;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The reduce side of a loop's job. It merges the stored partition into the reducer's input, having
 * first stored it if this job is the one to do so; and after the reducer it measures the distance.
 */
public final class LoopShuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
  /**
   * A reducer tells its master that it has the stored partition by asking for this many events of
   * maps. Hadoop never does, and a master that does not know the sign answers it all the same.
   */
  public static final int HAS_PARTITION = 0;

  private static final Logger LOG = LoggerFactory.getLogger(LoopShuffle.class);

  private Context<K, V> context;
  private JobConf conf;
  private int partition;
  private PartitionFile stored;

  @Override
  public void init(Context<K, V> given) {
    context = given;
    conf = given.getJobConf();
    partition = given.getReduceId().getTaskID().getId();
  }

  @Override
  public RawKeyValueIterator run() throws IOException, InterruptedException {
    ReusedMaps reused = ReusedMaps.of(conf);
    if (reused == null) {
      return shuffle(map -> true, context.getCopyPhase(), true);
    }
    Path file = Manifest.partition(reused.cache, partition);
    FileSystem fs = file.getFileSystem(conf);
    if (reused.stores && !fs.exists(file)) {
      // The reducers' settings decide whether a combiner would run here, and those do not count.
      RawKeyValueIterator records = shuffle(reused::contains, new Progress(), false);
      boolean isStored = store(records, fs, file);
      records.close();
      if (!isStored) {
        return shuffle(map -> true, context.getCopyPhase(), true);
      }
    } else if (reused.areLeftOut() && partition == 0) {
      Manifest.replayCounters(fs, reused.cache, context.getReporter());
    }
    stored =
        new PartitionFile(
            ReadBack.open(reused.stores, () -> fs.open(file)), fs.getFileStatus(file).getLen());
    TaskAttemptID self = TaskAttemptID.downgrade(context.getReduceId());
    context.getUmbilical().getMapCompletionEvents(self.getJobID(), 0, HAS_PARTITION, self);
    return new Merged(
        stored,
        shuffle(map -> !reused.contains(map), context.getCopyPhase(), true),
        conf.getOutputKeyComparator());
  }

  /**
   * Of several attempts at one partition, the first to finish makes the file, and the others use
   * it. To replace it would take its blocks from an attempt that is reading them. Returns whether
   * the file is there: a full quota must not fail a job that needs none on stock Hadoop.
   */
  private boolean store(RawKeyValueIterator records, FileSystem fs, Path file) throws IOException {
    Path partial = Hdfs.partialNameOf(file);
    long limit = ReuseSettings.limitBytes(conf);
    boolean groups = !ReusedMaps.isFromOldClient(conf);
    try {
      if (!PartitionFile.write(records, fs.create(partial), groups, limit, context.getReporter())) {
        fs.createNewFile(new Path(file.getParent(), Manifest.TOO_LARGE));
      } else {
        if (groups) {
          TaskAttemptID self = TaskAttemptID.downgrade(context.getReduceId());
          MapWitness.testifyToMerge(context.getUmbilical(), self, conf);
        }
        // HDFS refuses to rename onto a file, so two that pass the first test cannot both succeed.
        if (!fs.exists(file) && fs.rename(partial, file)) {
          return true;
        }
      }
    } catch (IOException e) {
      LOG.warn("MemLoop cannot store {}, so no later job will skip its maps", file, e);
    }
    fs.delete(partial, false);
    return fs.exists(file);
  }

  /** Hadoop's own shuffle of some maps. It passes over each other one, once that has succeeded. */
  private RawKeyValueIterator shuffle(IntPredicate wanted, Progress copyPhase, boolean combines)
      throws IOException, InterruptedException {
    TaskUmbilicalProtocol master =
        Interpose.on(
            TaskUmbilicalProtocol.class,
            context.getUmbilical(),
            (method, arguments, proceed) -> {
              Object answer = proceed.call();
              if (answer instanceof MapTaskCompletionEventsUpdate) {
                TaskCompletionEvent[] events =
                    ((MapTaskCompletionEventsUpdate) answer).getMapTaskCompletionEvents();
                for (int i = 0; i < events.length; i++) {
                  if (events[i].getTaskStatus() == TaskCompletionEvent.Status.SUCCEEDED
                      && !wanted.test(events[i].getTaskAttemptId().getTaskID().getId())) {
                    events[i] = failed(events[i]);
                  }
                }
              }
              return answer;
            });
    Shuffle<K, V> shuffle = new Shuffle<>();
    shuffle.init(
        new Context<>(
            context.getReduceId(),
            conf,
            context.getLocalFS(),
            master,
            context.getLocalDirAllocator(),
            context.getReporter(),
            context.getCodec(),
            combines ? context.getCombinerClass() : null,
            context.getCombineCollector(),
            context.getSpilledRecordsCounter(),
            context.getReduceCombineInputCounter(),
            context.getShuffledMapsCounter(),
            context.getReduceShuffleBytes(),
            context.getFailedShuffleCounter(),
            context.getMergedMapOutputsCounter(),
            context.getStatus(),
            copyPhase,
            context.getMergePhase(),
            context.getReduceTask(),
            context.getMapOutputFile(),
            context.getLocalMapFiles()));
    return shuffle.run();
  }

  private static TaskCompletionEvent failed(TaskCompletionEvent event) {
    return new TaskCompletionEvent(
        event.getEventId(),
        event.getTaskAttemptId(),
        event.idWithinJob(),
        true,
        TaskCompletionEvent.Status.TIPFAILED,
        event.getTaskTrackerHttp());
  }

  /** Hadoop calls this when the reducer has closed its output, before that is committed. */
  @Override
  public void close() {
    IOUtils.closeStream(stored == null ? null : stored::close);
    if (conf.get(StepKeys.DISTANCE) != null) {
      LocalComparison.report(conf, context.getReduceId(), context.getReporter());
    }
  }
}

package io.memloop.hadoop.reuse;

import io.memloop.hadoop.common.Hdfs;
import io.memloop.hadoop.common.Interpose;
import io.memloop.hadoop.common.StepKeys;
import java.io.IOException;
import java.util.function.IntPredicate;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapTaskCompletionEventsUpdate;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;
import org.apache.hadoop.util.Progress;

/**
 * The reduce side of a loop's job. It merges the stored partition into the reducer's input, having
 * first stored it if this job is the one to do so; and after the reducer it measures the distance.
 */
public final class LoopShuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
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
    if (conf.get(StepKeys.PARTITIONS) == null) {
      return shuffle(map -> true, context.getCopyPhase());
    }
    Path file = Manifest.partition(new Path(conf.get(StepKeys.PARTITIONS)), partition);
    FileSystem fs = file.getFileSystem(conf);
    int mapsToStore = conf.getInt(StepKeys.MAPS_TO_STORE, 0);
    if (mapsToStore > 0) {
      RawKeyValueIterator records = shuffle(map -> map < mapsToStore, new Progress());
      Path partial = Hdfs.partialNameOf(file);
      PartitionFile.write(records, fs.create(partial), context.getReporter());
      records.close();
      Hdfs.replace(fs, partial, file);
    } else if (partition == 0) {
      Manifest.replayCounters(fs, file.getParent(), context.getReporter());
    }
    stored = new PartitionFile(fs.open(file), fs.getFileStatus(file).getLen());
    return new Merged(
        stored,
        shuffle(map -> map >= mapsToStore, context.getCopyPhase()),
        conf.getOutputKeyComparator());
  }

  /** Hadoop's own shuffle of some maps. It takes the others for failed, and so skips them. */
  private RawKeyValueIterator shuffle(IntPredicate wanted, Progress copyPhase)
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
                  events[i] =
                      wanted.test(events[i].getTaskAttemptId().getTaskID().getId())
                          ? events[i]
                          : failed(events[i]);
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
            context.getCombinerClass(),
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

package io.memloop.hadoop.sort;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.Daemon;
import org.apache.hadoop.util.QuickSort;

/**
 * Stands in for Hadoop's map output buffer, within the same {@code mapreduce.task.io.sort.mb}, and
 * writes the same files. The result is one that Hadoop's own sort could have given.
 */
final class GroupingCollector<K, V> implements MapOutputCollector<K, V> {
  private static final int MOST_MEGABYTES = 2047;

  Serialized<K, V> record;

  /** It has no thread until the first spill. The leveler knows that thread by its name. */
  private final ExecutorService spiller =
      Executors.newSingleThreadExecutor(
          work -> {
            Thread thread = new Daemon(work);
            thread.setName("SpillThread");
            return thread;
          });

  private Reporter reporter;
  private Class<?> keyClass;
  private Class<?> valueClass;
  private int partitions;
  private long limit;
  private Counters.Counter records;
  private Counters.Counter bytes;
  private Spills<K, V> spills;

  /** Null once the output is being made. */
  private Groups groups = new Groups();

  private long unspilledBytes;

  /** A mapper may catch what a spill throws, but the task has lost records and must fail. */
  private Throwable failure;

  /** False also for a bad setting, so that Hadoop's buffer refuses it in its own words. */
  static boolean suits(JobConf job) {
    float spillAt = job.getFloat(MRJobConfig.MAP_SORT_SPILL_PERCENT, 1);
    String sort = QuickSort.class.getName();
    return sort.equals(job.getTrimmed(MRJobConfig.MAP_SORT_CLASS, sort))
        && !job.getBoolean(MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA, false)
        && job.getInt("mapreduce.task.spill.files.count.limit", -1) == -1
        && spillAt > 0
        && spillAt <= 1
        && megabytesOf(job) > 0
        && megabytesOf(job) <= MOST_MEGABYTES;
  }

  private static int megabytesOf(JobConf job) {
    return job.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB);
  }

  @Override
  public void init(Context context) throws IOException, ClassNotFoundException {
    JobConf job = context.getJobConf();
    reporter = context.getReporter();
    keyClass = job.getMapOutputKeyClass();
    valueClass = job.getMapOutputValueClass();
    partitions = job.getNumReduceTasks();
    limit = (long) megabytesOf(job) << 20;
    records = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
    bytes = reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES);
    record = new Serialized<>(job, this::makeRoom);
    spills = new Spills<>(context);
  }

  @Override
  public synchronized void collect(K key, V value, int partition) throws IOException {
    reporter.progress();
    checkClass("key", keyClass, key);
    checkClass("value", valueClass, value);
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    checkSpills();
    record.set(key, value, partition);
    makeRoom(Arena.CHUNK_BYTES + Arena.footprintOf(record.bytes.length));
    records.increment(1);
    bytes.increment(record.size());
    unspilledBytes += record.length;
    groups.add(record);
  }

  /** The messages of this class are Hadoop's, since people and programs search for them. */
  private static void checkClass(String what, Class<?> expected, Object given) throws IOException {
    if (given.getClass() != expected) {
      throw new IOException(
          String.format(
              "Type mismatch in %s from map: expected %s, received %s",
              what, expected.getName(), given.getClass().getName()));
    }
  }

  private void checkSpills() throws IOException {
    if (failure != null) {
      throw new IOException("Spill failed", failure);
    }
  }

  /** The combiner gets a thread of its own, as in Hadoop, and so its own thread-local objects. */
  private void makeRoom(long wanted) throws IOException {
    if (groups.bytes() + wanted <= limit || groups.isEmpty()) {
      return;
    }
    try {
      spiller.submit(this::spill).get();
    } catch (ExecutionException e) {
      failure = e.getCause();
    } catch (InterruptedException e) {
      failure = new InterruptedIOException("interrupted while waiting for a spill");
      Thread.currentThread().interrupt();
    }
    checkSpills();
    groups = new Groups();
  }

  private Void spill() throws IOException, InterruptedException, ClassNotFoundException {
    Groups full = groups;
    groups = null;
    spills.add(full, unspilledBytes);
    unspilledBytes = 0;
    return null;
  }

  /** Hadoop calls it again if the first call has failed. */
  @Override
  public synchronized void flush()
      throws IOException, InterruptedException, ClassNotFoundException {
    spiller.shutdown();
    checkSpills();
    if (groups != null) {
      if (!groups.isEmpty() || spills.isEmpty()) {
        spill();
      }
      groups = null;
      spills.finish();
    }
  }

  @Override
  public void close() {
    spiller.shutdown();
  }
}

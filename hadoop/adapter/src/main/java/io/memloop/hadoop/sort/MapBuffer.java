package io.memloop.hadoop.sort;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.reuse.MapWitness;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask.MapOutputBuffer;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.ReflectionUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The output buffer of a job's maps. The {@link GroupingCollector} or the job's own collector does
 * the work. This one tells the {@link MapWitness} when the mapper has ended, for which Hadoop has
 * no other hook.
 *
 * <p>Do not rename it. Hadoop fails a map if a listed collector is missing, but passes over a class
 * that is no collector, and every earlier jar that a worker may still have has this name.
 */
public final class MapBuffer<K, V> implements MapOutputCollector<K, V> {
  public static final String COLLECTORS = MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR;

  private static final Logger LOG = LoggerFactory.getLogger(MapBuffer.class);
  private static final String LISTED = MapBuffer.class.getName() + ",";

  private MapOutputCollector<K, V> collector;
  private MapWitness witness;

  /** It has the digest of the output. Null if nobody needs one enough to serialize twice. */
  private Serialized<K, V> record;

  private boolean serializesAgain;

  /** The job's own collectors, which Hadoop would try in turn, separated by commas. */
  public static String collectorsOf(Configuration job) {
    return job.getTrimmed(COLLECTORS, MapOutputBuffer.class.getName()).replace(LISTED, "");
  }

  /** Whether the job would have Hadoop's own buffer, and lets MemLoop's stand in for it. */
  public static boolean mayGroup(Configuration job) {
    return Settings.isOn(job, Settings.SORT)
        && MapOutputBuffer.class.getName().equals(collectorsOf(job));
  }

  /** Whether MemLoop's buffer does the work in the maps of a job that has been submitted. */
  public static boolean groups(JobConf job) {
    return job.get(COLLECTORS, "").startsWith(LISTED)
        && mayGroup(job)
        && GroupingCollector.suits(job);
  }

  /** Puts this class before the job's own collectors. */
  public static void install(Configuration job) {
    job.set(COLLECTORS, LISTED + collectorsOf(job));
  }

  @Override
  public void init(Context context) throws IOException, ClassNotFoundException {
    JobConf job = context.getJobConf();
    witness = new MapWitness(context);
    if (groups(job)) {
      GroupingCollector<K, V> grouping = new GroupingCollector<>();
      grouping.init(context);
      collector = grouping;
      record = grouping.record;
      return;
    }
    startOwnCollector(context);
    serializesAgain = witness.needsDigest();
    record = serializesAgain ? new Serialized<>(job, bytes -> {}) : null;
  }

  @SuppressWarnings("unchecked")
  private void startOwnCollector(Context context) throws IOException {
    for (Class<?> type : context.getJobConf().getClasses(COLLECTORS)) {
      if (type != MapBuffer.class) {
        try {
          collector =
              (MapOutputCollector<K, V>) ReflectionUtils.newInstance(type, context.getJobConf());
          collector.init(context);
          return;
        } catch (IOException | ClassNotFoundException | RuntimeException e) {
          LOG.warn("The collector {} cannot start", type.getName(), e);
        }
      }
    }
    throw new IOException("none of the job's collectors can start");
  }

  @Override
  public void collect(K key, V value, int partition) throws IOException, InterruptedException {
    collector.collect(key, value, partition);
    if (serializesAgain) {
      synchronized (this) {
        record.set(key, value, partition);
      }
    }
  }

  @Override
  public void flush() throws IOException, InterruptedException, ClassNotFoundException {
    collector.flush();
    if (record != null) {
      witness.testify(record.digest);
    }
  }

  @Override
  public void close() throws IOException, InterruptedException {
    collector.close();
  }
}

package io.memloop.hadoop.sort;

import io.memloop.hadoop.reuse.Guard;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask.MapOutputBuffer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.ReflectionUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The output buffer of a map whose output is to be stored. The job's own collector does the work;
 * this one calls the {@link Guard} once the mapper has ended, for which Hadoop has no other hook.
 *
 * <p>Do not rename it. Hadoop fails a map if a listed collector is missing, but passes over a class
 * that is no collector, and every earlier jar that a worker may still have has this name.
 */
public final class MapBuffer<K, V> implements MapOutputCollector<K, V> {
  private static final Logger LOG = LoggerFactory.getLogger(MapBuffer.class);
  private static final String COLLECTORS = MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR;

  private MapOutputCollector<K, V> collector;
  private Reporter reporter;

  /** The collectors that Hadoop would try in turn, separated by commas. */
  static String collectorsOf(Configuration job) {
    return job.getTrimmed(COLLECTORS, MapOutputBuffer.class.getName());
  }

  /** Puts this class before the job's own collectors. */
  public static void install(Configuration job) {
    job.set(COLLECTORS, MapBuffer.class.getName() + "," + collectorsOf(job));
  }

  @Override
  @SuppressWarnings("unchecked")
  public void init(Context context) throws IOException {
    reporter = context.getReporter();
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
  }

  @Override
  public void flush() throws IOException, InterruptedException, ClassNotFoundException {
    collector.flush();
    Guard.inspect(reporter);
  }

  @Override
  public void close() throws IOException, InterruptedException {
    collector.close();
  }
}

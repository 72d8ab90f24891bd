package io.memloop.hadoop.cache;

import io.memloop.hadoop.conf.Recognition;
import io.memloop.hadoop.contract.Messages;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells the coordinator what a map has written, so that it can advise on reuse. A container has no
 * secret, so the report goes by way of the node's mount. One that is lost costs only the advice.
 */
public final class MapReport {
  private static final Logger LOG = LoggerFactory.getLogger(MapReport.class);

  /** The task's JVM may end with the task, so the call cannot be left to run by itself. */
  private static final long WAIT_MILLIS = 200;

  private MapReport() {}

  /**
   * Never throws, and never counts as a fault of the mount. {@code conf} is the task's, {@code
   * digest} covers all of its output records, and {@code millis} is how long it ran.
   */
  public static void send(Configuration conf, long digest, long millis) {
    try {
      Mount mount = Mount.of(conf);
      int map = conf.getInt(MRJobConfig.TASK_PARTITION, -1);
      if (mount == null || map < 0 || !Recognition.appliesTo(conf)) {
        return;
      }
      Messages.MapReport report = new Messages.MapReport();
      report.job = Recognition.nameOf(conf.get(MRJobConfig.ID, ""));
      report.map = map;
      report.digest = digest;
      report.millis = Math.max(0, millis);
      report.openedFiles = TaskScope.current().openedFiles();
      mount.tell(call -> call.reportMap = report).get(WAIT_MILLIS, TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException | RuntimeException e) {
      LOG.debug("MemLoop's mount has not taken the report of this map", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}

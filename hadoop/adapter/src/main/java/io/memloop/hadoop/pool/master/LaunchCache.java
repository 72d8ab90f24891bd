package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.Private;
import io.memloop.hadoop.proxy.Interpose;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapred.WrappedJvmID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitIndex;
import org.apache.hadoop.mapreduce.v2.app.TaskAttemptListener;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;

/**
 * One job's values of the static fields in which Hadoop keeps what its tasks' launches have in
 * common. Jobs take turns to have theirs in place.
 */
final class LaunchCache {
  private Object common;
  private final Map<Object, Object> sizes = new HashMap<>();

  void runWith(Runnable work) {
    synchronized (LaunchCache.class) {
      Private.COMMON_LAUNCH.set(null, common);
      Map<Object, Object> sizesInPlace = Private.CONTAINER_SIZES.get(null);
      sizesInPlace.putAll(sizes);
      Private.HAS_CLASS_PATH.<AtomicBoolean>get(null).set(false);
      try {
        work.run();
      } finally {
        common = Private.COMMON_LAUNCH.get(null);
        Private.COMMON_LAUNCH.set(null, null);
        sizes.putAll(sizesInPlace);
        sizesInPlace.clear();
      }
    }
  }

  /** How Hadoop will launch a map and a reduce, apart from their ids and tokens. */
  Map<TaskType, ContainerLaunchContext> samples(
      org.apache.hadoop.mapreduce.JobID id, JobConf conf) {
    JobID job = JobID.downgrade(id);
    InetSocketAddress nowhere = new InetSocketAddress(InetAddress.getLoopbackAddress(), 1);
    TaskAttemptListener listener =
        Interpose.on(TaskAttemptListener.class, null, (method, arguments, proceed) -> nowhere);
    Map<TaskType, ContainerLaunchContext> samples = new EnumMap<>(TaskType.class);
    Runnable work =
        () -> {
          for (TaskType type : new TaskType[] {TaskType.MAP, TaskType.REDUCE}) {
            TaskAttemptID attempt = new TaskAttemptID(new TaskID(job, type, 0), 0);
            Task task =
                type == TaskType.MAP
                    ? new MapTask("", attempt, 0, new TaskSplitIndex(), 1)
                    : new ReduceTask("", attempt, 0, 1, 1);
            task.setConf(conf);
            Object launch =
                Private.MAKE_LAUNCH.call(
                    null,
                    new HashMap<>(),
                    conf,
                    new Token<>(),
                    task,
                    job,
                    new WrappedJvmID(job, type == TaskType.MAP, 1),
                    listener,
                    conf.getCredentials());
            samples.put(type, (ContainerLaunchContext) launch);
          }
        };
    new LaunchCache().runWith(work);
    return samples;
  }
}

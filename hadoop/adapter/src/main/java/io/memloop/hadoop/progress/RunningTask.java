package io.memloop.hadoop.progress;

import io.memloop.hadoop.sort.MapBuffer;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.Arrays;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.Progress;

/**
 * The MapReduce task of this JVM. Hadoop updates its position at every record, but tells its master
 * only every few seconds, and offers a file system no way to it except through its reporter's
 * thread.
 */
final class RunningTask {
  /** What Hadoop's sort buffer keeps for each record besides its bytes. */
  private static final int RECORD_OVERHEAD = 16;

  /** The leveler knows what Hadoop's buffer costs. MemLoop's leaves this part of it for a spill. */
  private static final double GROUPED_COST = 0.3;

  private final Task task;
  private final double cost;
  private final Counters counters;
  private final boolean sorts;
  private final double spillBytes;
  private float spillSeconds;

  private RunningTask(Task task) throws ReflectiveOperationException {
    this.task = task;
    counters = (Counters) field(task, Task.class, "counters");
    sorts = task.getConf().getInt(MRJobConfig.NUM_REDUCES, 1) > 0;
    int megabytes = task.getConf().getInt(MRJobConfig.IO_SORT_MB, 100);
    float spillAt = task.getConf().getFloat(MRJobConfig.MAP_SORT_SPILL_PERCENT, 0.8f);
    boolean groups =
        task.getConf() instanceof JobConf && MapBuffer.groups((JobConf) task.getConf());
    spillBytes = megabytes * (groups ? 1.0 : spillAt) * (1 << 20);
    cost = groups ? GROUPED_COST : 1;
  }

  /** Null until the task has begun. */
  static RunningTask find() throws ReflectiveOperationException {
    Thread thread = threadNamed("communication thread");
    Object reporter = thread == null ? null : targetOf(thread);
    return reporter instanceof Task.TaskReporter
        ? new RunningTask((Task) field(reporter, Task.TaskReporter.class, "this$0"))
        : null;
  }

  private static Thread threadNamed(String name) {
    ThreadGroup group = Thread.currentThread().getThreadGroup();
    Thread[] threads = new Thread[2 * group.activeCount()];
    int count = group.enumerate(threads);
    return Arrays.stream(threads, 0, count)
        .filter(thread -> thread.getName().equals(name))
        .findFirst()
        .orElse(null);
  }

  private static Object targetOf(Thread thread) throws ReflectiveOperationException {
    // Since 3.5.0, Hadoop's threads are of a class of its own, which keeps the target itself.
    for (Class<?> type = thread.getClass(); type != Thread.class; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getType() == Runnable.class) {
          return field(thread, type, field.getName());
        }
      }
    }
    try {
      return field(thread, Thread.class, "target");
    } catch (NoSuchFieldException sinceJava19) {
      Object holder = field(thread, Thread.class, "holder");
      return field(holder, holder.getClass(), "task");
    }
  }

  private static Object field(Object owner, Class<?> type, String name)
      throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }

  /** The stage and the part of it that is done; then, for a map that sorts, its output. */
  String position() throws ReflectiveOperationException {
    TaskStatus.Phase phase = task.getPhase();
    if (!task.isMapTask()) {
      return phase == TaskStatus.Phase.REDUCE
          ? "reduce " + done("reducePhase")
          : "shuffle " + done("copyPhase");
    }
    String stage = "map " + done("mapPhase");
    if (!sorts) {
      return stage;
    }
    if (phase == TaskStatus.Phase.SORT) {
      float merged = done("sortPhase");
      stage = merged > 0 ? "merge " + merged : "sort 0";
    }
    long records = counters.findCounter(TaskCounter.MAP_OUTPUT_RECORDS).getValue();
    long bytes = counters.findCounter(TaskCounter.MAP_OUTPUT_BYTES).getValue();
    float spills = (float) ((bytes + RECORD_OVERHEAD * records) / spillBytes);
    if (spills >= 1) {
      measureSpills();
    }
    return stage
        + " "
        + Math.round(records * cost)
        + " "
        + Math.round(bytes * cost)
        + " "
        + spills
        + " "
        + spillSeconds;
  }

  /** Sorting a full buffer often costs more than filling it, and the position stands still. */
  private void measureSpills() {
    Thread spiller = threadNamed("SpillThread");
    if (spiller != null) {
      long nanos = ManagementFactory.getThreadMXBean().getThreadCpuTime(spiller.getId());
      spillSeconds = Math.max(spillSeconds, nanos / 1e9f);
    }
  }

  private float done(String stage) throws ReflectiveOperationException {
    Progress progress = (Progress) field(task, task.getClass(), stage);
    return progress == null ? 0 : progress.getProgress();
  }
}

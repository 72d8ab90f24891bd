package io.memloop.hadoop.master;

import io.memloop.hadoop.MemLoopCounter;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.mapreduce.CounterGroup;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryEvent;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryParser.TaskAttemptInfo;
import org.apache.hadoop.mapreduce.jobhistory.TaskFinishedEvent;
import org.apache.hadoop.mapreduce.v2.api.records.TaskReport;
import org.apache.hadoop.mapreduce.v2.api.records.TaskState;
import org.apache.hadoop.mapreduce.v2.app.MRAppMaster;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.Task;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobCounterUpdateEvent;
import org.apache.hadoop.yarn.event.AbstractEvent;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * MemLoop's group among Hadoop's counters of one job. The caller makes one call at a time.
 *
 * <p>The master, the client and the history server all fail on a job with too many counters, and a
 * job may make new ones until its last task ends. So the group is shown for as long as it fits, and
 * is then withdrawn from wherever they would add it up.
 */
final class ShownCounters {
  private static final Logger LOG = LoggerFactory.getLogger(ShownCounters.class);
  private static final long WITHDRAWAL_SECONDS = 30;

  private enum Change {
    WITHDRAW
  }

  private final MRAppMaster master;
  private final Internals internals;
  private final CounterLimits room;
  private final CountDownLatch withdrawn = new CountDownLatch(1);
  private volatile boolean fits = true;

  /** The master need not have its context yet. */
  ShownCounters(MRAppMaster master, Dispatcher dispatcher, Internals internals) {
    this.master = master;
    this.internals = internals;
    room = new CounterLimits(master.getConfig());
    EventHandler<AbstractEvent<Change>> handler = event -> withdraw();
    dispatcher.register(Change.class, handler);
  }

  boolean fits() {
    return fits;
  }

  void addToJob(MemLoopCounter counter, long count) {
    room.add(counter);
    if (checkRoom()) {
      JobCounterUpdateEvent update = new JobCounterUpdateEvent(master.getJobId());
      update.addCounterUpdate(counter, count);
      send(update);
    }
  }

  /** Once this returns, Hadoop can take {@code report} and stay under its limits. */
  void addToReport(org.apache.hadoop.mapred.Counters report, Map<MemLoopCounter, Long> own)
      throws InterruptedException {
    if (fits) {
      room.add(report);
      own.keySet().forEach(room::add);
    }
    if (checkRoom()) {
      own.forEach(report::incrCounter);
    } else if (!withdrawn.await(WITHDRAWAL_SECONDS, TimeUnit.SECONDS)) {
      LOG.warn("MemLoop's counters have not been withdrawn yet");
    }
  }

  /** Call before the job starts, with the attempts that it is to recover. */
  void recover(Iterable<TaskAttemptInfo> attempts) {
    attempts.forEach(attempt -> room.add(attempt.getCounters()));
    if (!checkRoom()) {
      attempts.forEach(attempt -> removeFrom(attempt.getCounters()));
    }
  }

  private boolean checkRoom() {
    if (fits && room.isExceeded()) {
      fits = false;
      // As an event, it comes after every report and update that had the group.
      send(new AbstractEvent<Change>(Change.WITHDRAW) {});
    }
    return fits;
  }

  private void send(Event<?> event) {
    master.getContext().getEventHandler().handle(event);
  }

  private void withdraw() {
    Job running = master.getContext().getJob(master.getJobId());
    removeFrom(internals.ownCountersOf(running));
    for (Task task : running.getTasks().values()) {
      task.getAttempts().values().forEach(attempt -> removeFrom(attempt.getCounters()));
      if (task.getState() == TaskState.SUCCEEDED) {
        send(new JobHistoryEvent(master.getJobId(), finishOf(task)));
      }
    }
    withdrawn.countDown();
  }

  /** The history server adds up the counters of each task's last such event. */
  private static TaskFinishedEvent finishOf(Task task) {
    TaskReport report = task.getReport();
    return new TaskFinishedEvent(
        TypeConverter.fromYarn(task.getID()),
        TypeConverter.fromYarn(report.getSuccessfulAttempt()),
        report.getFinishTime(),
        TypeConverter.fromYarn(task.getType()),
        TaskState.SUCCEEDED.name(),
        task.getCounters(),
        report.getStartTime());
  }

  static Counters removeFrom(Counters counters) {
    synchronized (counters) {
      for (Iterator<CounterGroup> groups = counters.iterator(); groups.hasNext(); ) {
        if (groups.next().getName().equals(MemLoopCounter.class.getName())) {
          groups.remove();
        }
      }
    }
    return counters;
  }
}

package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.master.CountingListener;
import io.memloop.hadoop.master.JobTallies;
import java.io.IOException;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.MapTaskCompletionEventsUpdate;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.Task;
import org.apache.hadoop.mapreduce.v2.app.rm.RMHeartbeatHandler;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.util.Time;

/**
 * Hears from a pooled job's tasks. A task sleeps for a second after an answer of "not yet", so this
 * holds such a call for a while instead.
 */
final class PromptListener extends CountingListener {
  private static final long COMMIT_HOLD_MILLIS = 500;
  private static final long MAPS_HOLD_MILLIS = 2000;

  private final AppContext context;
  private final JobDispatcher dispatcher;
  private final Consumer<TaskAttemptId> whenDone;
  private final String shuffleQuery;

  /** WorkerContainer calls may take only half of the server's threads. */
  private final Semaphore holds;

  PromptListener(
      PooledAppMaster master,
      AppContext context,
      JobTokenSecretManager secrets,
      RMHeartbeatHandler heartbeats,
      AMPreemptionPolicy preemption,
      byte[] spillKey,
      JobTallies tallies) {
    super(context, secrets, heartbeats, preemption, spillKey, tallies);
    this.context = context;
    dispatcher = (JobDispatcher) master.getDispatcher();
    whenDone = master::succeeded;
    // A NodeManager's shuffle knows only the pool. The reducer's own query ends up as x's value.
    shuffleQuery = "/mapOutput?job=" + master.poolAsJob() + "&x=";
    int threads =
        master
            .getConfig()
            .getInt(
                MRJobConfig.MR_AM_TASK_LISTENER_THREAD_COUNT,
                MRJobConfig.DEFAULT_MR_AM_TASK_LISTENER_THREAD_COUNT);
    holds = new Semaphore(threads / 2);
  }

  private void hold(BooleanSupplier ready, long millis) {
    if (!ready.getAsBoolean() && holds.tryAcquire()) {
      try {
        dispatcher.await(ready, Time.monotonicNow() + millis);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      } finally {
        holds.release();
      }
    }
  }

  @Override
  public boolean canCommit(TaskAttemptID attempt) throws IOException {
    TaskAttemptId id = TypeConverter.toYarn(attempt);
    Task task = context.getJob(id.getTaskId().getJobId()).getTask(id.getTaskId());
    hold(() -> task.canCommit(id), COMMIT_HOLD_MILLIS);
    return super.canCommit(attempt);
  }

  @Override
  public void done(TaskAttemptID attempt) throws IOException {
    super.done(attempt);
    whenDone.accept(TypeConverter.toYarn(attempt));
  }

  @Override
  public MapTaskCompletionEventsUpdate getMapCompletionEvents(
      JobID id, int first, int most, TaskAttemptID reducer) throws IOException {
    Job job = context.getJob(TypeConverter.toYarn(id));
    if (most > 0) {
      hold(() -> job.getCompletedMaps() >= job.getTotalMaps(), MAPS_HOLD_MILLIS);
    }
    TaskCompletionEvent[] events =
        super.getMapCompletionEvents(id, first, most, reducer).getMapTaskCompletionEvents().clone();
    for (int i = 0; i < events.length; i++) {
      TaskCompletionEvent given = events[i];
      events[i] =
          new TaskCompletionEvent(
              given.getEventId(),
              given.getTaskAttemptId(),
              given.idWithinJob(),
              true,
              given.getTaskStatus(),
              given.getTaskTrackerHttp() + shuffleQuery);
      events[i].setTaskRunTime(given.getTaskRunTime());
    }
    return new MapTaskCompletionEventsUpdate(events, false);
  }
}

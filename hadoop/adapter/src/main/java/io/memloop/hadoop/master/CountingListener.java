package io.memloop.hadoop.master;

import io.memloop.hadoop.reuse.LoopShuffle;
import java.io.IOException;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.MapTaskCompletionEventsUpdate;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskAttemptListenerImpl;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.rm.RMHeartbeatHandler;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;

/** Hears from tasks as Hadoop does, and lets {@link JobTallies} and {@link OldReducers} listen. */
public class CountingListener extends TaskAttemptListenerImpl {
  private final AppContext context;
  private final JobTallies tallies;
  private final OldReducers oldReducers;

  protected CountingListener(
      AppContext context,
      JobTokenSecretManager secrets,
      RMHeartbeatHandler heartbeats,
      AMPreemptionPolicy preemption,
      byte[] spillKey,
      JobTallies tallies) {
    super(context, secrets, heartbeats, preemption, spillKey);
    this.context = context;
    this.tallies = tallies;
    oldReducers = new OldReducers(context, tallies);
  }

  @Override
  public AMFeedback statusUpdate(TaskAttemptID attempt, TaskStatus status)
      throws IOException, InterruptedException {
    if (status == null || status.getCounters() == null) {
      return super.statusUpdate(attempt, status);
    }
    TaskAttemptId id = TypeConverter.toYarn(attempt);
    boolean isUber = context.getJob(id.getTaskId().getJobId()).isUber();
    // A report with MemLoop's counters must be in Hadoop's queue before they can be withdrawn.
    synchronized (tallies) {
      status.setCounters(tallies.translate(id, status.getCounters(), isUber));
      return super.statusUpdate(attempt, status);
    }
  }

  @Override
  public void reportDiagnosticInfo(TaskAttemptID attempt, String message) throws IOException {
    if (!tallies.findings.hear(attempt, message)) {
      super.reportDiagnosticInfo(attempt, message);
    }
  }

  @Override
  public MapTaskCompletionEventsUpdate getMapCompletionEvents(
      JobID job, int first, int most, TaskAttemptID reducer) throws IOException {
    if (most == LoopShuffle.HAS_PARTITION) {
      oldReducers.noteStoredPartition(reducer);
    }
    MapTaskCompletionEventsUpdate update = super.getMapCompletionEvents(job, first, most, reducer);
    oldReducers.review(reducer, update.getMapTaskCompletionEvents());
    return update;
  }
}

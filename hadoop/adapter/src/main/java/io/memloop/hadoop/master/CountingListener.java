package io.memloop.hadoop.master;

import io.memloop.hadoop.cache.Tally;
import java.io.IOException;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskAttemptListenerImpl;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.rm.RMHeartbeatHandler;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;

/** Hears from tasks as Hadoop does, and turns each {@link Tally} into its job counter. */
final class CountingListener extends TaskAttemptListenerImpl {
  CountingListener(
      AppContext context,
      JobTokenSecretManager secrets,
      RMHeartbeatHandler heartbeats,
      AMPreemptionPolicy preemption,
      byte[] spillKey) {
    super(context, secrets, heartbeats, preemption, spillKey);
  }

  @Override
  public AMFeedback statusUpdate(TaskAttemptID attempt, TaskStatus status)
      throws IOException, InterruptedException {
    if (status != null && status.getCounters() != null) {
      status.setCounters(translated(status.getCounters()));
    }
    return super.statusUpdate(attempt, status);
  }

  static Counters translated(Counters reported) {
    Counters counters = new Counters();
    for (Counters.Group group : reported) {
      Counters.Group kept = counters.addGroup(group.getName(), group.getDisplayName());
      boolean ofFileSystems = group.getName().equals(FileSystemCounter.class.getName());
      for (Counters.Counter counter : group) {
        if (!ofFileSystems || !counter.getName().startsWith(Tally.SCHEME_PREFIX)) {
          kept.addCounter(counter);
        }
      }
    }
    for (Tally tally : Tally.values()) {
      long count = reported.findCounter(tally.scheme(), FileSystemCounter.BYTES_READ).getValue();
      counters.findCounter(tally.counter).increment(count);
    }
    return counters;
  }
}

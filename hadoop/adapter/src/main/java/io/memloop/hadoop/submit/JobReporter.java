package io.memloop.hadoop.submit;

import io.memloop.hadoop.conf.Recognition;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.JobAdvice;
import io.memloop.hadoop.contract.Messages.JobFile;
import io.memloop.hadoop.contract.Messages.JobSubmission;
import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.contract.Messages.ReuseAdvice;
import io.memloop.hadoop.coordinator.Coordinator;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.util.Time;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells the coordinator of one job: that it has begun, that it still runs, and its end; and for a
 * job of no declared loop, what it reads and writes. It logs the advice that comes back.
 */
final class JobReporter {
  private static final Logger LOG = LoggerFactory.getLogger(JobReporter.class);

  /** For an answer that the job does not need. The process may end, so it waits a little. */
  private static final long BRIEF_WAIT_MILLIS = 250;

  private static final long LONGEST_SILENCE_MILLIS = 5000;
  private static final int MOST_PATHS_ADVISED = 1000;
  private static final Set<String> ADVISED = ConcurrentHashMap.newKeySet();

  private final Coordinator coordinator;
  private final JobMessages messages;
  private final long intervalMillis;
  private volatile boolean isSubmitted;
  private volatile String pool = "";
  private volatile long toldAt = Time.monotonicNow();

  JobReporter(Configuration conf, JobID job, String loopTag) {
    coordinator = new Coordinator(conf);
    messages = new JobMessages(conf, Recognition.nameOf(job.toString()), loopTag);
    intervalMillis = Math.min(LONGEST_SILENCE_MILLIS, Settings.leaseMillis(conf) / 3);
  }

  /**
   * Returns a placement among {@code workers} for each reducer, or none. Without workers nothing is
   * to be placed, so it does not wait long.
   */
  List<Placement> submit(JobInput input, List<String> workers) throws IOException {
    if (!coordinator.takesJobs()) {
      return new ArrayList<>();
    }
    JobSubmission submission = messages.submission(input, workers);
    if (workers.isEmpty()) {
      awaitBriefly(start(() -> announce(submission)));
      return new ArrayList<>();
    }
    return announce(submission).reduces;
  }

  private JobAdvice announce(JobSubmission submission) {
    Optional<JobAdvice> answer = coordinator.submit(submission);
    isSubmitted = answer.isPresent();
    return advise(answer.orElseGet(JobAdvice::new));
  }

  /** {@code takenBy} is the application of the job's pool, or empty. It never waits. */
  void noteBegun(String takenBy) {
    pool = takenBy;
    tellOfRunning();
  }

  /** Keeps the holds of the job's loop from lapsing. It never waits. */
  void noteRunning() {
    if (Time.monotonicNow() - toldAt >= intervalMillis) {
      tellOfRunning();
    }
  }

  private void tellOfRunning() {
    toldAt = Time.monotonicNow();
    if (coordinator.takesJobs()) {
      start(() -> tell("running", new ArrayList<>()));
    }
  }

  void noteEnded(JobStatus.State end) {
    boolean hasWritten = isSubmitted && end == JobStatus.State.SUCCEEDED;
    String state = end.name().toLowerCase(Locale.ROOT);
    if (coordinator.takesJobs()) {
      awaitBriefly(
          start(
              () -> hasWritten ? advise(tell(state, written())) : tell(state, new ArrayList<>())));
    }
  }

  private List<JobFile> written() {
    try {
      return messages.written();
    } catch (IOException e) {
      LOG.debug("MemLoop cannot list the job's output", e);
      return new ArrayList<>();
    }
  }

  private JobAdvice tell(String state, List<JobFile> written) {
    return coordinator.tell(messages.progress(state, pool, written)).orElseGet(JobAdvice::new);
  }

  /** Logs the advice in {@code answer}, once for each input, and returns the answer. */
  private static JobAdvice advise(JobAdvice answer) {
    ReuseAdvice advice = answer.reuse;
    if (advice != null && ADVISED.size() < MOST_PATHS_ADVISED && ADVISED.addAll(advice.paths)) {
      LOG.info(
          "MemLoop has seen the same maps give the same output in two or more jobs. If they always"
              + " will, {} skips them, which saves {} s of map time in each job, summed over those"
              + " maps.",
          advice.flag,
          String.format(Locale.ROOT, "%.1f", advice.mapSeconds));
    }
    return answer;
  }

  private static Future<JobAdvice> start(Callable<JobAdvice> call) {
    FutureTask<JobAdvice> task = new FutureTask<>(call);
    Thread thread = new Thread(task, "memloop-reporter");
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  private static void awaitBriefly(Future<JobAdvice> call) {
    try {
      call.get(BRIEF_WAIT_MILLIS, TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException e) {
      LOG.debug("MemLoop goes on without its coordinator's answer", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}

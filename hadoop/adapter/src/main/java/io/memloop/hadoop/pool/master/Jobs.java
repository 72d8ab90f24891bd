package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.pool.JobRecord;
import io.memloop.hadoop.pool.PoolProtocol.Standing;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.hadoop.mapred.JobStatus;
import org.apache.hadoop.mapreduce.v2.api.MRClientProtocol;
import org.apache.hadoop.util.Time;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The jobs that a pool is running, and the last that it has run. */
final class Jobs {
  private static final Logger LOG = LoggerFactory.getLogger(Jobs.class);

  /** One master's heap is sized for one job. More than this at once go to another pool. */
  private static final int MOST_RUNNING = 16;

  /** Clients ask an ended job for its counters. Later the history server answers. */
  private static final int MOST_ANSWERING = 8;

  private static final int MOST_LISTED = 50;

  /** As long as an ordinary master waits for its client, if the site has no history server. */
  private static final long LINGER_MILLIS = 5000;

  private final Pool pool;
  private final Map<String, JobRun> running = new LinkedHashMap<>();
  private final Map<String, JobRun> ended = new LinkedHashMap<>();
  private final Deque<JobStatus> listed = new ArrayDeque<>();
  private final List<JobRun> inherited = new ArrayList<>();
  private long finished;
  private long lastEnd = Time.monotonicNow();
  private String whyClosed;

  Jobs(Pool pool) {
    this.pool = pool;
  }

  /** Takes on the jobs of the pool's last master. Those that were ending are quick, so go first. */
  synchronized void inherit() throws IOException {
    close("its first master was lost");
    List<JobRecord> records = JobRecord.allIn(pool.staging, pool.directory);
    records.sort(Comparator.comparing(record -> !record.isEnding()));
    for (JobRecord record : records) {
      if (record.attempts() > 0) {
        inherited.add(new JobRun(pool, record, this::onEnd));
        running.put(record.job, inherited.get(inherited.size() - 1));
      }
    }
  }

  /** One at a time, since they use Hadoop's own history writer. */
  void resumeInherited() {
    new Thread(() -> inherited.forEach(JobRun::run), "inherited-jobs").start();
  }

  Standing submit(String job) throws IOException {
    JobRun run;
    synchronized (this) {
      run = known(job);
      if (run == null) {
        if (whyClosed != null || running.size() >= MOST_RUNNING) {
          return Standing.ABSENT;
        }
        run = new JobRun(pool, new JobRecord(pool.staging, pool.directory, job), this::onEnd);
        running.put(job, run);
        new Thread(run, job).start();
      }
    }
    return run.awaitStart();
  }

  private synchronized JobRun known(String job) {
    return running.containsKey(job) ? running.get(job) : ended.get(job);
  }

  private synchronized void onEnd(JobRun run) {
    running.remove(run.id);
    ended.put(run.id, run);
    if (ended.size() > MOST_ANSWERING) {
      ended.remove(ended.keySet().iterator().next());
    }
    JobStatus status = run.status();
    if (status != null) {
      finished++;
      listed.add(status);
    }
    if (listed.size() > MOST_LISTED) {
      listed.remove();
    }
    lastEnd = Time.monotonicNow();
    pool.containers.changed.raise();
  }

  synchronized Standing find(String job) {
    JobRun run = known(job);
    Standing standing = run == null ? Standing.ABSENT : run.standing();
    return standing == Standing.PRESENT && ended.containsKey(job) ? Standing.ENDED : standing;
  }

  boolean awaitEnd(String job) throws IOException {
    JobRun run = known(job);
    return run == null || run.awaitEnd();
  }

  MRClientProtocol handlerOf(String job) throws IOException {
    JobRun run = known(job);
    if (run == null || run.standing() != Standing.PRESENT) {
      throw new IOException("This pool does not have " + job);
    }
    return run.handler();
  }

  synchronized JobStatus[] statuses() {
    List<JobStatus> all = new ArrayList<>(listed);
    running.values().stream().map(JobRun::status).filter(Objects::nonNull).forEach(all::add);
    return all.toArray(new JobStatus[0]);
  }

  synchronized boolean kill(String jobOrLoop) {
    boolean any = false;
    for (JobRun run : running.values()) {
      any |= run.killIfNamed(jobOrLoop);
    }
    return any;
  }

  synchronized void close(String why) {
    if (whyClosed == null) {
      LOG.info("The pool takes no more jobs, because {}", why);
      whyClosed = why;
      pool.containers.changed.raise();
    }
  }

  synchronized String whyClosed() {
    return whyClosed;
  }

  synchronized long idleMillis(long now) {
    return running.isEmpty() ? now - lastEnd : 0;
  }

  synchronized boolean areOver() {
    boolean awaited = ended.values().stream().anyMatch(JobRun::isAwaited);
    return whyClosed != null
        && running.isEmpty()
        && (!awaited || Time.monotonicNow() - lastEnd > LINGER_MILLIS);
  }

  synchronized Json figures() {
    List<JobRun> unfinished =
        running.values().stream().filter(run -> !run.isComplete()).collect(Collectors.toList());
    return Json.of(
        "closed",
        whyClosed != null,
        "running",
        unfinished.stream().map(run -> run.id).collect(Collectors.toList()),
        "finished",
        finished + running.size() - unfinished.size());
  }
}

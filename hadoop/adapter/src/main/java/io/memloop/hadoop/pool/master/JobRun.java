package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.pool.JobRecord;
import io.memloop.hadoop.pool.PoolProtocol.Standing;
import io.memloop.hadoop.proxy.Interpose;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.security.PrivilegedExceptionAction;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.v2.api.MRClientProtocol;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobDiagnosticsUpdateEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobEventType;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One job's life in the pool, on a thread of its own, from its record to its last clean-up. */
final class JobRun implements Runnable {
  private static final Logger LOG = LoggerFactory.getLogger(JobRun.class);
  private static final long HOLD_MILLIS = 1000;

  final String id;
  private final Pool pool;
  private final JobRecord record;
  private final Consumer<JobRun> whenEnded;
  private final CountDownLatch started = new CountDownLatch(1);
  private final CountDownLatch reported = new CountDownLatch(1);
  private final Set<String> toKill = ConcurrentHashMap.newKeySet();
  private volatile Standing standing = Standing.STARTING;
  private final AtomicBoolean killed = new AtomicBoolean();
  private volatile String refusal;
  private volatile PooledAppMaster master;
  private volatile boolean countersFetched;

  JobRun(Pool pool, JobRecord record, Consumer<JobRun> whenEnded) {
    id = record.job;
    this.pool = pool;
    this.record = record;
    this.whenEnded = whenEnded;
  }

  @Override
  public void run() {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(pool.user);
    try {
      Credentials credentials = pool.renewable(record.credentials());
      user.addCredentials(credentials);
      user.doAs((PrivilegedExceptionAction<Void>) () -> runAs(credentials));
    } catch (Exception | LinkageError e) {
      LOG.warn("The pool cannot run {}", id, e);
      refusal = String.valueOf(e.getCause() == null ? e : e.getCause());
      standing = Standing.ABSENT;
    } finally {
      try {
        FileSystem.closeAllForUGI(user);
      } catch (IOException e) {
        LOG.warn("Cannot close the file systems of {}", id, e);
      }
      started.countDown();
      reported.countDown();
      whenEnded.accept(this);
    }
  }

  private Void runAs(Credentials credentials) throws IOException, InterruptedException {
    int earlier = record.attempts();
    boolean wasEnding = record.isEnding();
    if (!record.assignTo(pool.attempt)) {
      throw new IOException("another has taken the job over");
    }
    if (wasEnding) {
      // A master that is still alive may commit until its last heartbeat is this old.
      Thread.sleep(
          pool.conf.getLong(
              MRJobConfig.MR_AM_COMMIT_WINDOW_MS, MRJobConfig.DEFAULT_MR_AM_COMMIT_WINDOW_MS));
    }
    boolean mayHaveRun = false;
    try (StagedJob job = new StagedJob(pool, id, credentials);
        PooledAppMaster made = PooledAppMaster.create(pool, job, record)) {
      made.prepare();
      mayHaveRun = true;
      made.start();
      master = made;
      standing = made.answersClients() ? Standing.PRESENT : Standing.STARTING;
      started.countDown();
      toKill.forEach(this::killIfNamed);
      boolean finished = made.finish(reported::countDown);
      if (finished) {
        record.delete();
      }
      standing = finished && made.answersClients() ? Standing.PRESENT : Standing.ABSENT;
    } catch (FileNotFoundException e) {
      if (!wasEnding) {
        throw e;
      }
      LOG.info("{} had ended, and its staging directory was deleted", id);
      record.delete();
      standing = Standing.ABSENT;
    } finally {
      if (!mayHaveRun && standing == Standing.STARTING) {
        record.assignTo(earlier);
      }
    }
    return null;
  }

  Standing standing() {
    return standing;
  }

  /** Waits a short time. Throws the reason if the pool cannot run the job. */
  Standing awaitStart() throws IOException {
    await(started);
    if (refusal != null) {
      throw new IOException(refusal);
    }
    return standing;
  }

  /** Waits a short time, and returns whether a client would now learn how the job has ended. */
  boolean awaitEnd() throws IOException {
    return await(reported);
  }

  private static boolean await(CountDownLatch latch) throws IOException {
    try {
      return latch.await(HOLD_MILLIS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      throw new InterruptedIOException();
    }
  }

  MRClientProtocol handler() {
    return Interpose.on(
        MRClientProtocol.class,
        master.clientHandler(),
        (method, arguments, proceed) -> {
          countersFetched |= method.equals("getCounters") && isComplete();
          return proceed.call();
        });
  }

  boolean isComplete() {
    return master != null && master.getContext().hasSuccessfullyUnregistered();
  }

  /** Whether its client has yet to learn how it ended. */
  boolean isAwaited() {
    return master != null && !countersFetched;
  }

  /** Null unless its master answers. */
  JobStatus status() {
    if (standing != Standing.PRESENT) {
      return null;
    }
    Job job = master.getContext().getJob(master.getJobId());
    return JobStatus.downgrade(TypeConverter.fromYarn(job.getReport(), ""));
  }

  /** Returns whether it is named, or has no master yet that could tell. */
  boolean killIfNamed(String jobOrLoop) {
    toKill.add(jobOrLoop);
    PooledAppMaster present = master;
    if (present == null) {
      return true;
    }
    toKill.remove(jobOrLoop);
    boolean named = jobOrLoop.equals(id) || jobOrLoop.equals(present.getConfig().get(StepKeys.TAG));
    if (named && !killed.getAndSet(true)) {
      String why = "Killed at the request of " + pool.user;
      present
          .getContext()
          .getEventHandler()
          .handle(new JobDiagnosticsUpdateEvent(present.getJobId(), why));
      present
          .getContext()
          .getEventHandler()
          .handle(new JobEvent(present.getJobId(), JobEventType.JOB_KILL));
    }
    return named;
  }
}

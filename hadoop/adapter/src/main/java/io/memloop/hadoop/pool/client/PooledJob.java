package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.master.MemLoopAppMaster;
import io.memloop.hadoop.pool.JobRecord;
import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.PoolProtocol;
import io.memloop.hadoop.pool.PoolProtocol.Standing;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A job that this client has put in a pool. It follows the job to the pool's second master, and if
 * the pool is gone, submits the job as an application of its own.
 */
final class PooledJob {
  private static final Logger LOG = LoggerFactory.getLogger(PooledJob.class);
  private static final long POLL_MILLIS = 200;

  private final YarnClient yarn;
  private final Configuration conf;
  private final JobID job;
  private final Ordinary ordinary;
  private final Credentials credentials;
  final ApplicationId pool;
  private final JobRecord record;

  /** Good for the first look only. */
  private ApplicationReport confirmed;

  private boolean hasLeft;
  private volatile long endSeenAt;

  PooledJob(
      YarnClient yarn,
      Configuration conf,
      JobID job,
      Ordinary ordinary,
      Credentials credentials,
      Eligibility admission) {
    this.yarn = yarn;
    this.conf = conf;
    this.job = job;
    this.ordinary = ordinary;
    this.credentials = credentials;
    pool = admission.pool.getApplicationId();
    record = admission.record;
    confirmed = admission.confirmed ? admission.pool : null;
    Thread listener = new Thread(() -> awaitEnd(admission.line.master), "memloop-" + job);
    listener.setDaemon(true);
    listener.start();
  }

  private void awaitEnd(PoolProtocol master) {
    try {
      while (!master.awaitEnd(job.toString())) {
        LOG.trace("{} is running", job);
      }
      endSeenAt = Time.monotonicNow();
    } catch (IOException | RuntimeException e) {
      LOG.debug("The end of {} will be seen only by asking", job, e);
    }
  }

  /** For a job that has ended. */
  synchronized void leaveToHistoryServer() {
    hasLeft = true;
  }

  /** Whether the pool has just said that the job is over there. */
  boolean isEnding() {
    return endSeenAt != 0 && Time.monotonicNow() - endSeenAt < POLL_MILLIS * 10;
  }

  /**
   * The report of the pool, which tells Hadoop's client where to call. Null once the job has ended
   * and is the history server's, or has an application of its own.
   */
  synchronized ApplicationReport locate() throws IOException, YarnException {
    ApplicationReport known = confirmed;
    confirmed = null;
    if (known != null || hasLeft) {
      return known;
    }
    long heard = Time.monotonicNow();
    ApplicationAttemptId failed = null;
    while (true) {
      ApplicationReport report = yarn.getApplicationReport(pool);
      if (!Pools.isLive(report)) {
        return leave("its pool has ended", true);
      }
      if (!Pools.isRunning(report)) {
        return report;
      }
      try (Connection connection = new Connection(report, conf)) {
        Standing standing = connection.master.find(job.toString());
        if (standing != Standing.STARTING) {
          return standing == Standing.ABSENT ? leave("its pool has given it up", false) : report;
        }
        heard = Time.monotonicNow();
      } catch (IOException e) {
        if (hasLeft) {
          throw e;
        }
        if (Time.monotonicNow() - heard >= Settings.poolTimeoutMillis(conf)
            && !report.getCurrentApplicationAttemptId().equals(failed)) {
          LOG.warn("MemLoop has YARN replace the master of {}: {}", pool, e.toString());
          failed = report.getCurrentApplicationAttemptId();
          yarn.failApplicationAttempt(failed);
          heard = Time.monotonicNow();
        }
      }
      pause(POLL_MILLIS);
    }
  }

  private ApplicationReport leave(String why, boolean poolHasEnded)
      throws IOException, YarnException {
    hasLeft = true;
    JobRecord last = record.current();
    while (last != null && !last.delete()) {
      last = record.current();
    }
    if (poolHasEnded) {
      Path directory = PoolLayout.stagingOf(pool, conf);
      PoolLayout.tidy(directory.getFileSystem(conf), directory);
    }
    if (last == null) {
      return null;
    }
    if (last.isEnding() && poolHasEnded) {
      // A master that is still alive may commit until its last heartbeat is this old.
      pause(
          conf.getLong(
              MRJobConfig.MR_AM_COMMIT_WINDOW_MS, MRJobConfig.DEFAULT_MR_AM_COMMIT_WINDOW_MS));
    }
    try {
      ApplicationSubmissionContext application = ordinary.describe(credentials);
      LOG.warn("MemLoop runs {} the ordinary way, because {}", job, why);
      yarn.submitApplication(resuming(application, last.attempts()));
    } catch (FileNotFoundException e) {
      LOG.info("{} had ended, and its staging directory was deleted", job);
    }
    return null;
  }

  /**
   * Hadoop takes a job's attempt from its containers' ids, and keeps the files of attempts apart by
   * it. So the new application fails at once as many attempts as pools have made, and Hadoop's own
   * recovery does the rest.
   */
  private ApplicationSubmissionContext resuming(
      ApplicationSubmissionContext application, int attemptsMade) {
    application.setApplicationId(TypeConverter.toYarn(job).getAppId());
    application.setMaxAppAttempts(Math.max(application.getMaxAppAttempts(), attemptsMade + 1));
    ContainerLaunchContext master = application.getAMContainerSpec();
    List<String> commands = new ArrayList<>(master.getCommands());
    commands.add(
        0,
        "[[ $CONTAINER_ID == *_0[0-"
            + attemptsMade
            + "]_?????? ]] && echo The job has used this attempt of its master in a pool. ><LOG_DIR>/stderr && exit 1;");
    master.setCommands(commands);
    Map<String, String> environment = new HashMap<>(master.getEnvironment());
    environment.put(MemLoopAppMaster.AFTER_POOL, "true");
    master.setEnvironment(environment);
    return application;
  }

  private static void pause(long millis) throws InterruptedIOException {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while waiting for a pool");
    }
  }
}

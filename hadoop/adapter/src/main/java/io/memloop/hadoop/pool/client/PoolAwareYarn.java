package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.PoolProtocol.Standing;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.ResourceMgrDelegate;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The ResourceManager as Hadoop's client sees it. A pooled job has a real id but no application, so
 * this answers for it with its pool's, and Hadoop's client then calls the pool as the job's master.
 */
public final class PoolAwareYarn extends ResourceMgrDelegate {
  private static final Logger LOG = LoggerFactory.getLogger(PoolAwareYarn.class);

  /** {@link JobWatch} keeps these frequent looks from reaching the pool. */
  private static final long POLL_MILLIS = 10;

  private final Configuration conf;
  private final Pools pools;
  private final Map<ApplicationId, PooledJob> submitted = new ConcurrentHashMap<>();

  public PoolAwareYarn(Configuration conf) {
    super(forYarn(conf));
    this.conf = conf;
    pools = new Pools(client, conf);
  }

  /** A plain copy would parse all files again, though {@code conf} has YARN's already. */
  private static YarnConfiguration forYarn(Configuration conf) {
    return new YarnConfiguration(conf) {
      // No constant, so it is false while the superclass's constructor runs.
      private final boolean isMade = Boolean.TRUE;

      @Override
      public void reloadConfiguration() {
        if (isMade) {
          super.reloadConfiguration();
        }
      }
    };
  }

  /** Whether a pool has taken the job. If not, it says why, and nothing of the job has run. */
  public boolean offerToPool(JobID job, Path submitDir, Credentials credentials, Ordinary ordinary)
      throws InterruptedException {
    // A bad value is refused here, and not by the pool.
    Settings.workerIdleMillis(conf);
    Settings.poolIdleMillis(conf);
    Settings.poolTimeoutMillis(conf);
    String obstacle = Obstacles.find(conf, submitDir.toUri().getScheme());
    Eligibility admission = new Eligibility(client, conf, job, credentials);
    try {
      if (obstacle == null) {
        admission.run(ordinary, submitDir);
      }
    } catch (IOException | YarnException e) {
      obstacle = String.valueOf(e.getMessage()).split("\n")[0];
    }
    if (obstacle != null) {
      LOG.info("MemLoop runs {} the ordinary way, because {}", job, obstacle);
      return false;
    }
    submitted.put(
        TypeConverter.toYarn(job).getAppId(),
        new PooledJob(client, conf, job, ordinary, credentials, admission));
    conf.setLong(Job.COMPLETION_POLL_INTERVAL_KEY, POLL_MILLIS);
    conf.setLong(Job.PROGRESS_MONITOR_POLL_INTERVAL_KEY, POLL_MILLIS);
    return true;
  }

  /** Of a job that {@link #offerToPool} has found one for. */
  public ApplicationId poolOf(JobID job) {
    return submitted(job).pool;
  }

  /** Null unless this client has put the job in a pool. */
  PooledJob submitted(JobID job) {
    return submitted.get(TypeConverter.toYarn(job).getAppId());
  }

  @Override
  public ApplicationReport getApplicationReport(ApplicationId id)
      throws YarnException, IOException {
    PooledJob own = submitted.get(id);
    ApplicationReport pool = own == null ? null : own.locate();
    try {
      return pool == null ? super.getApplicationReport(id) : pool;
    } catch (ApplicationNotFoundException e) {
      String job = TypeConverter.fromYarn(id).toString();
      List<ApplicationReport> having = new ArrayList<>();
      pools.visitAll(
          (master, report) -> {
            if (master.find(job) == Standing.PRESENT) {
              having.add(report);
            }
          });
      return having.stream().findAny().orElseThrow(() -> e);
    }
  }

  /** Hadoop falls back on this for a job that has not started, or is slow to die. */
  @Override
  public void killApplication(ApplicationId id) throws YarnException, IOException {
    ApplicationReport report;
    try {
      report = getApplicationReport(id);
    } catch (ApplicationNotFoundException hasEndedInAPool) {
      return;
    }
    if (report.getApplicationId().equals(id)) {
      super.killApplication(id);
    } else if (Pools.isRunning(report)) {
      try (Connection connection = new Connection(report, conf)) {
        connection.master.kill(TypeConverter.fromYarn(id).toString());
      }
    } else {
      throw new IOException("The job's pool is restarting its master. Try again shortly.");
    }
  }

  @Override
  public Priority updateApplicationPriority(ApplicationId id, Priority priority)
      throws YarnException, IOException {
    ApplicationReport report = getApplicationReport(id);
    if (report.getApplicationId().equals(id)) {
      return super.updateApplicationPriority(id, priority);
    }
    LOG.warn("{} keeps the priority of its pool", TypeConverter.fromYarn(id));
    return report.getPriority();
  }

  @Override
  public JobStatus[] getAllJobs() throws IOException, InterruptedException {
    List<JobStatus> jobs = new ArrayList<>(Arrays.asList(super.getAllJobs()));
    try {
      pools.visitAll(
          (master, pool) -> {
            for (org.apache.hadoop.mapred.JobStatus job : master.jobs()) {
              jobs.add(new ListedJob(job, pool));
            }
          });
    } catch (YarnException e) {
      throw new IOException(e);
    }
    return jobs.toArray(new JobStatus[0]);
  }

  /** A job's own status lacks what YARN would know of it. */
  private static final class ListedJob extends org.apache.hadoop.mapred.JobStatus {
    ListedJob(JobStatus job, ApplicationReport pool) {
      super(
          org.apache.hadoop.mapred.JobID.downgrade(job.getJobID()),
          job.getSetupProgress(),
          job.getMapProgress(),
          job.getReduceProgress(),
          job.getCleanupProgress(),
          job.getState().getValue(),
          org.apache.hadoop.mapred.JobPriority.valueOf(job.getPriority().name()),
          job.getUsername(),
          job.getJobName(),
          pool.getQueue(),
          job.getJobFile(),
          pool.getTrackingUrl());
      setStartTime(job.getStartTime());
      setFinishTime(job.getFinishTime());
      setSchedulingInfo(pool.getTrackingUrl());
    }
  }
}

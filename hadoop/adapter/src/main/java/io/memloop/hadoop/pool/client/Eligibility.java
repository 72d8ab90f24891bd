package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.JobRecord;
import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.PoolProtocol.Standing;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gets one staged job into a pool, which it starts if need be. */
final class Eligibility {
  private static final Logger LOG = LoggerFactory.getLogger(Eligibility.class);
  private static final int MOST_POOLS_TRIED = 8;
  private static final long POLL_MILLIS = 50;

  /** After a pool has failed to start, this process's jobs do not wait for another for a while. */
  private static final long PAUSE_MILLIS = 5 * 60_000;

  // By key. Each job has a client of its own, so what the last one found is kept for the process.
  private static final Map<String, Connection> LAST_USED = new ConcurrentHashMap<>();
  private static final Map<String, Long> FAILED_AT = new ConcurrentHashMap<>();

  /** The pool that has the job, or had it when it stopped answering, and the job's record there. */
  ApplicationReport pool;

  /** Others share it, and may close it. */
  Connection line;

  JobRecord record;

  /** Whether that pool's master has confirmed it. */
  boolean confirmed;

  private final YarnClient yarn;
  private final Configuration conf;
  private final JobID job;
  private final Credentials credentials;
  private final Set<ApplicationId> tried = new HashSet<>();

  Eligibility(YarnClient yarn, Configuration conf, JobID job, Credentials credentials) {
    this.yarn = yarn;
    this.conf = conf;
    this.job = job;
    this.credentials = new Credentials(credentials);
    // The pool has its own.
    this.credentials.removeSecretKey(new Text("MapReduceShuffleToken"));
  }

  /** Throws the reason if no pool has begun the job, and none ever will. */
  void run(Ordinary ordinary, Path submitDir)
      throws IOException, YarnException, InterruptedException {
    String key = PoolKey.of(conf, credentials);
    Connection last = LAST_USED.get(key);
    if (last != null && offer(last)) {
      return;
    }
    while (tried.size() < MOST_POOLS_TRIED) {
      Connection connection = new Connection(findOrStart(key, ordinary, submitDir), conf);
      Connection replaced = LAST_USED.put(key, connection);
      if (replaced != null) {
        replaced.close();
      }
      if (offer(connection)) {
        LOG.info("MemLoop runs jobs in the pool {}", pool.getApplicationId());
        return;
      }
    }
    throw new IOException("no pool takes it");
  }

  private ApplicationReport findOrStart(String key, Ordinary ordinary, Path submitDir)
      throws IOException, YarnException, InterruptedException {
    ApplicationId id;
    ApplicationId started = null;
    synchronized (Eligibility.class) {
      id = oldestUntried(key);
      if (id == null) {
        if (FAILED_AT.containsKey(key) && Time.monotonicNow() - FAILED_AT.get(key) < PAUSE_MILLIS) {
          throw new IOException("a pool could not start a short while ago");
        }
        started = new PoolStarter(yarn, conf).start(key, ordinary, submitDir, credentials);
        // Another process may have started one at the same time.
        id = oldestUntried(key);
        if (id != null && id.compareTo(started) < 0) {
          abandon(started);
        } else {
          id = started;
        }
      }
    }
    long timeout = Settings.poolTimeoutMillis(conf);
    long deadline = Time.monotonicNow() + timeout;
    ApplicationReport report = yarn.getApplicationReport(id);
    while (!Pools.isRunning(report) && Pools.isLive(report) && Time.monotonicNow() < deadline) {
      Thread.sleep(POLL_MILLIS);
      report = yarn.getApplicationReport(id);
    }
    if (Pools.isRunning(report)) {
      return report;
    }
    if (id.equals(started)) {
      FAILED_AT.put(key, Time.monotonicNow());
      abandon(started);
    }
    String why = report.getDiagnostics().replaceAll("\\s+", " ").trim();
    throw new IOException(
        "the pool "
            + id
            + (Pools.isLive(report) ? " did not start in " + timeout + " ms" : " could not start")
            + (why.isEmpty() ? "" : ": " + why.substring(0, Math.min(why.length(), 400))));
  }

  private ApplicationId oldestUntried(String key) throws IOException, YarnException {
    return new Pools(yarn, conf)
        .list(key).stream()
            .map(ApplicationReport::getApplicationId)
            .filter(id -> !tried.contains(id))
            .findFirst()
            .orElse(null);
  }

  private void abandon(ApplicationId started) throws IOException, YarnException {
    yarn.killApplication(started, "MemLoop no longer needs this pool.");
    Path directory = PoolLayout.stagingOf(started, conf);
    PoolLayout.tidy(directory.getFileSystem(conf), directory);
  }

  /** False if this pool has not begun the job, but another might. */
  private boolean offer(Connection connection) throws IOException, InterruptedException {
    line = connection;
    pool = connection.report;
    tried.add(pool.getApplicationId());
    Path directory = PoolLayout.stagingOf(pool.getApplicationId(), conf);
    record = new JobRecord(directory.getFileSystem(conf), directory, job.toString());
    if (!record.write(credentials)) {
      return false;
    }
    RemoteException refusal = null;
    try {
      Standing standing;
      do {
        standing = connection.master.submit(job.toString());
      } while (standing == Standing.STARTING);
      confirmed = standing != Standing.ABSENT;
    } catch (RemoteException e) {
      refusal = e;
    } catch (IOException e) {
      LOG.debug("The pool {} does not answer", pool.getApplicationId(), e);
    }
    if (confirmed || !withdraw()) {
      return true;
    }
    if (refusal != null) {
      throw new IOException(refusal.getMessage().split("\n")[0]);
    }
    return false;
  }

  /** A master may be renaming the record, so not knowing is taken for its having the job. */
  private boolean withdraw() {
    try {
      return record.delete();
    } catch (IOException e) {
      LOG.warn("Cannot withdraw {} from its pool: {}", job, e.toString());
      return false;
    }
  }
}

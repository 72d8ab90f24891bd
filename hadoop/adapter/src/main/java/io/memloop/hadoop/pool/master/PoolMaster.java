package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.cache.TaskScope;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.JobRecord;
import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.Private;
import io.memloop.hadoop.pool.policy.Contention;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryUsage;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.util.MRWebAppUtil;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.security.token.delegation.AbstractDelegationTokenIdentifier;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The application master of a pool. If it dies, YARN starts a second one, which takes no new jobs,
 * and runs the unfinished ones as Hadoop's second attempts.
 */
public final class PoolMaster {
  private static final Logger LOG = LoggerFactory.getLogger(PoolMaster.class);
  private static final long TICK_MILLIS = 100;
  private static final long QUIET_HEARTBEAT_MILLIS = 1000;

  private final Pool pool;
  private final Jobs jobs;
  private final Contention contention = new Contention(Time.monotonicNow());
  private final long idleMillis;

  /** After this the pool's tokens have less than three quarters of their life left. */
  private long tokensAgedMillis = Long.MAX_VALUE;

  private PoolMaster(Pool pool) throws IOException {
    this.pool = pool;
    jobs = new Jobs(pool);
    idleMillis = Settings.poolIdleMillis(pool.conf);
    for (Token<?> token : pool.tokens.getAllTokens()) {
      TokenIdentifier identifier = token.decodeIdentifier();
      if (identifier instanceof AbstractDelegationTokenIdentifier) {
        AbstractDelegationTokenIdentifier life = (AbstractDelegationTokenIdentifier) identifier;
        long quarter = (life.getMaxDate() - life.getIssueDate()) / 4;
        tokensAgedMillis = Math.min(tokensAgedMillis, life.getIssueDate() + quarter);
      }
    }
  }

  public static void main(String[] arguments) {
    int status = 1;
    try {
      Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
      Private.checkAll();
      TaskScope.begin("");
      JobConf site = new JobConf(new YarnConfiguration());
      site.size(); // reads the files once, for all jobs
      JobConf conf = new JobConf(site);
      conf.addResource(new Path(MRJobConfig.JOB_CONF_FILE));
      UserGroupInformation.setConfiguration(conf);
      SecurityUtil.setConfiguration(conf);
      actAsOwner();
      MRWebAppUtil.initialize(conf);
      status = new PoolMaster(new Pool(site, conf)).run() ? 0 : 1;
    } catch (Throwable e) {
      LOG.error("The pool's master has failed", e);
      System.err.println(e);
    }
    org.apache.log4j.LogManager.shutdown();
    // No hook may close the file systems under the jobs, which would then abort.
    Runtime.getRuntime().halt(status);
  }

  /** Unless YARN has a container executor that changes it, the Unix user is the NodeManager's. */
  private static void actAsOwner() throws IOException {
    UserGroupInformation owner = UserGroupInformation.createRemoteUser(System.getenv("USER"));
    owner.addCredentials(UserGroupInformation.getCurrentUser().getCredentials());
    UserGroupInformation.setLoginUser(owner);
  }

  /** Returns false if a second master has to finish a job. */
  private boolean run() throws IOException, YarnException, InterruptedException {
    if (pool.attempt > 1) {
      jobs.inherit();
    }
    PoolServer server = new PoolServer(pool, jobs);
    pool.yarn.register(server.address);
    server.start();
    Thread watch = new Thread(new QueueWatch(pool.conf, pool.yarn, contention), "queue-watch");
    watch.setDaemon(true);
    watch.start();
    jobs.resumeInherited();
    serve(new Janitor(pool.containers, pool.nodes));
    boolean unfinished =
        JobRecord.allIn(pool.staging, pool.directory).stream().anyMatch(r -> r.attempts() > 0);
    if (unfinished && pool.attempt == 1) {
      LOG.error("No client has taken over a job that the pool gave up");
      return false;
    }
    pool.yarn.unregister("The pool has ended, because " + jobs.whyClosed());
    PoolLayout.tidy(pool.staging, pool.directory);
    return true;
  }

  private void serve(Janitor janitor) throws IOException, YarnException, InterruptedException {
    long lastHeartbeat = Time.monotonicNow() - QUIET_HEARTBEAT_MILLIS;
    while (!jobs.areOver()) {
      long now = Time.monotonicNow();
      janitor.makeRound();
      boolean news = pool.yarn.prepare(contention.isContended(now));
      long interval = pool.containers.awaitsYarn() ? TICK_MILLIS : QUIET_HEARTBEAT_MILLIS;
      if (news || now - lastHeartbeat >= interval) {
        lastHeartbeat = now;
        pool.yarn.heartbeat();
        closeIfDue(now);
      }
      pool.containers.changed.await(TICK_MILLIS);
    }
  }

  private void closeIfDue(long now) {
    long idle = jobs.idleMillis(now);
    if (idle > idleMillis) {
      jobs.close("it was idle");
    } else if (contention.isTurnOver(now) || contention.isContended(now) && idle > 3000) {
      jobs.close("other applications were waiting");
    } else if (System.currentTimeMillis() > tokensAgedMillis) {
      jobs.close("its tokens were getting old");
    } else if (isShortOfMemory()) {
      jobs.close("its master was short of memory");
    }
  }

  private static boolean isShortOfMemory() {
    for (MemoryPoolMXBean memory : ManagementFactory.getMemoryPoolMXBeans()) {
      MemoryUsage live = memory.isUsageThresholdSupported() ? memory.getCollectionUsage() : null;
      if (live != null && live.getMax() > 0 && live.getUsed() > live.getMax() * 0.6) {
        return true;
      }
    }
    return false;
  }
}

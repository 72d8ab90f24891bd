package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.PoolProtocol;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.thirdparty.com.google.common.util.concurrent.Uninterruptibles;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The calling user's live pools, as the ResourceManager lists them. */
public final class Pools {
  private static final Logger LOG = LoggerFactory.getLogger(Pools.class);
  private static final long POLL_MILLIS = 100;
  private static final EnumSet<YarnApplicationState> LIVE =
      EnumSet.range(YarnApplicationState.NEW, YarnApplicationState.RUNNING);

  /** One call to one pool's master. */
  public interface Visit {
    void to(PoolProtocol master, ApplicationReport pool) throws IOException;
  }

  private final YarnClient yarn;
  private final Configuration conf;

  public Pools(YarnClient yarn, Configuration conf) {
    this.yarn = yarn;
    this.conf = conf;
  }

  public static boolean isLive(ApplicationReport pool) {
    return LIVE.contains(pool.getYarnApplicationState());
  }

  public static boolean isRunning(ApplicationReport pool) {
    return pool.getYarnApplicationState() == YarnApplicationState.RUNNING;
  }

  /** The oldest first. With a {@code key}, only those that have it. */
  public List<ApplicationReport> list(String key) throws IOException, YarnException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    Set<String> tags = key == null ? null : Collections.singleton(key);
    List<ApplicationReport> pools =
        new ArrayList<>(
            yarn.getApplications(Collections.singleton(PoolLayout.APPLICATION_TYPE), LIVE, tags));
    pools.removeIf(pool -> !pool.getUser().equals(user));
    pools.sort(Comparator.comparing(ApplicationReport::getApplicationId));
    return pools;
  }

  /** Kills the loop's jobs, and waits for their end, up to the pools' timeout. */
  public void killLoop(String tag) throws IOException, YarnException {
    long deadline = Time.monotonicNow() + Settings.poolTimeoutMillis(conf);
    while (true) {
      AtomicBoolean left = new AtomicBoolean(list(null).stream().anyMatch(Pools::isRestarting));
      visitAll((master, pool) -> left.compareAndSet(false, master.kill(tag)));
      if (!left.get()) {
        return;
      }
      if (Time.monotonicNow() > deadline) {
        throw new IOException("a pool may still be running a job of the loop; see memloop pool ls");
      }
      Uninterruptibles.sleepUninterruptibly(POLL_MILLIS, TimeUnit.MILLISECONDS);
    }
  }

  private static boolean isRestarting(ApplicationReport pool) {
    ApplicationAttemptId attempt = pool.getCurrentApplicationAttemptId();
    return !isRunning(pool) && attempt != null && attempt.getAttemptId() > 1;
  }

  /** Makes a call to each running pool, and passes over those that do not answer. */
  public void visitAll(Visit visit) throws IOException, YarnException {
    for (ApplicationReport pool : list(null)) {
      if (isRunning(pool)) {
        try (Connection connection = new Connection(pool, conf)) {
          visit.to(connection.master, pool);
        } catch (IOException e) {
          LOG.warn("The pool {} does not answer: {}", pool.getApplicationId(), e.toString());
        }
      }
    }
  }
}

package io.memloop.hadoop.conf;

import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;

/** The keys that users set, with their defaults. {@code docs/hadoop.md} describes them. */
public final class Settings {
  public static final String FRAMEWORK = "memloop";
  public static final String COORDINATOR = "memloop.coordinator";
  public static final String SECRET_FILE = "memloop.secret.file";
  public static final String TLS_CA = "memloop.tls.ca";
  public static final String MOUNTPOINT = "memloop.mountpoint";
  public static final String MOUNT_UID = "memloop.mount.uid";
  public static final String JOB_FILE_SYSTEM = "memloop.job.filesystem";
  public static final String PATHS = "memloop.paths";
  public static final String READ = "memloop.read.enabled";
  public static final String WRITE = "memloop.write.enabled";
  public static final String PLACEMENT = "memloop.placement.enabled";
  public static final String REUSE = "memloop.reuse.enabled";
  public static final String REUSE_IGNORE = "memloop.reuse.ignore";
  public static final String COMPARE = "memloop.compare.enabled";
  public static final String RECOGNISE = "memloop.recognise.enabled";
  public static final String SORT = "memloop.sort.enabled";
  public static final String PROGRESS = "memloop.progress.enabled";
  public static final String POOL = "memloop.pool.enabled";

  private Settings() {}

  /** Every switch but the pool's is on unless it is set to false. */
  public static boolean isOn(Configuration conf, String key) {
    return conf.getBoolean(key, true);
  }

  public static long mountTimeoutMillis(Configuration conf) {
    return millis(conf, "memloop.mount.timeout", "20s");
  }

  public static long coordinatorTimeoutMillis(Configuration conf) {
    return millis(conf, "memloop.coordinator.timeout", "3s");
  }

  public static long placementWaitMillis(Configuration conf) {
    return millis(conf, "memloop.placement.wait", "5s");
  }

  public static long leaseMillis(Configuration conf) {
    return millis(conf, "memloop.loop.lease", "30s");
  }

  public static long workerIdleMillis(Configuration conf) {
    return millis(conf, "memloop.pool.worker.idle", "10s");
  }

  public static long poolIdleMillis(Configuration conf) {
    return millis(conf, "memloop.pool.idle", "2m");
  }

  public static long poolTimeoutMillis(Configuration conf) {
    return Math.max(1000, millis(conf, "memloop.pool.timeout", "30s"));
  }

  public static long millis(Configuration conf, String key, String fallback) {
    try {
      return Math.max(0, conf.getTimeDuration(key, fallback, TimeUnit.MILLISECONDS));
    } catch (NumberFormatException e) {
      throw new IllegalArgumentException(
          String.format("%s is '%.200s'; write a time such as 500ms or 5s", key, conf.get(key)));
    }
  }
}

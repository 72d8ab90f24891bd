package io.memloop.hadoop.submit;

import io.memloop.hadoop.MemLoopFileSystem;
import io.memloop.hadoop.conf.Settings;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The setting that names the class which talks to HDFS, and so is to name MemLoop's. */
public final class FileSystemChoice {
  static final String HDFS = "fs.hdfs.impl";
  static final String BELOW_MOUNT_TABLE = "fs.viewfs.overload.scheme.target.hdfs.impl";

  private static final Logger LOG = LoggerFactory.getLogger(FileSystemChoice.class);

  /** These lay a mount table over {@code hdfs://}. Replacing one would change what paths mean. */
  private static final List<String> MOUNT_TABLES =
      Arrays.asList(
          "org.apache.hadoop.hdfs.ViewDistributedFileSystem",
          "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme");

  private FileSystemChoice() {}

  static String key(Configuration conf) {
    return MOUNT_TABLES.contains(conf.getTrimmed(HDFS)) ? BELOW_MOUNT_TABLE : HDFS;
  }

  public static boolean isMemLoop(Configuration conf) {
    return MemLoopFileSystem.class.getName().equals(conf.getTrimmed(key(conf)));
  }

  /**
   * Gives one job MemLoop's file system, if the site asks for that. A site file that named the
   * class would break every other program that reads the file and lacks the jar.
   */
  static void applyToJob(Configuration job) {
    if (!job.getBoolean(Settings.JOB_FILE_SYSTEM, false) || isMemLoop(job)) {
      return;
    }
    String key = key(job);
    String stock = DistributedFileSystem.class.getName();
    if (job.getFinalParameters().contains(key)) {
      LOG.warn("This job will not use MemLoop's cache, because {} is final", key);
    } else if (!stock.equals(job.getTrimmed(key, stock))) {
      LOG.warn("This job will not use MemLoop's cache, because {} is {}", key, job.get(key));
    } else {
      job.set(key, MemLoopFileSystem.class.getName());
    }
  }
}

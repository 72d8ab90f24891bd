package io.memloop.hadoop.pool;

import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.net.URI;
import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.v2.util.MRApps;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;

/** The names by which a pool's clients, master and workers find each other's files. */
public final class PoolLayout {
  public static final String APPLICATION_TYPE = "MEMLOOP-POOL";

  /** Where a container has the adapter, if the client has shipped it. */
  public static final String ADAPTER_LINK = "__memloop__";

  public static final String ADAPTER_JAR = "memloop-hadoop.jar";

  private PoolLayout() {}

  /** The staging directory of a job or of a pool. Only its owner can enter the parent. */
  public static Path stagingOf(ApplicationId application, Configuration conf) throws IOException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    return new Path(
        MRApps.getStagingAreaDir(conf, user), TypeConverter.fromYarn(application).toString());
  }

  /** Deletes the directory of a pool that has ended, unless a client has a record in it. */
  public static void tidy(FileSystem fs, Path directory) throws IOException {
    fs.delete(new Path(directory, MRJobConfig.JOB_CONF_FILE), false);
    fs.delete(new Path(directory, ADAPTER_JAR), false);
    if (Hdfs.children(fs, directory).isEmpty()) {
      fs.delete(directory, false);
    }
  }

  /** The files that a JVM needs to start, by their names in its container. */
  public static Set<String> frameworkLinks(Configuration conf) {
    Set<String> links = new HashSet<>();
    links.add(ADAPTER_LINK);
    String archive = conf.getTrimmed(MRJobConfig.MAPREDUCE_APPLICATION_FRAMEWORK_PATH, "");
    if (!archive.isEmpty()) {
      URI uri = URI.create(archive);
      links.add(uri.getFragment() == null ? new Path(uri).getName() : uri.getFragment());
    }
    return links;
  }

  /**
   * What a job leaves in each local directory of the pool's application, as globs: its warm tasks'
   * own directory, its map output, and the spills of tasks that ran in JVMs of their own.
   */
  public static String[] localFilesOf(String job) {
    String attempts = job.replace("job_", "attempt_") + "_*";
    return new String[] {job, "output/" + attempts, attempts};
  }
}

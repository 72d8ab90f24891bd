package org.apache.hadoop.fs.contract.hdfs;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.AbstractFSContract;

/**
 * Takes the place of Hadoop's class of this name, which starts a cluster of its own. Hadoop's
 * contract suites for HDFS then run unchanged on whatever {@code HADOOP_CONF_DIR} configures.
 */
public final class HDFSContract extends AbstractFSContract {
  public HDFSContract(Configuration conf) {
    super(conf);
    addConfResource("contract/hdfs.xml");
  }

  public static void createCluster() {}

  public static void destroyCluster() {}

  @Override
  public FileSystem getTestFileSystem() throws IOException {
    return FileSystem.get(getConf());
  }

  @Override
  public String getScheme() {
    return "hdfs";
  }

  @Override
  public Path getTestPath() {
    return new Path("/test");
  }
}

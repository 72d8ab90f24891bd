package org.apache.hadoop.fs.contract.hdfs;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.AbstractFSContract;
import org.apache.hadoop.fs.contract.ContractOptions;

/**
 * Takes the place of Hadoop's class of this name, which starts a cluster of its own. Hadoop's
 * contract suites for HDFS then run unchanged on whatever {@code HADOOP_CONF_DIR} configures.
 */
public final class HDFSContract extends AbstractFSContract implements ContractOptions {
  /** What HDFS promises. Hadoop's own list is not in its jars. */
  private static final String[] PROMISES = {
    TEST_ROOT_TESTS_ENABLED,
    IS_CASE_SENSITIVE,
    REJECTS_SEEK_PAST_EOF,
    RENAME_RETURNS_FALSE_IF_DEST_EXISTS,
    RENAME_RETURNS_FALSE_IF_SOURCE_MISSING,
    SUPPORTS_APPEND,
    SUPPORTS_ATOMIC_DIRECTORY_DELETE,
    SUPPORTS_ATOMIC_RENAME,
    SUPPORTS_BLOCK_LOCALITY,
    SUPPORTS_CONCAT,
    SUPPORTS_CONTENT_CHECK,
    SUPPORTS_FILE_REFERENCE,
    SUPPORTS_GETFILESTATUS,
    SUPPORTS_HFLUSH,
    SUPPORTS_HSYNC,
    SUPPORTS_POSITIONED_READABLE,
    SUPPORTS_SEEK,
    SUPPORTS_SETTIMES,
    SUPPORTS_STRICT_EXCEPTIONS,
    SUPPORTS_UNBUFFER,
    SUPPORTS_UNIX_PERMISSIONS,
    "vector-io-overlapping-ranges",
  };

  public HDFSContract(Configuration conf) {
    super(conf);
    for (String promise : PROMISES) {
      conf.setBoolean(FS_CONTRACT_KEY + promise, true);
    }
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

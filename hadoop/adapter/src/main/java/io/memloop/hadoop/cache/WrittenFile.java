package io.memloop.hadoop.cache;

import io.memloop.hadoop.common.ContentKeys;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.hdfs.protocol.HdfsLocatedFileStatus;

/** Finds the version of a file that this process has just closed. */
final class WrittenFile {
  private WrittenFile() {}

  /**
   * Null if the file has gone, or another has taken its name. It is asked for by path, because an
   * id is unique only within a namespace and a Router chooses the namespace by the path. The id and
   * the blocks come in one answer, so they are of one file.
   */
  static String keyOf(FileSystem hdfs, Path path, long id) throws IOException {
    HdfsFileStatus file =
        ((DistributedFileSystem) hdfs)
            .getClient()
            .getLocatedFileInfo(path.toUri().getPath(), false);
    return file != null && file.getFileId() == id
        ? ContentKeys.of(((HdfsLocatedFileStatus) file).getLocatedBlocks())
        : null;
  }
}

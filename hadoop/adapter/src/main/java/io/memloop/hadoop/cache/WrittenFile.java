package io.memloop.hadoop.cache;

import io.memloop.hadoop.hdfs.ContentKeys;
import java.io.IOException;
import java.lang.reflect.Method;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;

/** Names the version of a file that this process has just closed. */
final class WrittenFile {
  private WrittenFile() {}

  /**
   * The key comes from the block that the stream itself wrote last, which Hadoop does not make
   * public. The NameNode would name whatever is there by now, and another client may have replaced
   * the file, or have truncated it and appended as many bytes.
   */
  static String keyOf(FSDataOutputStream closed) throws IOException {
    try {
      Method lastBlock = DFSOutputStream.class.getDeclaredMethod("getBlock");
      lastBlock.setAccessible(true);
      ExtendedBlock last = (ExtendedBlock) lastBlock.invoke(closed.getWrappedStream());
      return last == null ? null : ContentKeys.of(last, closed.getPos());
    } catch (ReflectiveOperationException e) {
      throw new IOException("this Hadoop does not tell which block it has written", e);
    }
  }
}

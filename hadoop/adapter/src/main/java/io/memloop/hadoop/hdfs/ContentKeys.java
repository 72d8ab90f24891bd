package io.memloop.hadoop.hdfs;

import io.memloop.hadoop.codec.Digest;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;

/** Names for versions of HDFS files. They match the daemon's {@code ContentKey::of_hdfs}. */
public final class ContentKeys {
  private ContentKeys() {}

  public static String of(ExtendedBlock last, long length) {
    return Digest.of(
        "hdfs:"
            + last.getBlockPoolId()
            + ":"
            + last.getBlockId()
            + ":"
            + last.getGenerationStamp()
            + ":"
            + length);
  }

  /** Null for a file that is still being written or is encrypted. */
  public static String of(LocatedBlocks blocks) {
    if (blocks == null || blocks.isUnderConstruction() || blocks.getFileEncryptionInfo() != null) {
      return null;
    }
    return blocks.getLastLocatedBlock() == null
        ? Digest.of("empty")
        : of(blocks.getLastLocatedBlock().getBlock(), blocks.getFileLength());
  }

  /** Null also for a file outside HDFS. */
  public static String of(FileSystem fs, Path file) throws IOException {
    return of(firstBlockOf(fs, file));
  }

  /** Why a file has no key, as the end of a sentence about it. */
  public static String whyNone(FileSystem fs, Path file) throws IOException {
    LocatedBlocks blocks = firstBlockOf(fs, file);
    if (blocks == null) {
      return "is outside HDFS";
    }
    return blocks.getFileEncryptionInfo() != null ? "is encrypted" : "is still being written";
  }

  /** Null for a file outside HDFS. */
  static LocatedBlocks firstBlockOf(FileSystem fs, Path file) throws IOException {
    Hdfs.Target target = Hdfs.targetOf(fs, file);
    return target.client() == null ? null : target.client().getLocatedBlocks(target.name(), 0, 1);
  }
}

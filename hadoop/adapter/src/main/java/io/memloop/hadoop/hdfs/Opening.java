package io.memloop.hadoop.hdfs;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;
import org.apache.hadoop.hdfs.web.JsonUtilClient;

/**
 * The two halves of HDFS's open, which Hadoop does not make public: the NameNode's list of blocks,
 * and a stream that is made from such a list.
 */
public final class Opening {
  private Opening() {}

  /** What the NameNode told the stream. {@code getAllBlocks} would ask it for the rest. */
  public static LocatedBlocks blocksOf(DFSInputStream stream) throws IOException {
    try {
      Field blocks = DFSInputStream.class.getDeclaredField("locatedBlocks");
      blocks.setAccessible(true);
      return (LocatedBlocks) blocks.get(stream);
    } catch (ReflectiveOperationException e) {
      throw new IOException("this Hadoop does not tell which blocks it has opened", e);
    }
  }

  /** The block from which the stream would read the byte at {@code position}. */
  public static ExtendedBlock blockAt(DFSInputStream stream, long position) throws IOException {
    try {
      Method find = DFSInputStream.class.getDeclaredMethod("getBlockAt", long.class);
      find.setAccessible(true);
      return ((LocatedBlock) find.invoke(stream, position)).getBlock();
    } catch (ReflectiveOperationException e) {
      throw new IOException("the stream does not tell which block it reads", e);
    }
  }

  /** Reads WebHDFS's answer to {@code GET_BLOCK_LOCATIONS}. */
  public static LocatedBlocks parse(String answer) throws IOException {
    Map<?, ?> fields = Json.parse(answer.getBytes(StandardCharsets.UTF_8)).fields();
    try {
      Method parse = JsonUtilClient.class.getDeclaredMethod("toLocatedBlocks", Map.class);
      parse.setAccessible(true);
      return (LocatedBlocks) parse.invoke(null, fields);
    } catch (ReflectiveOperationException e) {
      throw new IOException("this Hadoop cannot read WebHDFS's list of blocks", e);
    }
  }

  /** The file must be neither encrypted nor erasure-coded, unless {@code blocks} says so. */
  public static DFSInputStream streamOf(
      DFSClient client, String path, LocatedBlocks blocks, boolean verifiesChecksums)
      throws IOException {
    try {
      Method open =
          DFSClient.class.getDeclaredMethod(
              "openInternal", LocatedBlocks.class, String.class, boolean.class);
      open.setAccessible(true);
      return (DFSInputStream) open.invoke(client, blocks, path, verifiesChecksums);
    } catch (ReflectiveOperationException e) {
      throw new IOException("this Hadoop cannot open a list of blocks", e);
    }
  }
}

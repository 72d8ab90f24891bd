package io.memloop.hadoop.cache;

import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Opening;
import java.io.IOException;
import java.util.HashSet;
import java.util.Set;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;

/**
 * Tells whether bytes that HDFS's stream has read are of the file that was opened. The stream asks
 * for later blocks by the path, and takes those of whichever file has the name by then.
 */
final class Provenance {
  private final DFSClient client;
  private final String path;
  private final DFSInputStream stream;
  private final String key;
  private final boolean isStriped;

  /** The blocks that the NameNode has listed together with the key. */
  private final Set<Long> known = new HashSet<>();

  /** The stream must not have been read yet. */
  Provenance(DFSClient client, String path, DFSInputStream stream) throws IOException {
    this.client = client;
    this.path = path;
    this.stream = stream;
    LocatedBlocks opened = Opening.blocksOf(stream);
    key = ContentKeys.of(opened);
    isStriped = opened.getErasureCodingPolicy() != null;
    learn(opened);
  }

  boolean isStriped() {
    return isStriped;
  }

  private void learn(LocatedBlocks blocks) {
    if (key.equals(ContentKeys.of(blocks))) {
      blocks.getLocatedBlocks().forEach(block -> known.add(block.getBlock().getBlockId()));
    }
  }

  /** Of a read in order that has just begun at {@code position}. It stays within one block. */
  boolean vouchesForLastRead(long position) {
    try {
      return isKnown(stream.getCurrentBlock(), position);
    } catch (IOException thePathLeadsNowhere) {
      return false;
    }
  }

  /** Of a positioned read that has just ended. */
  boolean vouchesFor(long position, int count) throws IOException {
    long last = position + count - 1;
    return isKnown(Opening.blockAt(stream, position), position)
        && isKnown(Opening.blockAt(stream, last), last);
  }

  private boolean isKnown(ExtendedBlock block, long position) throws IOException {
    if (block != null && !known.contains(block.getBlockId())) {
      learn(client.getLocatedBlocks(path, position));
    }
    return block != null && known.contains(block.getBlockId());
  }
}

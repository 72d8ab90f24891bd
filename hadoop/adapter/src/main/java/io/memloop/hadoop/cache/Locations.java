package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.coordinator.Work;
import io.memloop.hadoop.hdfs.ContentKeys;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.HdfsBlockLocation;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.hdfs.DFSUtilClient;
import org.apache.hadoop.hdfs.protocol.HdfsLocatedFileStatus;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;

/**
 * Answers block-location calls with the nodes that cache each block, which places the tasks of any
 * engine built on Hadoop's input formats. The hosts are replaced, not added to, because schedulers
 * take them as a set of equals.
 */
public final class Locations {
  private static final int FILES_PER_CALL = 1000;

  private final List<BlockLocation> blocks = new ArrayList<>();
  private final List<Work> work = new ArrayList<>();

  /** As HDFS's client gives them. */
  public static BlockLocation[] of(LocatedBlocks file) throws IOException {
    BlockLocation[] plain = DFSUtilClient.locatedBlocks2Locations(file);
    BlockLocation[] locations = new HdfsBlockLocation[plain.length];
    for (int i = 0; i < plain.length; i++) {
      locations[i] = new HdfsBlockLocation(plain[i], file.get(i));
    }
    return locations;
  }

  public Locations add(LocatedBlocks file, long blockSize, BlockLocation[] locations) {
    String key = ContentKeys.of(file);
    for (int i = 0; key != null && i < locations.length; i++) {
      blocks.add(locations[i]);
      work.add(new Work().add(key, blockSize, locations[i].getOffset(), locations[i].getLength()));
    }
    return this;
  }

  /** Changes the locations that were added, in place. */
  public void redirect(Coordinator coordinator) throws IOException {
    List<Placement> placements = coordinator.place(work, Collections.emptyList(), "");
    Replicas replicas = new Replicas();
    for (BlockLocation block : blocks) {
      replicas.learn(block);
    }
    for (int i = 0; i < placements.size(); i++) {
      replicas.moveTo(placements.get(i).cachedOn, blocks.get(i));
    }
  }

  /** The same listing, with its locations redirected a batch at a time. */
  public static RemoteIterator<LocatedFileStatus> redirecting(
      RemoteIterator<LocatedFileStatus> listing, Coordinator coordinator) {
    Deque<LocatedFileStatus> batch = new ArrayDeque<>();
    return new RemoteIterator<LocatedFileStatus>() {
      @Override
      public boolean hasNext() throws IOException {
        if (batch.isEmpty()) {
          Locations locations = new Locations();
          while (batch.size() < FILES_PER_CALL && listing.hasNext()) {
            LocatedFileStatus file = listing.next();
            batch.add(file);
            if (file instanceof HdfsLocatedFileStatus) {
              LocatedBlocks blocks = ((HdfsLocatedFileStatus) file).getLocatedBlocks();
              locations.add(blocks, file.getBlockSize(), file.getBlockLocations());
            }
          }
          locations.redirect(coordinator);
        }
        return !batch.isEmpty();
      }

      @Override
      public LocatedFileStatus next() throws IOException {
        hasNext();
        return batch.remove();
      }
    };
  }
}

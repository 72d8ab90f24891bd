package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.contract.Messages.OpenFile;
import io.memloop.hadoop.contract.Messages.OpenedFile;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Opening;
import java.io.IOException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.client.HdfsClientConfigKeys.Failover;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;

/**
 * Has the node open a file. The node must ask the NameNode anyway, as this user, so for a file that
 * it has cached its answer stands for Hadoop's own open, and a hit costs the NameNode one call.
 */
final class Opener {
  private final DistributedFileSystem fs;
  private final Mount mount;

  /** An Observer may lag behind the node's answer, and give the stream an older file's blocks. */
  private final boolean readsFromObservers;

  /**
   * Those that this file system's own opens have met. Two clusters may give their NameNodes the
   * same name, but not their block pools.
   */
  private final Set<String> blockPools = ConcurrentHashMap.newKeySet();

  Opener(DistributedFileSystem fs, Configuration conf, Mount mount) {
    this.fs = fs;
    this.mount = mount;
    String provider = Failover.PROXY_PROVIDER_KEY_PREFIX + "." + fs.getUri().getHost();
    readsFromObservers = conf.get(provider, "").contains("Observer");
  }

  /** Null if the node has declined, as one of an earlier release does. */
  OpenedFile ask(FileRef file) {
    OpenFile request = new OpenFile();
    request.file = file;
    request.listedBytes = fs.getClient().getConf().getPrefetchSize();
    try {
      return mount.isUsable()
          ? mount.call(call -> call.openFile = request, null).answer.opened
          : null;
    } catch (IOException e) {
      mount.fault(e);
      return null;
    }
  }

  /** The stream that Hadoop's own open would give, or null if the answer cannot stand for that. */
  HdfsDataInputStream streamFrom(OpenedFile answer, String path, boolean verifiesChecksums) {
    DFSClient client = fs.getClient();
    if (answer == null
        || answer.blocks.isEmpty()
        || !client.isClientRunning()
        || readsFromObservers
        || !fs.getUri()
            .getAuthority()
            .equalsIgnoreCase(new Path(answer.store).toUri().getAuthority())) {
      return null;
    }
    try {
      LocatedBlocks blocks = Opening.parse(answer.blocks);
      if (!blockPools.contains(blocks.getLastLocatedBlock().getBlock().getBlockPoolId())) {
        return null;
      }
      return new HdfsDataInputStream(Opening.streamOf(client, path, blocks, verifiesChecksums));
    } catch (IOException e) {
      mount.fault(e);
      return null;
    }
  }

  /** Of a stream that has just been opened. Null if its file cannot be cached. */
  String keyOf(DFSInputStream stream) {
    try {
      LocatedBlocks blocks = Opening.blocksOf(stream);
      LocatedBlock last = blocks.getLastLocatedBlock();
      if (last != null) {
        blockPools.add(last.getBlock().getBlockPoolId());
      }
      return ContentKeys.of(blocks);
    } catch (IOException e) {
      mount.fault(e);
      return null;
    }
  }
}

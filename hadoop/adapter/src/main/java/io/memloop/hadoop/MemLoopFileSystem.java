package io.memloop.hadoop;

import io.memloop.hadoop.cache.Locations;
import io.memloop.hadoop.cache.Streams;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.progress.ProgressFile;
import io.memloop.hadoop.reuse.SettingsWatch;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.Options.ChecksumOpt;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.PathHandle;
import org.apache.hadoop.fs.RemoteIterator;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DFSOpsCountStatistics.OpType;
import org.apache.hadoop.hdfs.DFSUtilClient;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.protocol.HdfsPathHandle;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;
import org.apache.hadoop.util.Progressable;

/**
 * HDFS with this node's cache in front of it; the value of {@code fs.hdfs.impl}. The namespace,
 * authorisation and every write remain HDFS's, under the caller's own credentials.
 */
public final class MemLoopFileSystem extends DistributedFileSystem {
  private Streams streams;

  /** Null when placement is off. */
  private Coordinator coordinator;

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    super.initialize(uri, conf);
    streams = new Streams(this, conf, statistics);
    ProgressFile.start(conf);
    boolean places =
        Settings.isOn(conf, Settings.PLACEMENT) && conf.get(Settings.COORDINATOR) != null;
    coordinator = places ? new Coordinator(conf) : null;
    SettingsWatch.start(conf);
  }

  @Override
  public void setVerifyChecksum(boolean verifies) {
    super.setVerifyChecksum(verifies);
    streams.setVerifiesChecksums(verifies);
  }

  @Override
  public FSDataInputStream open(Path file, int bufferSize) throws IOException {
    return streams.open(file, () -> super.open(file, bufferSize));
  }

  @Override
  public FSDataInputStream open(PathHandle handle, int bufferSize) throws IOException {
    FSDataInputStream plain = super.open(handle, bufferSize);
    return streams.forReading(new Path(new HdfsPathHandle(handle.bytes()).getPath()), plain);
  }

  @Override
  public FSDataOutputStream create(
      Path file,
      FsPermission permission,
      EnumSet<CreateFlag> flags,
      int bufferSize,
      short replication,
      long blockSize,
      Progressable progress,
      ChecksumOpt checksum)
      throws IOException {
    return streams.forWriting(
        file,
        blockSize,
        super.create(
            file, permission, flags, bufferSize, replication, blockSize, progress, checksum));
  }

  @Override
  public HdfsDataOutputStream create(
      Path file,
      FsPermission permission,
      boolean overwrite,
      int bufferSize,
      short replication,
      long blockSize,
      Progressable progress,
      InetSocketAddress[] favoredNodes)
      throws IOException {
    HdfsDataOutputStream plain =
        super.create(
            file,
            permission,
            overwrite,
            bufferSize,
            replication,
            blockSize,
            progress,
            favoredNodes);
    return (HdfsDataOutputStream) streams.forWriting(file, blockSize, plain);
  }

  @Override
  public FSDataOutputStream createNonRecursive(
      Path file,
      FsPermission permission,
      EnumSet<CreateFlag> flags,
      int bufferSize,
      short replication,
      long blockSize,
      Progressable progress)
      throws IOException {
    return streams.forWriting(
        file,
        blockSize,
        super.createNonRecursive(
            file, permission, flags, bufferSize, replication, blockSize, progress));
  }

  @Override
  public void close() throws IOException {
    if (streams != null) {
      streams.stopGathering();
    }
    super.close();
  }

  @Override
  public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length)
      throws IOException {
    return file == null ? null : locate(file.getPath(), file.getBlockSize(), start, length);
  }

  @Override
  public BlockLocation[] getFileBlockLocations(Path file, long start, long length)
      throws IOException {
    return locate(file, 0, start, length);
  }

  /** Makes HDFS's own call, since the answer has the key. {@code blockSize} is 0 if unknown. */
  private BlockLocation[] locate(Path file, long blockSize, long start, long length)
      throws IOException {
    String path = makeQualified(file).toUri().getPath();
    if (coordinator == null || !getClient().isClientRunning() || !DFSUtilClient.isValidName(path)) {
      return super.getFileBlockLocations(file, start, length);
    }
    Hdfs.countRead(statistics, OpType.GET_FILE_BLOCK_LOCATIONS);
    LocatedBlocks blocks = getClient().getLocatedBlocks(path, start, length);
    BlockLocation[] locations = Locations.of(blocks);
    if (locations.length > 0) {
      long known = blockSize == 0 && Hdfs.hasOneBlock(blocks) ? blocks.getFileLength() : blockSize;
      long size = known > 0 ? known : getClient().getBlockSize(path);
      new Locations().add(blocks, size, locations).redirect(coordinator);
    }
    return locations;
  }

  @Override
  protected RemoteIterator<LocatedFileStatus> listLocatedStatus(Path directory, PathFilter filter)
      throws IOException {
    RemoteIterator<LocatedFileStatus> listing = super.listLocatedStatus(directory, filter);
    return coordinator == null ? listing : Locations.redirecting(listing, coordinator);
  }
}

package io.memloop.hadoop.cache;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.List;
import org.apache.hadoop.fs.ReadOption;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.ReadStatistics;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.io.ByteBufferPool;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the class that HDFS's callers test for, while the bytes come through the cache. */
final class CachedDataInput extends HdfsDataInputStream {
  private static final Logger LOG = LoggerFactory.getLogger(CachedDataInput.class);

  private final HdfsDataInputStream plain;
  private final CachedInputStream cached;

  CachedDataInput(HdfsDataInputStream plain, CachedFile.Version version) throws IOException {
    super((DFSInputStream) plain.getWrappedStream());
    this.plain = plain;
    cached = new CachedInputStream(plain, version);
    in = cached;
  }

  /** HDFS's own stream, since callers cast it. What they read from it goes past the cache. */
  @Override
  public InputStream getWrappedStream() {
    try {
      cached.share();
    } catch (IOException e) {
      LOG.debug("HDFS's stream is closed, or its file was shortened", e);
    }
    return plain.getWrappedStream();
  }

  private HdfsDataInputStream caughtUp() {
    try {
      cached.catchUp();
    } catch (IOException e) {
      LOG.debug("No DataNode has the block that was last read from the cache", e);
    }
    return plain;
  }

  /** Without a pool or without bytes to read, HDFS has answers of its own. */
  @Override
  public ByteBuffer read(ByteBufferPool pool, int most, EnumSet<ReadOption> options)
      throws IOException {
    if (pool != null && most > 0) {
      return super.read(pool, most, options);
    }
    cached.share();
    return plain.read(pool, most, options);
  }

  @Override
  public void releaseBuffer(ByteBuffer buffer) {
    try {
      super.releaseBuffer(buffer);
    } catch (IllegalArgumentException notFromTheCache) {
      plain.releaseBuffer(buffer);
    }
  }

  @Override
  public DatanodeInfo getCurrentDatanode() {
    return caughtUp().getCurrentDatanode();
  }

  @Override
  public ExtendedBlock getCurrentBlock() {
    return caughtUp().getCurrentBlock();
  }

  @Override
  public List<LocatedBlock> getAllBlocks() throws IOException {
    return plain.getAllBlocks();
  }

  @Override
  public long getVisibleLength() {
    return plain.getVisibleLength();
  }

  @Override
  public ReadStatistics getReadStatistics() {
    return plain.getReadStatistics();
  }

  @Override
  public void clearReadStatistics() {
    plain.clearReadStatistics();
  }
}

package io.memloop.hadoop.cache;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.ReadStatistics;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;

/** Keeps the class that HDFS's callers test for, while the bytes come through the cache. */
final class CachedDataInput extends HdfsDataInputStream {
  private final HdfsDataInputStream plain;

  CachedDataInput(HdfsDataInputStream plain, CachedFile.Version version) throws IOException {
    super((DFSInputStream) plain.getWrappedStream());
    this.plain = plain;
    in = new CachedInputStream(plain, version);
  }

  @Override
  public InputStream getWrappedStream() {
    return in;
  }

  @Override
  public DatanodeInfo getCurrentDatanode() {
    return plain.getCurrentDatanode();
  }

  @Override
  public ExtendedBlock getCurrentBlock() {
    return plain.getCurrentBlock();
  }

  @Override
  public List<LocatedBlock> getAllBlocks() throws IOException {
    return plain.getAllBlocks();
  }

  @Override
  public long getVisibleLength() {
    return ((DFSInputStream) plain.getWrappedStream()).getFileLength();
  }

  @Override
  public ReadStatistics getReadStatistics() {
    return plain.getReadStatistics();
  }
}

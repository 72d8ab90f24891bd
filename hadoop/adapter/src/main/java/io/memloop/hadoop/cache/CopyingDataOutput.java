package io.memloop.hadoop.cache;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Set;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;

/** Writes to HDFS as ever, and gives a {@link Copy} every byte that HDFS has taken. */
final class CopyingDataOutput extends HdfsDataOutputStream {
  private final HdfsDataOutputStream plain;
  private final Gatherer gatherer;

  /** {@code gathering} is null where small writes must reach HDFS's stream one by one. */
  CopyingDataOutput(HdfsDataOutputStream plain, Copy copy, Set<Gatherer> gathering)
      throws IOException {
    super((DFSOutputStream) plain.getWrappedStream(), null);
    this.plain = plain;
    gatherer = new Gatherer(new Tee(plain, copy), gathering);
    out = gatherer;
  }

  @Override
  public long getPos() {
    synchronized (gatherer) {
      return plain.getPos() + gatherer.gathered();
    }
  }

  @Override
  public void hflush() throws IOException {
    gatherer.drain();
    super.hflush();
  }

  @Override
  public void hsync() throws IOException {
    gatherer.drain();
    super.hsync();
  }

  /** Its caller may write to HDFS's own stream, flush it or close it at any time. */
  @Override
  public OutputStream getWrappedStream() {
    gatherer.stop();
    return super.getWrappedStream();
  }

  private static final class Tee extends OutputStream {
    private final OutputStream hdfs;
    private final Copy copy;
    private final byte[] oneByte = new byte[1];

    Tee(OutputStream hdfs, Copy copy) {
      this.hdfs = hdfs;
      this.copy = copy;
    }

    @Override
    public void write(int value) throws IOException {
      oneByte[0] = (byte) value;
      write(oneByte, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int count) throws IOException {
      try {
        hdfs.write(bytes, offset, count);
      } catch (IOException | RuntimeException e) {
        copy.abandon();
        throw e;
      }
      copy.add(bytes, offset, count);
    }

    @Override
    public void flush() throws IOException {
      hdfs.flush();
    }

    @Override
    public void close() throws IOException {
      try {
        hdfs.close();
        copy.publish();
      } finally {
        copy.abandon();
      }
    }
  }
}

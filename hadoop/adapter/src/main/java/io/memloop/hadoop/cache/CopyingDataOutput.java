package io.memloop.hadoop.cache;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;

/** Writes to HDFS as ever, and gives a {@link Copy} every byte that HDFS has taken. */
final class CopyingDataOutput extends HdfsDataOutputStream {
  private final HdfsDataOutputStream plain;

  CopyingDataOutput(HdfsDataOutputStream plain, Copy copy) throws IOException {
    super((DFSOutputStream) plain.getWrappedStream(), null);
    this.plain = plain;
    out = new Tee(plain, copy);
  }

  @Override
  public long getPos() {
    return plain.getPos();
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
    public synchronized void write(int value) throws IOException {
      oneByte[0] = (byte) value;
      write(oneByte, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int count) throws IOException {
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
    public synchronized void close() throws IOException {
      try {
        hdfs.close();
        copy.publish();
      } finally {
        copy.abandon();
      }
    }
  }
}

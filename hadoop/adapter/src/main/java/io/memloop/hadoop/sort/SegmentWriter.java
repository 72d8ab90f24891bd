package io.memloop.hadoop.sort;

import java.io.IOException;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.JobConf;

/**
 * Hadoop's writer of one partition, which here gathers raw records before it checksums them. Give
 * it either raw records or objects, never both.
 */
final class SegmentWriter<K, V> extends IFile.Writer<K, V> {
  static final int BUFFER_BYTES = 32 << 10;

  private static final int LONGEST_LENGTHS = 10;

  private final byte[] buffer;
  private int filled;

  @SuppressWarnings("unchecked")
  SegmentWriter(
      JobConf job,
      FSDataOutputStream out,
      CompressionCodec codec,
      Counters.Counter written,
      byte[] buffer)
      throws IOException {
    super(
        job,
        out,
        (Class<K>) job.getMapOutputKeyClass(),
        (Class<V>) job.getMapOutputValueClass(),
        codec,
        written);
    this.buffer = buffer;
  }

  @Override
  public void append(DataInputBuffer key, DataInputBuffer value) throws IOException {
    int keyLength = key.getLength() - key.getPosition();
    int valueLength = value.getLength() - value.getPosition();
    long most = (long) LONGEST_LENGTHS + keyLength + valueLength;
    if (most > buffer.length - filled) {
      drain();
    }
    if (most > buffer.length) {
      super.append(key, value);
      return;
    }
    int start = filled;
    putLength(keyLength);
    putLength(valueLength);
    System.arraycopy(key.getData(), key.getPosition(), buffer, filled, keyLength);
    filled += keyLength;
    System.arraycopy(value.getData(), value.getPosition(), buffer, filled, valueLength);
    filled += valueLength;
    updateCountersForExternalAppend(filled - start);
  }

  private void putLength(int length) throws IOException {
    if (length <= Byte.MAX_VALUE) {
      buffer[filled++] = (byte) length;
      return;
    }
    DataOutputBuffer encoded = new DataOutputBuffer(LONGEST_LENGTHS);
    WritableUtils.writeVInt(encoded, length);
    System.arraycopy(encoded.getData(), 0, buffer, filled, encoded.getLength());
    filled += encoded.getLength();
  }

  private void drain() throws IOException {
    if (filled > 0) {
      getOutputStream().write(buffer, 0, filled);
      filled = 0;
    }
  }

  @Override
  public void close() throws IOException {
    drain();
    super.close();
  }
}

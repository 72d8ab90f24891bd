package io.memloop.hadoop.reuse;

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.Progressable;

/**
 * One sorted partition of map output. Its format, in big-endian 32-bit integers: {@code MLP1}; for
 * each record the key's length, the value's length and then their bytes; and -1. Unlike Hadoop's
 * IFile it can be merged in place from a large buffer; HDFS has the checksums.
 */
final class PartitionFile implements RawKeyValueIterator {
  private static final int MAGIC = 0x4d4c5031;
  private static final int END = -1;
  private static final int BUFFER_BYTES = 256 << 10;
  private static final int RECORDS_PER_PROGRESS = 10_000;

  private final InputStream in;
  private final long length;
  private final DataInputBuffer key = new DataInputBuffer();
  private final DataInputBuffer value = new DataInputBuffer();
  private final Progress progress = new Progress();
  private ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);
  private long consumed;

  PartitionFile(InputStream in, long length) throws IOException {
    this.in = in;
    this.length = length;
    buffer.limit(0);
    if (need(Integer.BYTES).getInt() != MAGIC) {
      throw new IOException("this is not a partition file that this version of MemLoop knows");
    }
  }

  /** Writes all of {@code records}, and closes {@code file}. */
  static void write(RawKeyValueIterator records, OutputStream file, Progressable alive)
      throws IOException {
    try (DataOutputStream out =
        new DataOutputStream(new BufferedOutputStream(file, BUFFER_BYTES))) {
      out.writeInt(MAGIC);
      ByteBuffer lengths = ByteBuffer.allocate(2 * Integer.BYTES);
      for (long count = 1; records.next(); count++) {
        DataInputBuffer key = records.getKey();
        DataInputBuffer value = records.getValue();
        out.write(lengths.putInt(0, sizeOf(key)).putInt(Integer.BYTES, sizeOf(value)).array());
        out.write(key.getData(), key.getPosition(), sizeOf(key));
        out.write(value.getData(), value.getPosition(), sizeOf(value));
        if (count % RECORDS_PER_PROGRESS == 0) {
          alive.progress();
        }
      }
      out.writeInt(END);
    }
  }

  /** A {@code DataInputBuffer}'s "length" is where it ends. */
  static int sizeOf(DataInputBuffer bytes) {
    return bytes.getLength() - bytes.getPosition();
  }

  private ByteBuffer need(int bytes) throws IOException {
    if (buffer.remaining() < bytes) {
      buffer =
          bytes > buffer.capacity() ? ByteBuffer.allocate(bytes).put(buffer) : buffer.compact();
      while (buffer.position() < bytes) {
        int count = in.read(buffer.array(), buffer.position(), buffer.remaining());
        if (count < 0) {
          throw new EOFException("a partition file ends early");
        }
        buffer.position(buffer.position() + count);
        consumed += count;
      }
      buffer.flip();
    }
    return buffer;
  }

  @Override
  public boolean next() throws IOException {
    int keyLength = need(Integer.BYTES).getInt();
    if (keyLength == END) {
      return false;
    }
    int valueLength = need(Integer.BYTES).getInt();
    int start = need(keyLength + valueLength).position();
    key.reset(buffer.array(), start, keyLength);
    value.reset(buffer.array(), start + keyLength, valueLength);
    buffer.position(start + keyLength + valueLength);
    return true;
  }

  @Override
  public DataInputBuffer getKey() {
    return key;
  }

  @Override
  public DataInputBuffer getValue() {
    return value;
  }

  @Override
  public Progress getProgress() {
    // What is only buffered does not count, or Hadoop would never take a small partition for slow.
    progress.set((float) (consumed - buffer.remaining()) / length);
    return progress;
  }

  @Override
  public void close() throws IOException {
    in.close();
  }
}

package io.memloop.hadoop.reuse;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.Progressable;

/**
 * One sorted partition of map output. Its format, in big-endian 32-bit integers: {@code MLP2}; for
 * each record the key's length, the value's length and then their bytes; and -1. A key's length of
 * -2 stands for the key before it. {@code MLP1} is the same without those. Unlike Hadoop's IFile it
 * can be merged in place from a large buffer; HDFS has the checksums.
 */
final class PartitionFile implements RawKeyValueIterator {
  private static final int UNGROUPED = 0x4d4c5031;
  private static final int GROUPED = 0x4d4c5032;
  private static final int END = -1;
  private static final int SAME_KEY = -2;
  private static final int BUFFER_BYTES = 256 << 10;
  private static final int RECORDS_PER_PROGRESS = 10_000;
  private static final int RECORDS_PER_POSITION = 16;

  private final InputStream in;
  private final long length;
  private final DataOutputBuffer keyBytes = new DataOutputBuffer();
  private final DataInputBuffer key = new DataInputBuffer();
  private final DataInputBuffer value = new DataInputBuffer();
  private final Progress progress = new Progress();
  private ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);
  private long consumed;
  private long records;
  private boolean hasNewKey;

  PartitionFile(InputStream in, long length) throws IOException {
    this.in = in;
    this.length = length;
    buffer.limit(0);
    int magic = need(Integer.BYTES).getInt();
    if (magic != UNGROUPED && magic != GROUPED) {
      throw new IOException("this is not a partition file that this version of MemLoop knows");
    }
  }

  /** Closes {@code file}. Returns false as soon as it would be larger than {@code limit}. */
  static boolean write(
      RawKeyValueIterator records,
      OutputStream file,
      boolean groups,
      long limit,
      Progressable alive)
      throws IOException {
    try (OutputStream out = file) {
      DataOutputBuffer last = new DataOutputBuffer();
      DataOutputBuffer pending = new DataOutputBuffer();
      ByteBuffer lengths = ByteBuffer.allocate(2 * Integer.BYTES);
      pending.writeInt(groups ? GROUPED : UNGROUPED);
      long room = limit;
      for (long count = 1; records.next(); count++) {
        DataInputBuffer key = records.getKey();
        DataInputBuffer value = records.getValue();
        boolean repeats = groups && count > 1 && isSame(key, last);
        lengths.putInt(0, repeats ? SAME_KEY : sizeOf(key)).putInt(Integer.BYTES, sizeOf(value));
        pending.write(lengths.array());
        if (!repeats) {
          last.reset().write(key.getData(), key.getPosition(), sizeOf(key));
          last.writeTo(pending);
        }
        pending.write(value.getData(), value.getPosition(), sizeOf(value));
        if (pending.getLength() > room) {
          return false;
        }
        if (pending.getLength() >= BUFFER_BYTES) {
          room -= pending.getLength();
          pending.writeTo(out);
          pending.reset();
        }
        if (count % RECORDS_PER_PROGRESS == 0) {
          alive.progress();
        }
      }
      pending.writeInt(END);
      pending.writeTo(out);
      return true;
    }
  }

  private static boolean isSame(DataInputBuffer key, DataOutputBuffer last) {
    return sizeOf(key) == last.getLength()
        && WritableComparator.compareBytes(
                key.getData(), key.getPosition(), sizeOf(key), last.getData(), 0, sizeOf(key))
            == 0;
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
    hasNewKey = keyLength != SAME_KEY;
    if (hasNewKey) {
      int start = take(keyLength);
      keyBytes.reset().write(buffer.array(), start, keyLength);
    }
    if (++records % RECORDS_PER_POSITION == 1) {
      // What is only buffered does not count, or Hadoop would never take a small partition for
      // slow.
      progress.set((float) (consumed - buffer.remaining()) / length);
    }
    key.reset(keyBytes.getData(), keyBytes.getLength());
    int start = take(valueLength);
    value.reset(buffer.array(), start, valueLength);
    return true;
  }

  /** Returns where the bytes start in the buffer, which may be a new one. */
  private int take(int bytes) throws IOException {
    int start = need(bytes).position();
    buffer.position(start + bytes);
    return start;
  }

  /** If not, the record's key has the bytes of the one before. */
  boolean hasNewKey() {
    return hasNewKey;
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
    return progress;
  }

  @Override
  public void close() throws IOException {
    in.close();
  }
}

package io.memloop.hadoop.sort;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.zip.Checksum;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.DataChecksum;

/**
 * A map's latest output record as an entry of an {@link Arena}, and a digest of all its records.
 * The digest does not depend on their order, and those of several maps can be added.
 */
final class Serialized<K, V> {
  /** Is told before the record takes more memory. */
  interface Room {
    void make(long bytes) throws IOException;
  }

  private static final int FIRST_BYTES = 4096;
  private static final int MOST_BYTES = Integer.MAX_VALUE - 8;

  byte[] bytes = new byte[FIRST_BYTES];
  int length;

  /** Where the key ends, and the value's entry starts. */
  int keyEnd;

  int partition;
  int keyHash;
  long digest;

  private final Serializer<K> keys;
  private final Serializer<V> values;
  private final Room room;
  private final Checksum crc = newChecksum();

  @SuppressWarnings("unchecked")
  Serialized(JobConf job, Room room) throws IOException {
    this.room = room;
    SerializationFactory factory = new SerializationFactory(job);
    keys = factory.getSerializer((Class<K>) job.getMapOutputKeyClass());
    values = factory.getSerializer((Class<V>) job.getMapOutputValueClass());
    DataOutputStream out = new Unsynchronized();
    keys.open(out);
    values.open(out);
  }

  static Checksum newChecksum() {
    return DataChecksum.newDataChecksum(DataChecksum.Type.CRC32C, Integer.MAX_VALUE);
  }

  /** Keys with the same bytes have the same hash only in the same partition. */
  static int hashOf(Checksum crc, byte[] bytes, int start, int length, int partition) {
    crc.reset();
    crc.update(bytes, start, length);
    return ((int) crc.getValue() + partition) * 0x9e3779b9;
  }

  void set(K key, V value, int itsPartition) throws IOException {
    partition = itsPartition;
    length = Arena.KEY_HEADER;
    keys.serialize(key);
    keyEnd = length;
    reserve(Arena.VALUE_HEADER);
    length += Arena.VALUE_HEADER;
    values.serialize(value);
    Arena.putInt(bytes, 0, keyEnd - Arena.KEY_HEADER);
    Arena.putInt(bytes, keyEnd, Arena.NONE);
    Arena.putInt(bytes, keyEnd + Integer.BYTES, length - keyEnd - Arena.VALUE_HEADER);
    keyHash = hashOf(crc, bytes, 0, keyEnd, partition);
    crc.update(bytes, keyEnd, length - keyEnd);
    digest += scramble((long) keyHash << Integer.SIZE | crc.getValue());
  }

  /** Checksums are linear, so their plain sum could miss two records that trade values. */
  private static long scramble(long checksums) {
    long mixed = (checksums ^ checksums >>> 31) * 0x9e3779b97f4a7c15L;
    mixed = (mixed ^ mixed >>> 29) * 0xbf58476d1ce4e5b9L;
    return mixed ^ mixed >>> 32;
  }

  /** The size of the key and the value together. */
  int size() {
    return length - Arena.KEY_HEADER - Arena.VALUE_HEADER;
  }

  /** Hands the array over, so that a large record is not held twice. */
  byte[] surrender() {
    byte[] taken = bytes;
    bytes = new byte[FIRST_BYTES];
    return taken;
  }

  private void reserve(int more) throws IOException {
    if (more > bytes.length - length) {
      long needed = (long) length + more;
      if (needed > MOST_BYTES) {
        throw new IOException("a map's output record is larger than 2 GiB");
      }
      int size = (int) Math.min(MOST_BYTES, Math.max(needed + FIRST_BYTES, length * 3L / 2));
      room.make(Arena.footprintOf(size) + Arena.footprintOf(bytes.length));
      bytes = Arrays.copyOf(bytes, size);
    }
  }

  private final class Unsynchronized extends DataOutputStream {
    Unsynchronized() {
      super(new Appender());
    }

    @Override
    public void write(int value) throws IOException {
      out.write(value);
    }

    @Override
    public void write(byte[] from, int offset, int count) throws IOException {
      out.write(from, offset, count);
    }
  }

  private final class Appender extends OutputStream {
    @Override
    public void write(int value) throws IOException {
      reserve(1);
      bytes[length++] = (byte) value;
    }

    @Override
    public void write(byte[] from, int offset, int count) throws IOException {
      reserve(count);
      System.arraycopy(from, offset, bytes, length, count);
      length += count;
    }
  }
}

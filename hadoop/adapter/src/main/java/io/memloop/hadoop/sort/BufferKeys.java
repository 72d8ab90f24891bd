package io.memloop.hadoop.sort;

import java.lang.reflect.Field;
import java.nio.IntBuffer;
import java.util.zip.CRC32;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapred.MapTask.MapOutputBuffer;
import org.apache.hadoop.util.IndexedSortable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the keys in Hadoop's map output buffer, whose layout is private. It changes nothing. */
final class BufferKeys {
  private static final Logger LOG = LoggerFactory.getLogger(BufferKeys.class);

  private final byte[] bytes;
  private final IntBuffer entries;
  private final int capacity;
  private final int entrySize;
  private final int partitionAt;
  private final int keyStartAt;
  private final int keyEndAt;
  private final CRC32 crc = new CRC32();

  private BufferKeys(Object buffer) throws ReflectiveOperationException {
    bytes = (byte[]) field(buffer, "kvbuffer");
    entries = (IntBuffer) field(buffer, "kvmeta");
    capacity = (int) field(buffer, "maxRec");
    entrySize = (int) field(buffer, "NMETA");
    partitionAt = (int) field(buffer, "PARTITION");
    keyStartAt = (int) field(buffer, "KEYSTART");
    keyEndAt = (int) field(buffer, "VALSTART");
  }

  /** Null for any buffer but the one that this class knows. */
  static BufferKeys of(IndexedSortable records) {
    try {
      return records.getClass() == MapOutputBuffer.class ? new BufferKeys(records) : null;
    } catch (ReflectiveOperationException | ClassCastException e) {
      LOG.warn("MemLoop does not know this Hadoop's map buffer, so Hadoop sorts it", e);
      return null;
    }
  }

  private static Object field(Object buffer, String name) throws ReflectiveOperationException {
    Field field = MapOutputBuffer.class.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(buffer);
  }

  /** The entries are a ring. */
  private int entryOf(int record) {
    return record % capacity * entrySize;
  }

  /** Of the key and the partition. */
  int hash(int record) {
    int entry = entryOf(record);
    int start = entries.get(entry + keyStartAt);
    crc.reset();
    crc.update(bytes, start, entries.get(entry + keyEndAt) - start);
    return (int) crc.getValue() + entries.get(entry + partitionAt);
  }

  boolean same(int record, int other) {
    int a = entryOf(record);
    int b = entryOf(other);
    int aStart = entries.get(a + keyStartAt);
    int bStart = entries.get(b + keyStartAt);
    int aLength = entries.get(a + keyEndAt) - aStart;
    int bLength = entries.get(b + keyEndAt) - bStart;
    return entries.get(a + partitionAt) == entries.get(b + partitionAt)
        && WritableComparator.compareBytes(bytes, aStart, aLength, bytes, bStart, bLength) == 0;
  }
}

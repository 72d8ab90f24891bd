package io.memloop.hadoop.sort;

import java.util.Arrays;
import java.util.zip.Checksum;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.Progressable;

/**
 * The records of one spill. Those whose keys have the same bytes form a group, whose key is kept
 * and sorted only once. The first records are a sample that shows whether keys repeat enough.
 */
final class Groups {
  /** Up to this many records are neither grouped nor sorted otherwise than Hadoop sorts them. */
  static final int SAMPLE = 1 << 15;

  /** Grouping goes on if at least one in this many of the sample's keys is a repeat. */
  private static final int RECORDS_PER_REPEAT = 50;

  private static final int LONGEST_PREFETCH = 256;

  private final Arena arena = new Arena();
  private final Batch batch = new Batch();

  /** Each holds a partition and the address of a key. */
  private long[] groups = new long[1024];

  private int count;
  private boolean isSampled;

  /** Null unless keys are being grouped. */
  private KeyTable table;

  boolean isEmpty() {
    return count == 0;
  }

  /** An upper bound, with what growing and sorting would add. */
  long bytes() {
    return arena.isOutOfAddresses()
        ? Integer.MAX_VALUE
        : arena.bytes() + 5L * Long.BYTES * groups.length / 2 + (table == null ? 0 : table.bytes());
  }

  void add(Serialized<?, ?> record) {
    if (count == SAMPLE && !isSampled) {
      groupTheSample();
    }
    if (record.length > Arena.LARGEST_SHARED) {
      addGroup(record.partition, arena.adopt(record.surrender()));
      return;
    }
    if (table == null) {
      addGroup(record.partition, arena.add(record.bytes, 0, record.length));
    } else if (!batch.add(record)) {
      groupTheBatch();
    }
  }

  private void groupTheBatch() {
    table.prefetch(batch.hashes, batch.count);
    for (int i = 0; i < batch.count; i++) {
      int start = batch.starts[i];
      int end = batch.starts[i + 1];
      int keyEnd = start + Arena.KEY_HEADER + Arena.getInt(batch.bytes, start);
      int key = table.find(batch.hashes[i], batch.bytes, start, keyEnd - start);
      if (key != Arena.NONE) {
        link(key, arena.add(batch.bytes, keyEnd, end - keyEnd));
      } else {
        key = arena.add(batch.bytes, start, end - start);
        addGroup(batch.partitions[i], key);
        table.add(batch.hashes[i], key);
      }
    }
    batch.count = 0;
  }

  private void addGroup(int partition, int key) {
    if (count == groups.length) {
      groups = Arrays.copyOf(groups, count + count / 2);
    }
    groups[count++] = (long) partition << Integer.SIZE | key;
  }

  /** Puts a value second in its group. */
  private void link(int key, int value) {
    int first = key + Arena.KEY_HEADER + arena.headOf(key);
    Arena.putInt(arena.chunkOf(value), Arena.offsetOf(value), arena.headOf(first));
    Arena.putInt(arena.chunkOf(first), Arena.offsetOf(first), value);
  }

  private void groupTheSample() {
    isSampled = true;
    table = new KeyTable(arena);
    Checksum crc = Serialized.newChecksum();
    count = 0;
    for (int i = 0; i < SAMPLE; i++) {
      int entry = (int) groups[i];
      int length = Arena.KEY_HEADER + arena.headOf(entry);
      int key = Arena.NONE;
      if (length <= Arena.LARGEST_SHARED) {
        byte[] chunk = arena.chunkOf(entry);
        int start = Arena.offsetOf(entry);
        int hash = Serialized.hashOf(crc, chunk, start, length, (int) (groups[i] >>> Integer.SIZE));
        key = table.find(hash, chunk, start, length);
        if (key == Arena.NONE) {
          table.add(hash, entry);
        }
      }
      if (key == Arena.NONE) {
        groups[count++] = groups[i];
      } else {
        link(key, entry + length);
      }
    }
    if (SAMPLE - count < SAMPLE / RECORDS_PER_REPEAT) {
      table = null;
    }
  }

  /** Returns where each partition's groups start, and then where the last one's end. */
  int[] sort(KeyOrder order, int partitions, Progressable alive) {
    if (table != null) {
      groupTheBatch();
      table = null;
    }
    int[] starts = new int[partitions + 1];
    for (int i = 0; i < count; i++) {
      starts[(int) (groups[i] >>> Integer.SIZE) + 1]++;
    }
    for (int partition = 0; partition < partitions; partition++) {
      starts[partition + 1] += starts[partition];
    }
    KeySort sort = new KeySort(arena, groups, order, alive);
    if (isSampled) {
      sort.inPartitions(starts);
    } else {
      sort.asHadoopDoes(count);
    }
    return starts;
  }

  RawKeyValueIterator records(int first, int end) {
    return new Reader(first, end);
  }

  private final class Reader implements RawKeyValueIterator {
    private final DataInputBuffer key = new DataInputBuffer();
    private final DataInputBuffer value = new DataInputBuffer();
    private final int[] ahead = new int[Batch.RECORDS];
    private final int end;
    private int nextGroup;
    private int nextValue = Arena.NONE;
    private byte[] keyChunk;
    private int keyStart;
    private int keyLength;
    private byte[] valueChunk;
    private int valueEntry;

    Reader(int first, int end) {
      nextGroup = first;
      this.end = end;
    }

    @Override
    public boolean next() {
      if (nextValue != Arena.NONE) {
        valueChunk = arena.chunkOf(nextValue);
        valueEntry = Arena.offsetOf(nextValue);
      } else if (nextGroup < end) {
        if (nextGroup % ahead.length == 0) {
          prefetch();
        }
        int address = (int) groups[nextGroup++];
        keyChunk = arena.chunkOf(address);
        keyStart = Arena.offsetOf(address) + Arena.KEY_HEADER;
        keyLength = arena.headOf(address);
        valueChunk = keyChunk;
        valueEntry = keyStart + keyLength;
      } else {
        return false;
      }
      nextValue = Arena.getInt(valueChunk, valueEntry);
      return true;
    }

    /** Walks the next groups side by side, as {@link KeyTable#prefetch} does and for its reason. */
    private void prefetch() {
      int walks = 0;
      for (int i = nextGroup; i < Math.min(end, nextGroup + ahead.length); i++) {
        int address = (int) groups[i];
        int first = Arena.offsetOf(address) + Arena.KEY_HEADER + arena.headOf(address);
        ahead[walks] = Arena.getInt(arena.chunkOf(address), first);
        walks += ahead[walks] == Arena.NONE ? 0 : 1;
      }
      for (int step = 0; walks > 1 && step < LONGEST_PREFETCH; step++) {
        int before = walks;
        walks = 0;
        for (int i = 0; i < before; i++) {
          ahead[walks] = arena.headOf(ahead[i]);
          walks += ahead[walks] == Arena.NONE ? 0 : 1;
        }
      }
    }

    @Override
    public DataInputBuffer getKey() {
      key.reset(keyChunk, keyStart, keyLength);
      return key;
    }

    @Override
    public DataInputBuffer getValue() {
      int length = Arena.getInt(valueChunk, valueEntry + Integer.BYTES);
      value.reset(valueChunk, valueEntry + Arena.VALUE_HEADER, length);
      return value;
    }

    @Override
    public Progress getProgress() {
      return null;
    }

    @Override
    public void close() {}
  }
}

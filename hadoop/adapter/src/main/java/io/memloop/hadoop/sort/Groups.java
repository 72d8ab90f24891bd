package io.memloop.hadoop.sort;

import java.util.Arrays;

/** Records, divided into groups with the same key by a hash table. */
final class Groups {
  /** With more distinct keys than one in this many, grouping saves too little. */
  private static final int LEAST_RECORDS_PER_GROUP = 3;

  /** An upper bound for this class's arrays, and for the order of the groups. */
  private static final int BYTES_PER_RECORD = 16;

  /** Keys that collide this often, on average, are left to a sort that does not mind. */
  private static final int MOST_PROBES_PER_RECORD = 8;

  private final int first;

  /** For each record, its group. */
  private final int[] groupOf;

  /** For each group, its first record, its key's hash and its number of records. */
  private final int[] firstRecord;

  private final int[] hashes;
  private final int[] sizes;
  private int count;

  private Groups(int first, int records) {
    this.first = first;
    groupOf = new int[records];
    firstRecord = new int[records / LEAST_RECORDS_PER_GROUP];
    hashes = new int[firstRecord.length];
    sizes = new int[firstRecord.length];
  }

  /** Null if grouping would not pay, or would take more than half of the free heap. */
  static Groups of(BufferKeys keys, int first, int end) {
    int records = end - first;
    Runtime heap = Runtime.getRuntime();
    long free = heap.maxMemory() - heap.totalMemory() + heap.freeMemory();
    if (records < LEAST_RECORDS_PER_GROUP || (long) BYTES_PER_RECORD * records > free / 2) {
      return null;
    }
    Groups groups = new Groups(first, records);
    return groups.divide(keys) ? groups : null;
  }

  private boolean divide(BufferKeys keys) {
    // Holds group + 1, and is at most half full.
    int[] table = new int[Integer.highestOneBit(sizes.length) << 2];
    int shift = Integer.numberOfLeadingZeros(table.length - 1);
    long probesLeft = (long) MOST_PROBES_PER_RECORD * groupOf.length;
    for (int at = 0; at < groupOf.length; at++) {
      int record = first + at;
      int hash = keys.hash(record);
      int slot = (hash * 0x9e3779b9) >>> shift;
      int group = table[slot] - 1;
      while (group >= 0 && !(hashes[group] == hash && keys.same(record, firstRecord[group]))) {
        slot = (slot + 1) & (table.length - 1);
        group = table[slot] - 1;
        probesLeft--;
      }
      if (probesLeft < 0 || (group < 0 && count == sizes.length)) {
        return false;
      }
      if (group < 0) {
        group = count++;
        table[slot] = count;
        firstRecord[group] = record;
        hashes[group] = hash;
      }
      groupOf[at] = group;
      sizes[group]++;
    }
    return true;
  }

  int[] firstRecords() {
    return Arrays.copyOf(firstRecord, count);
  }

  /**
   * Each record's place, counted from the first, given the groups' first records in order. It uses
   * up this object's arrays.
   */
  int[] places(int[] order) {
    int[] next = hashes;
    int place = 0;
    for (int record : order) {
      int group = groupOf[record - first];
      next[group] = place;
      place += sizes[group];
    }
    for (int at = 0; at < groupOf.length; at++) {
      groupOf[at] = next[groupOf[at]]++;
    }
    return groupOf;
  }
}

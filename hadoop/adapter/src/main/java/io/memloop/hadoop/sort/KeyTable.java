package io.memloop.hadoop.sort;

import org.apache.hadoop.io.WritableComparator;

/** Finds the entry of an {@link Arena} that has a key's bytes. It may overlook one. */
final class KeyTable {
  /** Keys that collide this often are left to the sort, which does not mind. */
  private static final int MOST_PROBES = 64;

  private static final int CACHE_LINE = 64;

  private final Arena arena;
  private final int[] likely = new int[Batch.RECORDS];

  /** It is kept only so that the compiler keeps the reads. */
  private int prefetched;

  /** Each holds a hash and one more than an address, or else 0. At most half are in use. */
  private long[] slots = new long[1024];

  private int count;

  KeyTable(Arena arena) {
    this.arena = arena;
  }

  /** With the copy that it would make to grow. */
  long bytes() {
    return 3L * Long.BYTES * slots.length;
  }

  private int firstSlotOf(int hash) {
    return hash >>> Integer.numberOfLeadingZeros(slots.length - 1);
  }

  /**
   * Brings what {@link #find} will read for these hashes into the processor's cache. In these short
   * loops it waits for many reads of memory at once, and not for each in turn.
   */
  void prefetch(int[] hashes, int count) {
    for (int i = 0; i < count; i++) {
      likely[i] = (int) slots[firstSlotOf(hashes[i])] - 1;
    }
    int sum = 0;
    for (int i = 0; i < count; i++) {
      if (likely[i] != Arena.NONE) {
        byte[] chunk = arena.chunkOf(likely[i]);
        int start = Arena.offsetOf(likely[i]);
        sum += chunk[start] + chunk[Math.min(start + CACHE_LINE, chunk.length - 1)];
      }
    }
    prefetched += sum;
  }

  /** The address of the entry that starts with these bytes, or {@link Arena#NONE}. */
  int find(int hash, byte[] key, int start, int length) {
    int first = firstSlotOf(hash);
    for (int probe = 0; probe < MOST_PROBES; probe++) {
      long slot = slots[first + probe & slots.length - 1];
      if (slot == 0) {
        break;
      }
      int address = (int) slot - 1;
      if ((int) (slot >>> Integer.SIZE) == hash
          && arena.headOf(address) == length - Arena.KEY_HEADER
          && WritableComparator.compareBytes(
                  arena.chunkOf(address), Arena.offsetOf(address), length, key, start, length)
              == 0) {
        return address;
      }
    }
    return Arena.NONE;
  }

  void add(int hash, int address) {
    if (++count > slots.length / 2) {
      long[] old = slots;
      slots = new long[2 * old.length];
      for (long slot : old) {
        place(slot);
      }
    }
    place((long) hash << Integer.SIZE | address + 1);
  }

  private void place(long slot) {
    int first = firstSlotOf((int) (slot >>> Integer.SIZE));
    for (int probe = 0; slot != 0 && probe < MOST_PROBES; probe++) {
      int at = first + probe & slots.length - 1;
      if (slots[at] == 0) {
        slots[at] = slot;
        return;
      }
    }
  }
}

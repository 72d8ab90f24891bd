package io.memloop.hadoop.sort;

import java.util.Arrays;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.QuickSort;

/**
 * Sorts the keys of an {@link Arena} by partition and then by the job's comparator.
 *
 * <p>Each item has a key's address in its low half, and at first its partition in the high half.
 * Where keys are ordered by their bytes, four of those at a time go into the high half, so that
 * most of the work is sorting numbers. The comparator settles whatever they leave open.
 */
final class KeySort implements IndexedSortable {
  private static final int FEWEST_FOR_BYTES = 12;

  /** Keys that have not parted after this many rounds are left to the comparator. */
  private static final int MOST_ROUNDS = 12;

  private static final long LOW_HALF = 0xffffffffL;

  private final Arena arena;
  private final long[] items;
  private final KeyOrder order;
  private final Progressable alive;
  private final QuickSort quickSort = new QuickSort();

  KeySort(Arena arena, long[] items, KeyOrder order, Progressable alive) {
    this.arena = arena;
    this.items = items;
    this.order = order;
    this.alive = alive;
  }

  /** Leaves even equal keys in Hadoop's order. Its buffer lists the last record first. */
  void asHadoopDoes(int count) {
    for (int i = 0; i < count / 2; i++) {
      swap(i, count - 1 - i);
    }
    sort(0, count, 0, 0);
  }

  /** {@code starts} has each partition's first place, and then the end of the last. */
  void inPartitions(int[] starts) {
    int[] free = starts.clone();
    for (int partition = 0; partition + 1 < starts.length; partition++) {
      while (free[partition] < starts[partition + 1]) {
        int at = free[partition];
        swap(at, free[highOf(at)]++);
      }
      sort(starts[partition], starts[partition + 1], 0, order.isByBytes ? MOST_ROUNDS : 0);
    }
  }

  private int highOf(int item) {
    return (int) (items[item] >> Integer.SIZE);
  }

  /** The keys agree in their first {@code depth} bytes, if short ones are filled with zeros. */
  private void sort(int first, int end, int depth, int rounds) {
    if (end - first < 2) {
      return;
    }
    int differing =
        rounds == 0 || end - first < FEWEST_FOR_BYTES ? -1 : firstDifference(first, end, depth);
    if (differing < 0) {
      quickSort.sort(this, first, end, alive);
      return;
    }
    alive.progress();
    for (int i = first; i < end; i++) {
      int address = (int) items[i];
      items[i] = (long) fourBytes(address, differing) << Integer.SIZE | address & LOW_HALF;
    }
    Arrays.sort(items, first, end);
    for (int run = first, next = first + 1; run < end; run = next++) {
      while (next < end && highOf(next) == highOf(run)) {
        next++;
      }
      sort(run, next, differing + Integer.BYTES, rounds - 1);
    }
  }

  /** The first place from {@code depth} at which some keys may differ; -1 if all have ended. */
  private int firstDifference(int first, int end, int depth) {
    int model = (int) items[first];
    byte[] modelBytes = arena.chunkOf(model);
    int modelStart = startOf(model);
    int common = endOf(model) - modelStart;
    int longest = common;
    for (int i = first + 1; i < end && (common > depth || longest <= depth); i++) {
      int address = (int) items[i];
      byte[] bytes = arena.chunkOf(address);
      int start = startOf(address);
      int length = endOf(address) - start;
      longest = Math.max(longest, length);
      int most = Math.min(common, length);
      common = depth;
      while (common < most && bytes[start + common] == modelBytes[modelStart + common]) {
        common++;
      }
    }
    return longest > depth ? Math.max(common, depth) : -1;
  }

  private int startOf(int address) {
    int start = Arena.offsetOf(address) + Arena.KEY_HEADER;
    return start + order.prefixOf(arena.chunkOf(address), start);
  }

  private int endOf(int address) {
    return Arena.offsetOf(address) + Arena.KEY_HEADER + arena.headOf(address);
  }

  /** As a signed number that has their order. */
  private int fourBytes(int address, int depth) {
    byte[] bytes = arena.chunkOf(address);
    int start = startOf(address) + depth;
    int end = endOf(address);
    int number = 0;
    for (int at = start; at < start + Integer.BYTES; at++) {
      number = number << Byte.SIZE | (at < end ? bytes[at] & 0xff : 0);
    }
    return order.isSigned && depth == 0 ? number : number ^ Integer.MIN_VALUE;
  }

  @Override
  public int compare(int i, int j) {
    if (highOf(i) != highOf(j)) {
      return Integer.compare(highOf(i), highOf(j));
    }
    int a = (int) items[i];
    int b = (int) items[j];
    return order.comparator.compare(
        arena.chunkOf(a),
        Arena.offsetOf(a) + Arena.KEY_HEADER,
        arena.headOf(a),
        arena.chunkOf(b),
        Arena.offsetOf(b) + Arena.KEY_HEADER,
        arena.headOf(b));
  }

  @Override
  public void swap(int i, int j) {
    long item = items[i];
    items[i] = items[j];
    items[j] = item;
  }
}

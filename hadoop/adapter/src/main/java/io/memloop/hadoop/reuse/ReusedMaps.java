package io.memloop.hadoop.reuse;

import io.memloop.hadoop.common.StepKeys;
import java.util.BitSet;
import java.util.StringJoiner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * Which of a job's maps are answered by a reduce input cache, as its client tells its master and
 * its reducers. The maps keep the numbers that Hadoop gave them.
 *
 * <p>A client of version 0.1.0 instead puts the maps to store first, takes those to skip out of the
 * job, and says so with other keys. Those are still understood, for clients that are upgraded after
 * the workers; a master of that version ignores the present keys, and so runs every map.
 */
public final class ReusedMaps {
  private static final String CACHE = StepKeys.PREFIX + "cache";
  private static final String NUMBERS = StepKeys.PREFIX + "reused.maps";
  private static final String STORES = StepKeys.PREFIX + "stores";
  private static final String OLD_CACHE = StepKeys.PREFIX + "partitions";
  private static final String OLD_MAPS_TO_STORE = StepKeys.PREFIX + "maps.to.store";

  public final Path cache;

  /** Whether this job runs the maps and stores their output. Otherwise it skips them. */
  public final boolean stores;

  private final BitSet numbers;

  ReusedMaps(Path cache, BitSet numbers, boolean stores) {
    this.cache = cache;
    this.numbers = numbers;
    this.stores = stores;
  }

  /** Null for a job without a reduce input cache. */
  public static ReusedMaps of(Configuration job) {
    BitSet numbers = new BitSet();
    if (job.get(CACHE) != null) {
      job.getRange(NUMBERS, "").forEach(numbers::set);
      return new ReusedMaps(new Path(job.get(CACHE)), numbers, job.getBoolean(STORES, false));
    }
    if (job.get(OLD_CACHE) != null) {
      numbers.set(0, job.getInt(OLD_MAPS_TO_STORE, 0));
      return new ReusedMaps(new Path(job.get(OLD_CACHE)), numbers, !numbers.isEmpty());
    }
    return null;
  }

  public void addTo(Configuration job) {
    StringJoiner ranges = new StringJoiner(",");
    for (int at = numbers.nextSetBit(0); at >= 0; ) {
      int end = numbers.nextClearBit(at);
      ranges.add(at + "-" + (end - 1));
      at = numbers.nextSetBit(end);
    }
    job.set(CACHE, cache.toString());
    job.set(NUMBERS, ranges.toString());
    job.setBoolean(STORES, stores);
  }

  public boolean contains(int map) {
    return numbers.get(map);
  }

  /** In ascending order. */
  public int[] numbers() {
    return numbers.stream().toArray();
  }

  /** Whether the client has taken the skipped maps out of the job. */
  boolean areLeftOut() {
    return numbers.isEmpty();
  }
}

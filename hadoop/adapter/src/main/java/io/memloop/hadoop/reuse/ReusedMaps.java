package io.memloop.hadoop.reuse;

import io.memloop.hadoop.conf.StepKeys;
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
  private static final String VERIFIED_CACHE = StepKeys.PREFIX + "verified.cache";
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

  /** Then a reducer of version 0.1.0 may read what this job stores. */
  static boolean isFromOldClient(Configuration job) {
    return job.get(CACHE) == null;
  }

  /** Null unless the job runs some maps to compare their output with what is stored. */
  public static ReusedMaps toVerify(Configuration job) {
    if (job.get(VERIFIED_CACHE) == null) {
      return null;
    }
    BitSet numbers = new BitSet();
    job.getRange(NUMBERS, "").forEach(numbers::set);
    return new ReusedMaps(new Path(job.get(VERIFIED_CACHE)), numbers, false);
  }

  public void addTo(Configuration job) {
    job.set(CACHE, cache.toString());
    job.set(NUMBERS, ranges());
    job.setBoolean(STORES, stores);
  }

  public void addToVerify(Configuration job) {
    job.set(VERIFIED_CACHE, cache.toString());
    job.set(NUMBERS, ranges());
  }

  private String ranges() {
    StringJoiner ranges = new StringJoiner(",");
    for (int at = numbers.nextSetBit(0); at >= 0; ) {
      int end = numbers.nextClearBit(at);
      ranges.add(at + "-" + (end - 1));
      at = numbers.nextSetBit(end);
    }
    return ranges.toString();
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

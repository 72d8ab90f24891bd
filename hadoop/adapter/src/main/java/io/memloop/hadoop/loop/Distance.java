package io.memloop.hadoop.loop;

import io.memloop.hadoop.RecordDistance;
import io.memloop.hadoop.reuse.Comparison;
import java.util.Arrays;
import java.util.Collections;

/**
 * How far one iteration has moved a job's output. The first four compare it with the previous
 * iteration's, in the job's own reducers, and so give no distance in the first iteration.
 */
public final class Distance {
  /** Exactly one of the three is set. */
  final String comparison;

  final String[] counter;
  final Command command;

  Distance(String comparison, String[] counter, Command command) {
    this.comparison = comparison;
    this.counter = counter;
    this.command = command;
  }

  /** The sum of the absolute differences of all numbers in all values. */
  public static Distance sum() {
    return new Distance(Comparison.SUM, null, null);
  }

  /** The largest absolute difference of any number in any value. */
  public static Distance max() {
    return new Distance(Comparison.MAX, null, null);
  }

  /** The number of records that were changed, added or removed. */
  public static Distance changed() {
    return new Distance(Comparison.CHANGED, null, null);
  }

  /** The sum of a function over all keys. */
  public static Distance function(Class<? extends RecordDistance> function) {
    return new Distance(function.getName(), null, null);
  }

  /** The value of one of the job's counters. */
  public static Distance counter(String group, String name) {
    return new Distance(null, new String[] {group, name}, null);
  }

  public static Distance counter(Enum<?> counter) {
    return counter(counter.getDeclaringClass().getName(), counter.name());
  }

  /** The number that a program prints last. Its arguments may hold the placeholders. */
  public static Distance command(String... words) {
    return new Distance(
        null, null, new Command(Arrays.asList(words), null, Collections.emptyMap()));
  }
}

package io.memloop.hadoop.loop;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.StringUtils.TraditionalBinaryPrefix;

/** What one finished iteration did. */
public final class Iteration {
  private final int number;
  private final List<String[]> shownCounters;
  private final Counts counts = new Counts();
  private final List<Json> steps = new ArrayList<>();
  private final List<String> notes = new ArrayList<>();
  private double seconds;
  private Double distance;

  Iteration(int number, List<String[]> shownCounters) {
    this.number = number;
    this.shownCounters = shownCounters;
  }

  void addStep(String name, double stepSeconds, Counts stepCounts) {
    stepCounts.forEach(counts::add);
    steps.add(
        Json.of(
            "name",
            name,
            "seconds",
            stepSeconds,
            "hit_share",
            hitShare(stepCounts),
            "locality",
            locality(stepCounts),
            "shuffled_bytes",
            stepCounts.get(TaskCounter.REDUCE_SHUFFLE_BYTES),
            "counters",
            stepCounts.toJson()));
  }

  void addNote(String note) {
    notes.add(note);
  }

  void finish(double allSeconds, Double measured) {
    seconds = allSeconds;
    distance = measured;
  }

  /** The first is 1. */
  public int getNumber() {
    return number;
  }

  public double getSeconds() {
    return seconds;
  }

  /** Empty if the loop has no distance, or nothing to compare with yet. */
  public OptionalDouble getDistance() {
    return distance == null ? OptionalDouble.empty() : OptionalDouble.of(distance);
  }

  /** The sum over the iteration's jobs. */
  public long getCounter(String group, String name) {
    return counts.get(group, name);
  }

  public long getCounter(Enum<?> counter) {
    return counts.get(counter);
  }

  private static Double share(long part, long whole) {
    return whole == 0 ? null : Double.valueOf((double) part / whole);
  }

  private static Double hitShare(Counts of) {
    long hits = of.get(MemLoopCounter.BYTES_FROM_MEMORY) + of.get(MemLoopCounter.BYTES_FROM_DISK);
    return share(hits, hits + of.get(MemLoopCounter.BYTES_FROM_HDFS));
  }

  private static Double locality(Counts of) {
    return share(
        of.get(MemLoopCounter.MAPS_ON_CACHED_NODE) + of.get(MemLoopCounter.REDUCES_ON_CACHED_NODE),
        of.get(MemLoopCounter.MAPS_WITH_CACHED_INPUT)
            + of.get(MemLoopCounter.REDUCES_WITH_CACHED_INPUT));
  }

  private static String percent(Double share) {
    return share == null ? "-" : String.format(Locale.ROOT, "%.1f%%", 100 * share);
  }

  /** One line of JSON. Fields may be added. */
  public String toJson() {
    Json json =
        Json.of(
            "iteration",
            number,
            "seconds",
            seconds,
            "distance",
            distance,
            "hit_share",
            hitShare(counts),
            "locality",
            locality(counts),
            "shuffled_bytes",
            counts.get(TaskCounter.REDUCE_SHUFFLE_BYTES),
            "notes",
            notes,
            "steps",
            steps);
    try {
      return new String(json.toBytes(), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** One line for people. */
  @Override
  public String toString() {
    StringBuilder line =
        new StringBuilder(
            String.format(
                Locale.ROOT,
                "iteration %-3d %6.1f s  distance %-11s hits %-7s shuffled %-10s local %s",
                number,
                seconds,
                distance == null
                    ? "-"
                    : String.format(
                        Locale.ROOT,
                        distance % 1 == 0 && distance < 1e10 ? "%.0f" : "%.4g",
                        distance),
                percent(hitShare(counts)),
                TraditionalBinaryPrefix.long2String(
                        counts.get(TaskCounter.REDUCE_SHUFFLE_BYTES), "B", 1)
                    .replaceFirst("([KMGTPE])B", "$1iB"),
                percent(locality(counts))));
    for (String[] counter : shownCounters) {
      line.append("  ").append(counter[1]).append(' ').append(counts.get(counter[0], counter[1]));
    }
    return line.toString();
  }
}

package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.job.Counts;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.OptionalDouble;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.StringUtils.TraditionalBinaryPrefix;

/** What one finished iteration did. */
public final class Iteration {
  private final int number;
  private final List<String[]> shownCounters;
  private final Counts counts = new Counts();
  private final List<Json> steps = new ArrayList<>();
  private final List<String> notes = new ArrayList<>();
  private final List<String> jobs = new ArrayList<>();
  private final Path result;
  private Shares shares = Shares.UNKNOWN;
  private double seconds;
  private Double distance;

  Iteration(int number, List<String[]> shownCounters, Path result) {
    this.result = result;
    this.number = number;
    this.shownCounters = shownCounters;
  }

  void addSteps(Collection<StepRun> runs, Coordinator coordinator) {
    for (StepRun run : runs) {
      counts.add(run.counts);
      jobs.addAll(run.jobs);
      steps.add(run.toJson());
    }
    shares = Shares.of(coordinator, jobs, counts);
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

  /** The ids of its jobs. A command's are known only if it has MemLoop switched on. */
  public List<String> getJobIds() {
    return Collections.unmodifiableList(jobs);
  }

  /** Where this iteration's result is; null if no step declares an output. */
  public Path getResult() {
    return result;
  }

  private static String percent(Double share) {
    return share == null ? "-" : String.format(Locale.ROOT, "%.1f%%", 100 * share);
  }

  /** One line of JSON. Fields may be added. */
  public String toJson() {
    return Json.of(
            "iteration", number,
            "seconds", seconds,
            "distance", distance,
            "hit_share", shares.hits,
            "locality", shares.locality,
            "shuffled_bytes", counts.get(TaskCounter.REDUCE_SHUFFLE_BYTES),
            "jobs", jobs,
            "result", Objects.toString(result, null),
            "notes", notes,
            "steps", steps)
        .toString();
  }

  /** One line for people. */
  @Override
  public String toString() {
    StringBuilder line =
        new StringBuilder(
            String.format(
                Locale.ROOT,
                "iteration %-3d %6.1f s  distance %-11s hits %-7s shuffled %-10s local %-6s",
                number,
                seconds,
                distance == null
                    ? "-"
                    : String.format(
                        Locale.ROOT,
                        distance % 1 == 0 && distance < 1e10 ? "%.0f" : "%.4g",
                        distance),
                percent(shares.hits),
                TraditionalBinaryPrefix.long2String(
                        counts.get(TaskCounter.REDUCE_SHUFFLE_BYTES), "B", 1)
                    .replaceFirst("([KMGTPE])B", "$1iB"),
                percent(shares.locality)));
    for (String[] counter : shownCounters) {
      line.append("  ").append(counter[1]).append(' ').append(counts.get(counter[0], counter[1]));
    }
    if (!jobs.isEmpty()) {
      line.append("  ").append(String.join(" ", jobs));
    }
    return (result == null ? line : line.append("  ").append(result)).toString().trim();
  }
}

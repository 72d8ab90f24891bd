package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.job.Counts;
import java.util.Comparator;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.TaskCounter;

/** What one step has done in one iteration, so far. */
final class StepRun {
  final Step step;
  final int iteration;

  /** The ids of its jobs, in the order of their numbers. */
  final Set<String> jobs =
      new ConcurrentSkipListSet<>(
          Comparator.comparing(String::length).thenComparing(Comparator.naturalOrder()));

  Counts counts = new Counts();
  Shares shares = Shares.UNKNOWN;

  /** Null if it declares none. */
  Path output;

  /** Null unless it is a command. */
  volatile java.nio.file.Path log;

  private final long startedAt = System.nanoTime();
  private double seconds;

  StepRun(Step step, int iteration) {
    this.step = step;
    this.iteration = iteration;
  }

  void noteEnded() {
    seconds = (System.nanoTime() - startedAt) / 1e9;
  }

  double seconds() {
    return seconds;
  }

  Json toJson() {
    return Json.of(
        "name",
        step.name,
        "seconds",
        seconds,
        "hit_share",
        shares.hits,
        "locality",
        shares.locality,
        "shuffled_bytes",
        counts.get(TaskCounter.REDUCE_SHUFFLE_BYTES),
        "jobs",
        jobs,
        "output",
        Objects.toString(output, null),
        "log",
        Objects.toString(log, null),
        "counters",
        counts.toJson());
  }
}

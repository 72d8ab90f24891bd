package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.fs.Path;

/** How one run of a driver has gone, for the program that started it. */
final class Summary {
  /** One of the outcomes of {@code LoopStatus}, or {@code refused}. */
  String outcome = "running";

  /** Null unless it has failed, or was refused. */
  String error;

  int iterations;
  Double distance;

  /** Null until there is one. */
  Path result;

  /** Those of this run, in the order of their rounds. */
  private final List<String> jobs = new ArrayList<>();

  private StepRun setup;
  private StepRun last;

  /** Null if nobody has asked for it. */
  private final java.nio.file.Path file;

  private final Declaration loop;
  private final long startedAt = System.nanoTime();

  Summary(Declaration loop, java.nio.file.Path file) {
    this.loop = loop;
    this.file = file;
  }

  /** Takes a step that has ended or failed. */
  void add(StepRun run) {
    jobs.addAll(run.jobs);
    setup = run.step == loop.setup ? run : setup;
    last = run.step == loop.last ? run : last;
  }

  void write() throws IOException {
    if (file == null) {
      return;
    }
    Json json =
        Json.of(
            "name",
            loop.name,
            "outcome",
            outcome,
            "error",
            error,
            "iterations",
            iterations,
            "distance",
            distance,
            "seconds",
            (System.nanoTime() - startedAt) / 1e9,
            "result",
            Objects.toString(result, null),
            "jobs",
            jobs,
            "logs",
            Objects.toString(loop.logs.directory(), null),
            "setup",
            setup == null ? null : setup.toJson(),
            "final",
            last == null ? null : last.toJson());
    try {
      Files.write(file, (json + "\n").getBytes(StandardCharsets.UTF_8));
    } catch (IOException e) {
      throw new IOException("cannot write the summary: " + e, e);
    }
  }
}

package io.memloop.hadoop.loop;

import java.io.IOException;
import java.io.PrintStream;
import java.util.stream.Collectors;

/** Prints what a loop would run. */
final class DryRun {
  private DryRun() {}

  static void print(Declaration loop, int first, boolean setsUp, PrintStream out)
      throws IOException {
    if (setsUp) {
      out.println("First:");
      print(loop, loop.setup, 0, out);
    }
    out.println(
        "Loop '"
            + loop.name
            + "' would run iterations "
            + first
            + " to "
            + loop.maxIterations
            + (loop.distance == null ? "" : ", or until the distance is at most " + loop.threshold)
            + ". Iteration "
            + first
            + ":");
    for (Step step : loop.steps) {
      print(loop, step, first, out);
    }
    if (loop.last != null) {
      out.println("At the end, if that comes after iteration " + loop.maxIterations + ":");
      print(loop, loop.last, loop.maxIterations, out);
    }
  }

  private static void print(Declaration loop, Step step, int iteration, PrintStream out)
      throws IOException {
    String after = step.after.stream().map(other -> other.name).collect(Collectors.joining(", "));
    out.println(
        "  "
            + step.name
            + (after.isEmpty() ? "" : " (after " + after + ")")
            + ": "
            + step.describe(iteration));
    for (Declared input : step.reused) {
      out.println("    maps once: " + input.at(iteration, loop.conf));
    }
    if (step.output != null) {
      boolean stays = step.keepsOutputs || !loop.steps.contains(step);
      out.println(
          "    writes "
              + step.output.at(iteration, loop.conf)
              + (stays ? "" : ", and deletes it after the next iteration"));
    }
  }
}

package io.memloop.hadoop.loop;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import org.apache.hadoop.conf.Configuration;

/** One job or command of a loop, as declared. */
abstract class Step {
  final String name;

  /** Where it was declared, as the start of a message. */
  final String origin;

  /** Null if it has none. */
  final Declared output;

  final List<Declared> inputs = new ArrayList<>();
  final List<Declared> reused = new ArrayList<>();
  final Set<Step> after = new LinkedHashSet<>();
  boolean keepsOutputs;

  Step(String name, String origin, Declared output) {
    this.name = name;
    this.origin = origin;
    this.output = output;
  }

  /**
   * Runs to its end, or until {@code stop} is counted down, and tells {@code run} what it knows.
   */
  abstract void run(StepRun run, Map<String, String> stepKeys, CountDownLatch stop)
      throws IOException, InterruptedException;

  /** The words of its command or the values of its settings, with their placeholders. */
  abstract List<String> arguments();

  abstract String describe(int iteration);

  /** The settings with which to read this step's output. */
  Configuration outputSettings(Configuration loop) {
    return loop;
  }

  /** Whether this step starts only after {@code other} has ended. */
  boolean follows(Step other) {
    Set<Step> seen = new LinkedHashSet<>();
    List<Step> pending = new ArrayList<>(after);
    while (!pending.isEmpty()) {
      Step step = pending.remove(pending.size() - 1);
      if (seen.add(step)) {
        pending.addAll(step.after);
      }
    }
    return seen.contains(other);
  }
}

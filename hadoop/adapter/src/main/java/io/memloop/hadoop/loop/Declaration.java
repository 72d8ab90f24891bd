package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** What a loop consists of, whichever front declared it, and the checks before it runs. */
final class Declaration {
  /** Later iterations are checked as they come. */
  private static final int ITERATIONS_CHECKED_AHEAD = 100;

  final Configuration conf;
  final String name;
  final List<Step> steps = new ArrayList<>();
  final List<Declared> invariants = new ArrayList<>();
  final List<String[]> shownCounters = new ArrayList<>();
  int maxIterations = 1;

  /** Null if only the number of iterations ends the loop. */
  Distance distance;

  Step measured;
  double threshold;
  boolean mustConverge;
  boolean resume;

  /** Each runs once, before the first iteration and after the last; null if there is none. */
  Step setup;

  Step last;
  StepLogs logs;
  private Lifetimes lifetimes;

  Declaration(Configuration conf, String name) {
    this.conf = conf;
    this.name = name;
    logs = new StepLogs(name, "", 0, null);
  }

  /** A loop is known by what it writes: the same in a resumed run, and no other loop's. */
  String id() throws IOException {
    TreeSet<String> outputs = new TreeSet<>();
    for (Step step : steps) {
      outputs.add(
          step.output == null ? name + "/" + step.name : step.output.at(1, conf).toString());
    }
    return Digest.of(outputs.toString()).substring(0, 16);
  }

  boolean isCompared(Step step) {
    return step == measured && distance.comparison != null;
  }

  /**
   * An iteration's result: the output that is compared, or else that of the last step that no other
   * with an output follows. Null if no step has one.
   */
  Path resultOf(int iteration) throws IOException {
    Step chosen = null;
    for (Step step : steps) {
      if (step.output != null
          && (chosen == null || !isCompared(chosen))
          && (isCompared(step)
              || steps.stream().noneMatch(other -> other.output != null && other.follows(step)))) {
        chosen = step;
      }
    }
    return chosen == null ? null : chosen.output.at(iteration, conf);
  }

  /** Call once the declaration is complete. */
  Lifetimes lifetimes() throws IOException {
    if (lifetimes == null) {
      lifetimes = new Lifetimes(this, FileSystem.get(conf).getWorkingDirectory());
    }
    return lifetimes;
  }

  void checkShape() throws IOException {
    if (steps.isEmpty()) {
      throw new LoopRefusedException("the loop has no step");
    }
    if (mustConverge && distance == null) {
      throw new LoopRefusedException("the loop must converge, but has no distance to stop at");
    }
    for (Step step : steps) {
      if (step.follows(step)) {
        List<String> names =
            steps.stream()
                .filter(other -> other.follows(step) && step.follows(other))
                .map(other -> other.name)
                .collect(Collectors.toList());
        throw new LoopRefusedException(
            step.origin
                + "these steps wait for each other in a cycle: "
                + String.join(", ", names));
      }
      if (step.output != null) {
        checkOutput(step);
      } else if (distance != null && isCompared(step)) {
        throw new LoopRefusedException(
            step.origin + "the distance compares its output, but it declares none");
      }
    }
  }

  private void checkOutput(Step step) throws IOException {
    String template = step.output.template;
    if (template.contains(Loop.PREVIOUS)
        || (maxIterations > 1 && !template.contains(Loop.ITERATION))) {
      throw step.output.refusal(
          "the output must hold "
              + Loop.ITERATION
              + " and not "
              + Loop.PREVIOUS
              + ", so that each iteration has its own");
    }
    for (Step other : steps) {
      if (other != step
          && other.output != null
          && Hdfs.isWithin(step.output.at(1, conf), other.output.at(1, conf))) {
        throw step.output.refusal("the output is, or is inside, that of step '" + other.name + "'");
      }
    }
  }

  /** Every input of the iteration must exist, or be made by a step that ends before its reader. */
  void checkInputs(int iteration) throws IOException {
    for (Declared invariant : invariants) {
      checkExists(invariant, iteration);
    }
    for (Step step : steps) {
      List<Declared> inputs = new ArrayList<>(step.inputs);
      inputs.addAll(step.reused);
      for (Declared input : inputs) {
        Step maker = makerOf(input.at(iteration, conf), iteration);
        if (maker == null) {
          checkExists(input, iteration);
        } else if (!step.follows(maker)) {
          throw input.refusal(
              "this input is the output of '"
                  + maker.name
                  + "', but '"
                  + step.name
                  + "' is not declared to run after it");
        }
      }
    }
  }

  private Step makerOf(Path path, int iteration) throws IOException {
    for (Step step : steps) {
      if (step.output != null && Hdfs.isWithin(path, step.output.at(iteration, conf))) {
        return step;
      }
    }
    return null;
  }

  /** Of the set-up or the final step. */
  void checkInputsOf(Step step, int iteration) throws IOException {
    for (Declared input : step.inputs) {
      checkExists(input, iteration);
    }
  }

  private void checkExists(Declared input, int iteration) throws IOException {
    Path path = input.at(iteration, conf);
    if (Hdfs.matches(path.getFileSystem(conf), path).isEmpty()) {
      throw input.refusal("the input " + path + " does not exist");
    }
  }

  /** The loop deletes old outputs, so it must be the one that made them. */
  void checkOutputsAbsent(int first, int last, String advice) throws IOException {
    int end = (int) Math.min(last, (long) first + ITERATIONS_CHECKED_AHEAD);
    for (int iteration = first; iteration <= end; iteration++) {
      for (Step step : steps) {
        checkOutputAbsent(step, iteration, advice);
      }
    }
  }

  void checkOutputAbsent(Step step, int iteration, String advice) throws IOException {
    Path output = step.output == null ? null : step.output.at(iteration, conf);
    if (output != null && output.getFileSystem(conf).exists(output)) {
      throw step.output.refusal("the output " + output + " exists already; " + advice);
    }
  }
}

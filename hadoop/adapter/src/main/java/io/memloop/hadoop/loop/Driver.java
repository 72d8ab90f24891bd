package io.memloop.hadoop.loop;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.coordinator.Coordinator;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.util.ShutdownHookManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a declared loop.
 *
 * <p>Invariant: it deletes only an output that it saw absent before it started that iteration, and
 * only once a later iteration is in the checkpoint, or to run that iteration again.
 */
final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  /** Before Hadoop closes its file systems, at 10. */
  private static final int HOOK_PRIORITY = 50;

  private static final long HOOK_SECONDS = 60;

  private final Declaration loop;
  private final Consumer<Iteration> listener;
  private final LoopState state;
  private final Holds holds;
  private final CountDownLatch stop = new CountDownLatch(1);
  private final Set<String> said = new HashSet<>();
  private final Summary summary;
  private Checkpoint reached;

  /** What runs just now, as the start of a message. */
  private String doing = "";

  Driver(Declaration loop, Consumer<Iteration> listener, Summary summary) throws IOException {
    loop.checkShape();
    this.loop = loop;
    this.listener = listener;
    this.summary = summary;
    state = new LoopState(loop.conf, loop.id());
    holds = new Holds(loop, tagOf(state));
  }

  static String tagOf(LoopState state) {
    return "memloop-" + state.root.getName();
  }

  static void say(String message) {
    System.err.println("memloop: " + message);
  }

  /** Checks everything that {@link #run} would, changes nothing, and prints what would run. */
  void dryRun(PrintStream out) throws IOException {
    Start start = new Start(loop, state.checkpoint());
    DryRun.print(loop, start.reached.finished + 1, start.setsUp, out);
  }

  Loop.Result run() throws IOException, InterruptedException {
    state.checkNoOtherDriver();
    Start start = new Start(loop, state.checkpoint());
    reached = start.reached;
    state.claim();
    CompletableFuture<Void> tidied = new CompletableFuture<>();
    Runnable onSignal =
        () -> {
          stop.countDown();
          tidied.join();
        };
    ShutdownHookManager.get()
        .addShutdownHook(onSignal, HOOK_PRIORITY, HOOK_SECONDS, TimeUnit.SECONDS);
    ScheduledExecutorService beats = Executors.newScheduledThreadPool(2);
    beats.scheduleWithFixedDelay(
        () -> quietly(state::beat), 0, LoopState.BEAT_MILLIS, TimeUnit.MILLISECONDS);
    beats.scheduleWithFixedDelay(holds::renew, 0, LoopState.BEAT_MILLIS, TimeUnit.MILLISECONDS);
    try {
      runStages(start);
      return new Loop.Result(reached.finished, reached.converged, summary.result);
    } catch (IOException | InterruptedException | RuntimeException e) {
      boolean isSignalled = ShutdownHookManager.get().isShutdownInProgress();
      if (e instanceof NotConvergedException) {
        summary.error = e.getMessage();
        throw e;
      }
      summary.outcome = isSignalled || e instanceof InterruptedException ? "stopped" : "failed";
      summary.error =
          doing + (e instanceof IOException ? String.valueOf(e.getMessage()).trim() : e);
      if (!(e instanceof IOException)) {
        throw e;
      }
      String message = summary.error + "\nResume the loop to go on from there.";
      if (isSignalled) {
        say(message);
      }
      throw new IOException(message, e);
    } finally {
      tidy(beats);
      tidied.complete(null);
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        ShutdownHookManager.get().removeShutdownHook(onSignal);
      }
    }
  }

  private void runStages(Start start) throws IOException, InterruptedException {
    prepare(start);
    if (start.setsUp) {
      runOnce(loop.setup, Checkpoint.SETUP, 0);
      reached.setup = Start.digestOfSetup(loop);
      enterStage("", null);
      loop.checkInputs(1);
    }
    while (reached.leavesMoreOf(loop)) {
      iterate(reached.finished + 1);
    }
    if (loop.mustConverge && !reached.converged) {
      summary.outcome = "not-converged";
      throw new NotConvergedException(
          "not converged after "
              + reached.finished
              + " iteration(s)"
              + (summary.distance == null ? "" : ": the distance is " + summary.distance)
              + (summary.result == null ? "" : "; the last result is in " + summary.result)
              + "\nAllow more iterations and resume the loop to go on.");
    }
    if (loop.last != null) {
      Path output = runOnce(loop.last, Checkpoint.FINAL, reached.finished).output;
      noteResult(output == null ? summary.result : output);
    }
    summary.outcome =
        loop.distance == null ? "finished" : reached.converged ? "converged" : "not-converged";
  }

  private void prepare(Start start) throws IOException {
    if (!Settings.FRAMEWORK.equals(loop.conf.getTrimmed(MRConfig.FRAMEWORK_NAME))) {
      say(
          "MemLoop is off in this configuration, so jobs run the ordinary way; `memloop hadoop-conf` prints the settings");
    }
    summary.iterations = reached.finished;
    noteResult(reached.finished > 0 ? loop.resultOf(reached.finished) : null);
    holds.declare(reached.finished);
    if (start.followsBreak) {
      killJobs();
    }
    if (reached.started) {
      deleteOutputs(reached.finished + 1, true);
    }
    start.moveLeftoverAside();
    deleteOutputs(reached.finished - 1, false);
    reached.started = false;
    enterStage(start.setsUp ? Checkpoint.SETUP : "", null);
  }

  private void enterStage(String stage, Path output) throws IOException {
    reached.stage = stage;
    reached.stageOutput = output == null ? "" : output.toString();
    state.save(reached);
  }

  private void noteResult(Path result) {
    summary.result = result;
    holds.noteResult(result);
  }

  private Map<Step, StepRun> runRound(List<Step> steps, int number, Consumer<String> notes)
      throws IOException, InterruptedException {
    holds.declare(number);
    Round round = new Round(loop, state, holds, stop, number, notes);
    try {
      return round.run(steps);
    } finally {
      round.started().forEach(summary::add);
    }
  }

  private StepRun runOnce(Step step, String stage, int number)
      throws IOException, InterruptedException {
    doing = "";
    loop.checkInputsOf(step, number);
    loop.checkOutputAbsent(step, number, "move it away");
    enterStage(stage, step.output == null ? null : step.output.at(number, loop.conf));
    StepRun run = runRound(Collections.singletonList(step), number, Driver::say).get(step);
    String jobs = run.jobs.isEmpty() ? "" : "; " + String.join(" ", run.jobs);
    say(String.format(Locale.ROOT, "the %s step took %.1f s%s", stage, run.seconds(), jobs));
    return run;
  }

  private void iterate(int number) throws IOException, InterruptedException {
    long startedAt = System.nanoTime();
    doing = "iteration " + number + ": ";
    loop.checkOutputsAbsent(number, number, "move it away");
    reached.started = true;
    state.save(reached);
    List<Path> invariants = new ArrayList<>();
    for (Declared invariant : loop.invariants) {
      invariants.add(invariant.at(number, loop.conf));
    }
    holds.hold(loop, invariants, true);

    Iteration report = new Iteration(number, loop.shownCounters, loop.resultOf(number));
    Consumer<String> notes =
        note -> {
          report.addNote(note);
          if (said.add(note)) {
            say(doing + note);
          }
        };
    Map<Step, StepRun> runs = runRound(loop.steps, number, notes);
    report.addSteps(runs.values(), new Coordinator(loop.conf));
    Double distance =
        new Convergence(loop, state).measure(number, runs.get(loop.measured), stop, notes);

    Checkpoint next = new Checkpoint();
    next.setup = reached.setup;
    next.finished = number;
    next.converged = distance != null && distance <= loop.threshold;
    state.save(next);
    reached = next;
    summary.iterations = number;
    summary.distance = distance;
    noteResult(report.getResult());
    deleteOutputs(number - 1, false);
    outputsOf(number - 1).forEach(holds::release);
    double seconds = (System.nanoTime() - startedAt) / 1e9;
    holds.noteFinished(number, seconds, distance);
    report.finish(seconds, distance);
    listener.accept(report);
  }

  private List<Path> outputsOf(int iteration) throws IOException {
    List<Path> outputs = new ArrayList<>();
    for (Step step : loop.steps) {
      if (step.output != null && iteration >= 1) {
        outputs.add(step.output.at(iteration, loop.conf));
      }
    }
    return outputs;
  }

  /** Iteration 0 is the user's own starting data. */
  private void deleteOutputs(int iteration, boolean keptToo) throws IOException {
    for (Step step : loop.steps) {
      if (step.output != null && iteration >= 1 && (keptToo || !step.keepsOutputs)) {
        Path output = step.output.at(iteration, loop.conf);
        output.getFileSystem(loop.conf).delete(output, true);
      }
    }
  }

  private void tidy(ScheduledExecutorService beats) {
    boolean interrupted = Thread.interrupted();
    boolean whole = summary.error == null && !summary.outcome.equals("running");
    if (!whole) {
      quietly(this::killJobs);
    }
    beats.shutdown();
    // The lines after the first quote a step's own output, which is not for every submitter to see.
    String fault =
        summary.error == null ? "" : summary.error.split("\n")[0].replaceFirst(", and end:$", "");
    quietly(() -> holds.end(outputsOf(reached.finished), summary.outcome, fault));
    quietly(() -> state.release(whole));
    quietly(summary::write);
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void killJobs() throws IOException {
    LoopJobs.kill(loop.conf, tagOf(state));
  }

  private interface Chore {
    void run() throws IOException;
  }

  /** For work whose failure must not hide the loop's own outcome. */
  private static void quietly(Chore chore) {
    try {
      chore.run();
    } catch (IOException | RuntimeException e) {
      LOG.warn("MemLoop's driver: {}", e.toString());
    }
  }
}

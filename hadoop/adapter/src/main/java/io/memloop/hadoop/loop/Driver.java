package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.job.Counts;
import io.memloop.hadoop.pool.client.Pools;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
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
  private int finished;
  private boolean unfinishedOutputs;
  private boolean converged;

  Driver(Declaration loop, Consumer<Iteration> listener) throws IOException {
    loop.checkShape();
    this.loop = loop;
    this.listener = listener;
    state = new LoopState(loop.conf, loop.id());
    holds = new Holds(loop);
  }

  static String tagOf(LoopState state) {
    return "memloop-" + state.root.getName();
  }

  static void say(String message) {
    System.err.println("memloop: " + message);
  }

  private void check() throws IOException {
    Json checkpoint = state.checkpoint();
    if (loop.resume) {
      finished = (int) checkpoint.number("finished");
      unfinishedOutputs = checkpoint.flag("started");
      converged = checkpoint.flag("converged");
    }
    String advice =
        checkpoint.has("finished") && !loop.resume
            ? "resume the loop, or delete its outputs"
            : "delete it, or choose another";
    loop.checkOutputsAbsent(finished + (unfinishedOutputs ? 2 : 1), loop.maxIterations, advice);
    if (!converged && finished < loop.maxIterations) {
      loop.checkInputs(finished + 1);
    }
  }

  /** Checks everything that {@link #run} would, changes nothing, and prints what would run. */
  void dryRun(PrintStream out) throws IOException {
    check();
    int first = finished + 1;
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
      String after = step.after.stream().map(other -> other.name).collect(Collectors.joining(", "));
      out.println(
          "  "
              + step.name
              + (after.isEmpty() ? "" : " (after " + after + ")")
              + ": "
              + step.describe(first));
      for (Declared input : step.reused) {
        out.println("    maps once: " + input.at(first, loop.conf));
      }
      if (step.output != null) {
        out.println(
            "    writes "
                + step.output.at(first, loop.conf)
                + (step.keepsOutputs ? "" : ", and deletes it after the next iteration"));
      }
    }
  }

  Loop.Result run() throws IOException, InterruptedException {
    state.checkNoOtherDriver();
    check();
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
    boolean whole = false;
    try {
      prepare();
      while (!converged && finished < loop.maxIterations) {
        iterate(finished + 1);
      }
      whole = true;
      return new Loop.Result(finished, converged);
    } catch (IOException e) {
      String message =
          "iteration "
              + (finished + 1)
              + ": "
              + String.valueOf(e.getMessage()).trim()
              + "\nResume the loop to go on from that iteration.";
      if (ShutdownHookManager.get().isShutdownInProgress()) {
        say(message);
      }
      throw new IOException(message, e);
    } finally {
      tidy(beats, whole);
      tidied.complete(null);
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        ShutdownHookManager.get().removeShutdownHook(onSignal);
      }
    }
  }

  private void prepare() throws IOException {
    if (!Settings.FRAMEWORK.equals(loop.conf.getTrimmed(MRConfig.FRAMEWORK_NAME))) {
      say(
          "MemLoop is off in this configuration, so jobs run the ordinary way; `memloop hadoop-conf` prints the settings");
    }
    if (state.checkpoint().flag("started")) {
      killJobs();
    }
    if (unfinishedOutputs) {
      deleteOutputs(finished + 1, true);
    }
    deleteOutputs(finished - 1, false);
    state.save(finished, false, converged);
  }

  private void iterate(int number) throws IOException, InterruptedException {
    long startedAt = System.nanoTime();
    loop.checkOutputsAbsent(number, number, "move it away");
    state.save(finished, true, false);
    state.clearReports();
    List<Path> invariants = new ArrayList<>();
    for (Declared invariant : loop.invariants) {
      invariants.add(invariant.at(number, loop.conf));
    }
    holds.hold(loop, invariants, true);
    holds.declare(number);

    Iteration report = new Iteration(number, loop.shownCounters);
    Consumer<String> notes =
        note -> {
          report.addNote(note);
          if (said.add(note)) {
            say("iteration " + number + ": " + note);
          }
        };
    Map<Step, Counts> counts = new Round(loop, state, holds, stop, report, notes).run();
    Double distance =
        new Convergence(loop, state).measure(number, counts.get(loop.measured), stop, notes);

    boolean close = distance != null && distance <= loop.threshold;
    state.save(number, false, close);
    finished = number;
    converged = close;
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

  private void tidy(ScheduledExecutorService beats, boolean whole) {
    boolean interrupted = Thread.interrupted();
    if (!whole) {
      quietly(this::killJobs);
    }
    beats.shutdown();
    quietly(() -> holds.end(outputsOf(finished)));
    quietly(() -> state.release(whole));
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** Ends this loop's jobs, whichever process submitted them. */
  private void killJobs() throws IOException {
    if ("local".equals(loop.conf.get(MRConfig.FRAMEWORK_NAME, "local"))) {
      return;
    }
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    EnumSet<YarnApplicationState> alive =
        EnumSet.complementOf(
            EnumSet.of(
                YarnApplicationState.FINISHED,
                YarnApplicationState.FAILED,
                YarnApplicationState.KILLED));
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(new YarnConfiguration(loop.conf));
      yarn.start();
      new Pools(yarn, loop.conf).killLoop(tagOf(state));
      for (ApplicationReport job :
          yarn.getApplications(null, alive, Collections.singleton(tagOf(state)))) {
        if (job.getUser().equals(user)) {
          yarn.killApplication(job.getApplicationId());
        }
      }
    } catch (YarnException e) {
      throw new IOException("cannot stop the loop's jobs: " + e.getMessage(), e);
    }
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

package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionService;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.StringUtils;

/** Runs some steps once, each as soon as those before it have ended. */
final class Round {
  private static final long STOP_SECONDS = 30;

  private final Declaration loop;
  private final LoopState state;
  private final Holds holds;
  private final CountDownLatch stop;
  private final Consumer<String> notes;
  private final int number;
  private final Map<Step, StepRun> started = new LinkedHashMap<>();
  private final Map<Step, StepRun> finished = new LinkedHashMap<>();

  Round(
      Declaration loop,
      LoopState state,
      Holds holds,
      CountDownLatch stop,
      int number,
      Consumer<String> notes) {
    this.loop = loop;
    this.state = state;
    this.holds = holds;
    this.stop = stop;
    this.number = number;
    this.notes = notes;
  }

  /** Returns them in the order of their ends. If one step fails, the others are stopped. */
  Map<Step, StepRun> run(List<Step> steps) throws IOException, InterruptedException {
    state.clearReports();
    ExecutorService threads = Executors.newCachedThreadPool();
    CompletionService<Void> endings = new ExecutorCompletionService<>(threads);
    Map<Future<Void>, StepRun> running = new HashMap<>();
    try {
      while (finished.size() < steps.size()) {
        if (stop.getCount() == 0) {
          throw new IOException("it was stopped");
        }
        for (Step step : steps) {
          if (!started.containsKey(step) && finished.keySet().containsAll(step.after)) {
            Map<String, String> keys = keysOf(step);
            StepRun run = new StepRun(step, number);
            started.put(step, run);
            Callable<Void> work =
                () -> {
                  step.run(run, keys, stop);
                  return null;
                };
            running.put(endings.submit(work), run);
          }
        }
        Future<Void> ended = endings.take();
        takeIn(running.remove(ended), ended);
      }
      return finished;
    } finally {
      if (finished.size() < steps.size()) {
        stop.countDown();
      }
      threads.shutdown();
      threads.awaitTermination(STOP_SECONDS, TimeUnit.SECONDS);
    }
  }

  /** Also after a failure. */
  Collection<StepRun> started() {
    return started.values();
  }

  private Map<String, String> keysOf(Step step) throws IOException {
    Map<String, String> keys = new HashMap<>();
    keys.put(StepKeys.TAG, Driver.tagOf(state));
    keys.put(StepKeys.REPORTS, state.reports(step).toString());
    if (!step.reused.isEmpty()) {
      List<String> paths = new ArrayList<>();
      for (Declared input : step.reused) {
        paths.add(StringUtils.escapeString(input.at(number, loop.conf).toString()));
      }
      keys.put(StepKeys.REUSED_INPUTS, String.join(",", paths));
      keys.put(StepKeys.CACHES, state.caches(step).toString());
    }
    if (step.output != null && number > 1 && loop.steps.contains(step)) {
      keys.put(StepKeys.OUTPUT, step.output.at(number, loop.conf).toString());
      keys.put(StepKeys.PREVIOUS_OUTPUT, step.output.at(number - 1, loop.conf).toString());
      if (loop.isCompared(step)) {
        keys.put(StepKeys.DISTANCE, loop.distance.comparison);
      }
    }
    return keys;
  }

  private void takeIn(StepRun run, Future<Void> ended) throws IOException, InterruptedException {
    Step step = run.step;
    run.noteEnded();
    try {
      ended.get();
    } catch (ExecutionException e) {
      throw failureOf(run, e.getCause());
    }
    Hdfs.catchUp(state.root.getFileSystem(loop.conf), state.root);
    Counts reported = new Counts();
    state.reports(step, StepKeys.COUNTED).forEach(job -> reported.add(job.objects("counters")));
    run.counts = reported.isEmpty() ? run.counts : reported;
    run.jobs.addAll(state.jobsOf(step));
    run.shares = Shares.of(new Coordinator(loop.conf), run.jobs, run.counts);
    if (step.output != null) {
      run.output = step.output.at(number, loop.conf);
      Hdfs.catchUp(run.output.getFileSystem(loop.conf), run.output);
      if (!run.output.getFileSystem(loop.conf).exists(run.output)) {
        throw new IOException(
            "step '" + step.name + "' has ended without making its output " + run.output);
      }
    }
    finished.put(step, run);
    if (loop.steps.contains(step)) {
      holdWhatItMade(run);
    }
  }

  private IOException failureOf(StepRun run, Throwable cause) {
    try {
      run.jobs.addAll(state.jobsOf(run.step));
    } catch (IOException e) {
      cause.addSuppressed(e);
    }
    String jobs = run.jobs.isEmpty() ? "" : "\nIts jobs: " + String.join(" ", run.jobs);
    Object why = cause instanceof IOException ? cause.getMessage() : cause;
    return new IOException(
        "step '" + run.step.name + "': " + String.valueOf(why).trim() + jobs, cause);
  }

  private void holdWhatItMade(StepRun run) throws IOException {
    Step step = run.step;
    Set<Path> caches = new HashSet<>();
    for (Json job : state.reports(step, StepKeys.SUBMITTED)) {
      if (job.has("note")) {
        notes.accept("a job of '" + step.name + "' " + job.text("note"));
      }
      if (job.has("cache")) {
        caches.add(new Path(job.text("cache")));
      }
    }
    state.deleteCachesExcept(step, caches);
    holds.hold(step, caches, true);
    if (run.output != null) {
      holds.hold(run.output, Collections.singleton(run.output), loop.isCompared(step));
    }
    releaseConsumed();
    holds.declare(number);
  }

  private void releaseConsumed() throws IOException {
    for (Step step : finished.keySet()) {
      List<Step> consumers = loop.lifetimes().consumersOf(step);
      if (step.output != null
          && !consumers.isEmpty()
          && finished.keySet().containsAll(consumers)
          && !loop.lifetimes().isCarried(step)) {
        holds.release(step.output.at(number, loop.conf));
      }
    }
  }
}

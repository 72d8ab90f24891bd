package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

/** Runs the steps of one iteration, each as soon as those before it have ended. */
final class Round {
  private static final long STOP_SECONDS = 30;

  private final Declaration loop;
  private final LoopState state;
  private final Holds holds;
  private final CountDownLatch stop;
  private final Iteration report;
  private final Consumer<String> notes;
  private final int number;
  private final Map<Step, Counts> finished = new HashMap<>();

  Round(
      Declaration loop,
      LoopState state,
      Holds holds,
      CountDownLatch stop,
      Iteration report,
      Consumer<String> notes) {
    this.loop = loop;
    this.state = state;
    this.holds = holds;
    this.stop = stop;
    this.report = report;
    this.notes = notes;
    number = report.getNumber();
  }

  /** Returns each step's counters. If one step fails, the others are stopped. */
  Map<Step, Counts> run() throws IOException, InterruptedException {
    ExecutorService threads = Executors.newCachedThreadPool();
    CompletionService<Counts> endings = new ExecutorCompletionService<>(threads);
    Map<Future<Counts>, Step> running = new HashMap<>();
    Map<Step, Long> startedAt = new HashMap<>();
    try {
      while (finished.size() < loop.steps.size()) {
        if (stop.getCount() == 0) {
          throw new IOException("it was stopped");
        }
        for (Step step : loop.steps) {
          if (!startedAt.containsKey(step) && finished.keySet().containsAll(step.after)) {
            Map<String, String> keys = keysOf(step);
            startedAt.put(step, System.nanoTime());
            running.put(endings.submit(() -> step.run(number, keys, stop)), step);
          }
        }
        Future<Counts> ended = endings.take();
        Step step = running.remove(ended);
        takeIn(step, outcomeOf(step, ended), (System.nanoTime() - startedAt.get(step)) / 1e9);
      }
      return finished;
    } finally {
      if (finished.size() < loop.steps.size()) {
        stop.countDown();
      }
      threads.shutdown();
      threads.awaitTermination(STOP_SECONDS, TimeUnit.SECONDS);
    }
  }

  private static Counts outcomeOf(Step step, Future<Counts> ended)
      throws IOException, InterruptedException {
    try {
      return ended.get();
    } catch (ExecutionException e) {
      Throwable cause = e.getCause();
      throw new IOException(
          "step '"
              + step.name
              + "': "
              + (cause instanceof IOException ? cause.getMessage() : cause),
          cause);
    }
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
    if (step.output != null && number > 1) {
      keys.put(StepKeys.OUTPUT, step.output.at(number, loop.conf).toString());
      keys.put(StepKeys.PREVIOUS_OUTPUT, step.output.at(number - 1, loop.conf).toString());
      if (loop.isCompared(step)) {
        keys.put(StepKeys.DISTANCE, loop.distance.comparison);
      }
    }
    return keys;
  }

  private void takeIn(Step step, Counts known, double seconds) throws IOException {
    Hdfs.catchUp(state.root.getFileSystem(loop.conf), state.root);
    Counts reported = new Counts();
    state.reports(step, StepKeys.COUNTED).forEach(job -> reported.add(job.objects("counters")));
    Counts counts = reported.isEmpty() ? known : reported;
    report.addStep(step.name, seconds, counts);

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
    if (step.output != null) {
      Path output = step.output.at(number, loop.conf);
      Hdfs.catchUp(output.getFileSystem(loop.conf), output);
      if (!output.getFileSystem(loop.conf).exists(output)) {
        throw new IOException(
            "step '" + step.name + "' has ended without making its output " + output);
      }
      holds.hold(output, Collections.singleton(output), loop.isCompared(step));
    }
    finished.put(step, counts);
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

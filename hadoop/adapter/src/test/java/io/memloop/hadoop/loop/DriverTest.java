package io.memloop.hadoop.loop;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DriverTest {
  @TempDir Path home;
  private Declaration loop;
  private FakeStep join;
  private FakeStep sum;
  private final List<Integer> finished = new ArrayList<>();

  @BeforeEach
  void declarePageRank() throws IOException {
    Files.createDirectories(home.resolve("ranks/0"));
    loop = FakeStep.loopIn(home, 4);
    join = new FakeStep(loop, "join", "shares/{iteration}");
    sum = new FakeStep(loop, "sum", "ranks/{iteration}", join);
  }

  private Loop.Result run() throws IOException, InterruptedException {
    return new Driver(
            loop, iteration -> finished.add(iteration.getNumber()), new Summary(loop, null))
        .run();
  }

  private String failure() {
    return assertThrows(IOException.class, this::run).getMessage();
  }

  private String namesIn(String directory) {
    return String.join(" ", new TreeSet<>(asList(home.resolve(directory).toFile().list())));
  }

  @Test
  void leavesTheLastOutputsAndWhatItWasToldToKeepOrDidNotMake() throws Exception {
    join.keepsOutputs = true;
    assertFalse(run().isConverged());
    assertEquals("0 4", namesIn("ranks"));
    assertEquals("1 2 3 4", namesIn("shares"));
    assertEquals("", namesIn(".memloop"));
  }

  @Test
  void refusesAnOutputThatExistsBeforeAnyStepRuns() throws IOException {
    Files.createDirectories(home.resolve("ranks/3"));
    assertTrue(failure().endsWith("ranks/3 exists already; delete it, or choose another"));
    assertEquals("ranks", namesIn(""));
  }

  @Test
  void resumesWithTheIterationThatFailed() throws Exception {
    sum.work =
        (iteration, counts, stop) -> {
          if (iteration == 3 && !loop.resume) {
            throw new IOException("no luck");
          }
        };
    assertTrue(failure().startsWith("iteration 3: step 'sum': no luck"));
    assertTrue(failure().endsWith("resume the loop, or delete its outputs"));
    loop.resume = true;
    assertEquals(4, run().getIterations());
    assertEquals(asList(1, 2, 3, 4), finished);
    assertEquals("0 4", namesIn("ranks"));
  }

  private FakeStep once(String name, String output, List<String> log, AtomicBoolean fails) {
    FakeStep step = new FakeStep(loop, name, output);
    loop.steps.remove(step);
    step.work =
        (iteration, counts, stop) -> {
          log.add(name + iteration);
          Files.createFile(home.resolve(Declared.fill(output, iteration)).resolve("part"));
          if (fails.getAndSet(false)) {
            throw new IOException("no luck");
          }
        };
    return step;
  }

  @Test
  void aResumedLoopRepeatsOnlyTheSetUpOrFinalStepThatFailed() throws Exception {
    List<String> log = new ArrayList<>();
    loop.setup = once("setup", "start/{iteration}", log, new AtomicBoolean(true));
    loop.last = once("final", "top", log, new AtomicBoolean(true));
    assertTrue(failure().startsWith("step 'setup': no luck"));
    assertTrue(
        failure().endsWith("start/0 exists already; resume the loop, or delete its outputs"));
    loop.resume = true;
    assertTrue(failure().startsWith("step 'final': no luck"));
    assertEquals("top", run().getOutput().getName());
    assertEquals(asList("setup0", "setup0", "final4", "final4"), log);
    assertEquals(asList(1, 2, 3, 4), finished);
    assertTrue(namesIn("start").matches("0 _unfinished-\\d+-0"), namesIn("start"));
  }

  @Test
  void aFinalStepThatHasMovedTheResultAndFailedLosesNothing() throws IOException {
    FakeStep move = once("final", "top", new ArrayList<>(), new AtomicBoolean());
    move.reading("ranks/{iteration}").work =
        (iteration, counts, stop) -> {
          Files.move(home.resolve("ranks/4"), home.resolve("top/ranks"));
          throw new IOException("no luck");
        };
    loop.last = move;
    assertTrue(failure().contains("no luck"));
    loop.resume = true;
    assertTrue(failure().endsWith("ranks/4 does not exist"));
    assertEquals("ranks", namesIn("top"));
  }

  @Test
  void aSetUpStepIsSkippedOnlyIfItHasRunAndItsOutputIsThere() throws Exception {
    List<String> log = new ArrayList<>();
    join.makesOutput = false;
    failure();
    loop.resume = true;
    Files.createDirectories(home.resolve("start"));
    loop.setup = once("setup", "start", log, new AtomicBoolean());
    assertTrue(failure().contains("had another set-up step, or none"));
    Files.delete(home.resolve("start"));
    failure();
    join.makesOutput = true;
    assertEquals(4, run().getIterations());
    assertEquals(asList("setup0"), log);
  }

  @Test
  void aResumedLoopDeletesNoOutputThatItHasNotBegun() throws IOException {
    loop.last = once("final", "top", new ArrayList<>(), new AtomicBoolean(true));
    assertTrue(failure().contains("no luck"));
    loop.resume = true;
    loop.last = once("final", "ranks/0", new ArrayList<>(), new AtomicBoolean());
    assertTrue(failure().contains("ranks/0 exists already"));
    assertEquals("0 4", namesIn("ranks"));
  }

  @Test
  void aLoopThatMustConvergeFailsWithoutItsFinalStepAndCanGoOn() throws Exception {
    List<String> log = new ArrayList<>();
    sum.work = (iteration, counts, stop) -> counts.add("own", "left", 6 - iteration);
    loop.measured = sum;
    loop.distance = Distance.counter("own", "left");
    loop.mustConverge = true;
    loop.last = once("final", "top", log, new AtomicBoolean());
    String message = assertThrows(NotConvergedException.class, this::run).getMessage();
    assertTrue(message.contains("distance is 2.0") && message.contains("ranks/4"), message);
    loop.resume = true;
    loop.maxIterations = 9;
    assertTrue(run().isConverged());
    assertEquals(asList("final6"), log);
  }

  @Test
  void aStepThatFailsStopsThoseBesideIt() {
    AtomicBoolean wasStopped = new AtomicBoolean();
    new FakeStep(loop, "beside", "beside/{iteration}").work =
        (iteration, counts, stop) -> wasStopped.set(stop.await(60, TimeUnit.SECONDS));
    join.makesOutput = false;
    assertTrue(failure().contains("step 'join' has ended without making its output"));
    assertTrue(wasStopped.get());
    assertEquals("0", namesIn("ranks"));
  }

  @Test
  void aCounterEndsTheLoopAtItsThresholdAndAMisspeltOneFailsIt() throws Exception {
    sum.work = (iteration, counts, stop) -> counts.add("own", "left", 3 - iteration);
    loop.measured = sum;
    loop.threshold = 1;
    loop.distance = Distance.counter("own", "lefft");
    assertTrue(failure().contains("has no counter 'lefft' in the group 'own'"));
    loop.distance = Distance.counter("own", "left");
    loop.resume = true;
    assertTrue(run().isConverged());
    assertEquals(asList(1, 2), finished);
  }
}

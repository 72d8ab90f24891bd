package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;

/** How far a loop has come. {@link LoopState} describes it as it is stored. */
final class Checkpoint {
  static final String SETUP = "setup";
  static final String FINAL = "final";

  /** The last whole iteration. */
  int finished;

  /** Whether the next has begun, so that its outputs are the loop's own. */
  boolean started;

  boolean converged;

  /** {@link #SETUP} or {@link #FINAL} while that step has begun and not ended; else empty. */
  String stage = "";

  /** That step's output, which was absent as it began; empty if it declares none. */
  String stageOutput = "";

  /** A digest of the set-up step, once that has ended. */
  String setup = "";

  Checkpoint() {}

  Checkpoint(Json saved) {
    finished = (int) saved.number("finished");
    started = saved.flag("started");
    converged = saved.flag("converged");
    setup = saved.text("setup");
    stage = saved.text("stage");
    stageOutput = saved.text("stage_output");
  }

  Json toJson() {
    return Json.of(
        "finished", finished,
        "started", started,
        "converged", converged,
        "setup", setup,
        "stage", stage,
        "stage_output", stageOutput);
  }

  boolean leavesMoreOf(Declaration loop) {
    return !converged && finished < loop.maxIterations;
  }

  /** Whether some of the loop's jobs may still run. */
  boolean isMidway() {
    return started || !stage.isEmpty();
  }
}

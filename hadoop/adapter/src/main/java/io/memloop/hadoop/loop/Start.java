package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Digest;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Where a driver starts: at the beginning, or where an earlier one has stopped. */
final class Start {
  final Checkpoint reached;
  final boolean setsUp;

  /** Whether jobs of an earlier driver may still run. */
  final boolean followsBreak;

  private final Declaration loop;

  /** Refuses a loop that cannot run from there, and changes nothing. {@code saved} may be null. */
  Start(Declaration loop, Checkpoint saved) throws IOException {
    this.loop = loop;
    boolean resumes = loop.resume && saved != null;
    reached = resumes ? saved : new Checkpoint();
    followsBreak = saved != null && saved.isMidway();
    setsUp =
        loop.setup != null
            && (!resumes || reached.stage.equals(Checkpoint.SETUP) || hasLostSetup());
    if (loop.setup != null && !setsUp && !reached.setup.equals(digestOfSetup(loop))) {
      throw new LoopRefusedException(
          loop.setup.origin
              + "the run that would be resumed had another set-up step, or none; delete its outputs"
              + " and start the loop anew");
    }
    check(
        saved != null && !resumes
            ? "resume the loop, or delete its outputs"
            : "delete it, or choose another");
  }

  static String digestOfSetup(Declaration loop) throws IOException {
    Step setup = loop.setup;
    return Digest.of(
        setup.describe(0) + (setup.output == null ? "" : setup.output.at(0, loop.conf)));
  }

  private boolean hasLostSetup() throws IOException {
    Path output = loop.setup.output == null ? null : loop.setup.output.at(0, loop.conf);
    return reached.finished == 0
        && output != null
        && !output.getFileSystem(loop.conf).exists(output);
  }

  private void check(String advice) throws IOException {
    loop.checkOutputsAbsent(
        reached.finished + (reached.started ? 2 : 1), loop.maxIterations, advice);
    if (loop.last != null && !isLeftover(loop.last, reached.finished)) {
      loop.checkOutputAbsent(loop.last, loop.maxIterations, advice);
    }
    if (setsUp) {
      if (!isLeftover(loop.setup, 0)) {
        loop.checkOutputAbsent(loop.setup, 0, advice);
      }
      loop.checkInputsOf(loop.setup, 0);
    } else if (reached.leavesMoreOf(loop)) {
      loop.checkInputs(reached.finished + 1);
    } else if (loop.last != null) {
      loop.checkInputsOf(loop.last, reached.finished);
    }
  }

  /**
   * Whether a driver has begun this output of the set-up or the final step, and not finished it.
   */
  private boolean isLeftover(Step step, int iteration) throws IOException {
    return step != null
        && step.output != null
        && step.output.at(iteration, loop.conf).toString().equals(reached.stageOutput);
  }

  /** It is not deleted, since such a step may have moved the only copy of something there. */
  void moveLeftoverAside() throws IOException {
    if (!isLeftover(loop.setup, 0) && !isLeftover(loop.last, reached.finished)) {
      return;
    }
    Path leftover = new Path(reached.stageOutput);
    Path aside =
        new Path(
            leftover.getParent(),
            "_unfinished-"
                + System.currentTimeMillis()
                + "-"
                + leftover.getName().replace(':', '_'));
    FileSystem fs = leftover.getFileSystem(loop.conf);
    if (fs.exists(leftover)) {
      if (!fs.rename(leftover, aside)) {
        throw new IOException("cannot move the unfinished " + leftover + " out of the way");
      }
      Driver.say("what the " + reached.stage + " step had left is now in " + aside);
    }
  }
}

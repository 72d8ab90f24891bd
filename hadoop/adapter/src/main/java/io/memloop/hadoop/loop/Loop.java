package io.memloop.hadoop.loop;

import java.io.IOException;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;

/**
 * A loop of ordinary MapReduce jobs.
 *
 * <p>Each {@link Job} is a template, which is copied for each iteration and is never submitted
 * itself. Its paths and settings may hold {@link #ITERATION} and {@link #PREVIOUS}. Set a job's
 * paths before you give it to the loop.
 *
 * <pre>{@code
 * new Loop(conf, "pagerank")
 *     .addDep(join, sum)
 *     .reuseMapOutput(join, edges)
 *     .setMaxIterations(50)
 *     .stopWhen(sum, Distance.sum(), 1e-6)
 *     .run();
 * }</pre>
 */
public final class Loop {
  /** Stands for the iteration's number. The first is 1. */
  public static final String ITERATION = "{iteration}";

  /** Stands for the number before that. Data under 0 is yours, and is never deleted. */
  public static final String PREVIOUS = "{previous}";

  private final Declaration loop;
  private final Map<Job, Step> steps = new IdentityHashMap<>();
  private Consumer<Iteration> listener = System.out::println;

  /** How a loop ended. */
  public static final class Result {
    private final int iterations;
    private final boolean converged;
    private final Path output;

    Result(int iterations, boolean converged, Path output) {
      this.output = output;
      this.iterations = iterations;
      this.converged = converged;
    }

    /** The number of the last iteration, whose outputs remain. */
    public int getIterations() {
      return iterations;
    }

    /** Whether the distance ended the loop. */
    public boolean isConverged() {
      return converged;
    }

    /** The final job's output, or else the last iteration's result; null if no job names one. */
    public Path getOutput() {
      return output;
    }
  }

  public Loop(Configuration conf, String name) {
    loop = new Declaration(conf, name);
  }

  private Step stepOf(Job job) {
    if (!steps.containsKey(job)) {
      boolean taken = loop.steps.stream().anyMatch(step -> step.name.equals(job.getJobName()));
      Step step =
          new JobStep(taken ? job.getJobName() + " #" + (steps.size() + 1) : job.getJobName(), job);
      steps.put(job, step);
      loop.steps.add(step);
    }
    return steps.get(job);
  }

  /** Adds a job. Every other method that takes one adds it too. */
  public Loop addJob(Job job) {
    stepOf(job);
    return this;
  }

  /** In each iteration, {@code dst} reads the output of {@code src}, and so runs after it. */
  public Loop addDep(Job src, Job dst) {
    Step first = stepOf(src);
    stepOf(dst).after.add(first);
    return this;
  }

  /** Every iteration reads this, so its bytes stay cached until the loop ends. */
  public Loop addInvariant(Path path) {
    loop.invariants.add(new Declared(path.toString(), "addInvariant: "));
    return this;
  }

  /**
   * The job's mapper gives the same output for this input in every iteration, so that output is
   * shuffled once and kept. True of a join; false of k-means.
   */
  public Loop reuseMapOutput(Job job, Path path) {
    stepOf(job).reused.add(new Declared(path.toString(), "reuseMapOutput: "));
    return this;
  }

  /** Keeps the job's output of every iteration. Otherwise only the last remains. */
  public Loop keepOutputs(Job job) {
    stepOf(job).keepsOutputs = true;
    return this;
  }

  /** The default is 1. */
  public Loop setMaxIterations(int iterations) {
    if (iterations < 1) {
      throw new IllegalArgumentException("a loop has at least 1 iteration, not " + iterations);
    }
    loop.maxIterations = iterations;
    return this;
  }

  /** Ends the loop after the first iteration in which the job's distance is at most this. */
  public Loop stopWhen(Job job, Distance distance, double threshold) {
    if (Double.isNaN(threshold)) {
      throw new IllegalArgumentException("the threshold is not a number");
    }
    loop.measured = stepOf(job);
    loop.distance = distance;
    loop.threshold = threshold;
    return this;
  }

  /**
   * Makes it a failure to reach the last iteration without converging: {@link #run} then throws
   * {@link NotConvergedException}, and leaves out the final job.
   */
  public Loop setMustConverge(boolean mustConverge) {
    loop.mustConverge = mustConverge;
    return this;
  }

  /** Runs once before the first iteration, with 0 for {@link #ITERATION}. Its output stays. */
  public Loop setSetupJob(Job job) {
    loop.setup = new JobStep(job.getJobName(), job);
    return this;
  }

  /** Runs once after the last iteration, with that one's number for {@link #ITERATION}. */
  public Loop setFinalJob(Job job) {
    loop.last = new JobStep(job.getJobName(), job);
    return this;
  }

  /** Goes on after the last finished iteration of an earlier run, if there was one. */
  public Loop setResume(boolean resume) {
    loop.resume = resume;
    return this;
  }

  /** Is told of each finished iteration. The default prints its line. */
  public Loop setListener(Consumer<Iteration> newListener) {
    listener = newListener;
    return this;
  }

  /** Checks the loop and prints what it would run. */
  public void dryRun() throws IOException {
    new Driver(loop, listener, new Summary(loop, null)).dryRun(System.out);
  }

  /**
   * Runs the loop. If a job fails, the thread is interrupted or the JVM is signalled, the running
   * jobs are killed and the loop can be resumed.
   *
   * @throws LoopRefusedException before any job starts, if the declaration cannot work
   */
  public Result run() throws IOException, InterruptedException {
    return new Driver(loop, listener, new Summary(loop, null)).run();
  }
}

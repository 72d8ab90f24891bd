package io.memloop.hadoop.loop;

import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;

/** A step that only makes its output directory, on the local disk. */
final class FakeStep extends Step {
  interface Work {
    void run(int iteration, Counts counts, CountDownLatch stop)
        throws IOException, InterruptedException;
  }

  Work work = (iteration, counts, stop) -> {};
  boolean makesOutput = true;

  final List<String> arguments = new ArrayList<>();

  private final Declaration loop;

  /** Joins {@code loop}. Its paths are relative to that loop's home. */
  FakeStep(Declaration loop, String name, String output, Step... after) {
    super(name, name + ": ", new Declared(loop.conf.get("home") + "/" + output, name + ": "));
    this.loop = loop;
    this.after.addAll(Arrays.asList(after));
    loop.steps.add(this);
  }

  /** The local file system, but with the home directory that the key {@code home} names. */
  public static final class Homely extends RawLocalFileSystem {
    @Override
    public Path getHomeDirectory() {
      return makeQualified(new Path(getConf().get("home")));
    }
  }

  static Declaration loopIn(java.nio.file.Path home, int iterations) {
    Configuration conf = new Configuration();
    conf.set("home", home.toString());
    conf.set("fs.file.impl", Homely.class.getName());
    conf.setBoolean("fs.file.impl.disable.cache", true);
    Declaration loop = new Declaration(conf, "test");
    loop.maxIterations = iterations;
    return loop;
  }

  FakeStep reading(String input) {
    inputs.add(new Declared(loop.conf.get("home") + "/" + input, origin));
    return this;
  }

  @Override
  void run(StepRun run, Map<String, String> stepKeys, CountDownLatch stop)
      throws IOException, InterruptedException {
    Path path = output.at(run.iteration, loop.conf);
    if (makesOutput) {
      path.getFileSystem(loop.conf).mkdirs(path);
    }
    work.run(run.iteration, run.counts, stop);
  }

  @Override
  List<String> arguments() {
    return arguments;
  }

  @Override
  String describe(int iteration) {
    return name;
  }
}

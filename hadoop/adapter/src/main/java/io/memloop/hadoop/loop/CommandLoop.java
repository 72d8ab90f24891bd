package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.contract.Binder;
import io.memloop.hadoop.contract.Messages.CounterName;
import io.memloop.hadoop.contract.Messages.LoopOrder;
import io.memloop.hadoop.contract.Messages.LoopPath;
import io.memloop.hadoop.contract.Messages.LoopStep;
import io.memloop.hadoop.contract.Messages.LoopStop;
import java.io.File;
import java.io.IOException;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * The second half of {@code memloop run}, which has read the loop's file and sends it here as JSON
 * on standard input. One driver so serves both ways of declaring a loop.
 */
public final class CommandLoop {
  private static final int LATEST_VERSION = 2;

  private CommandLoop() {}

  public static void main(String[] arguments) throws InterruptedException {
    try {
      run(Binder.fromJson(Json.read(System.in), LoopOrder.class));
    } catch (IOException | IllegalArgumentException e) {
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        Driver.say(e.getMessage());
        System.exit(
            e instanceof LoopRefusedException ? 2 : e instanceof NotConvergedException ? 3 : 1);
      }
    }
  }

  private static void run(LoopOrder order) throws IOException, InterruptedException {
    if (order.version > LATEST_VERSION) {
      throw new IOException("the memloop command is of a later version than MemLoop's jar");
    }
    Declaration loop = declare(order, new JobConf());
    boolean json = order.json;
    Consumer<Iteration> printer = done -> System.out.println(json ? done.toJson() : done);
    if (order.dryRun) {
      new Driver(loop, printer, new Summary(loop, null)).dryRun(json ? System.err : System.out);
      return;
    }
    Summary summary = new Summary(loop, order.summary.isEmpty() ? null : Paths.get(order.summary));
    try {
      loop.logs.root();
      new Driver(loop, printer, summary).run();
    } catch (IOException | IllegalArgumentException e) {
      if (summary.error == null) {
        summary.outcome = e instanceof LoopRefusedException ? "refused" : "failed";
        summary.error = e.getMessage();
        summary.write();
      }
      throw e;
    }
    if (loop.logs.directory() != null) {
      Driver.say("the steps' output is in " + loop.logs.directory());
    }
    Driver.say(
        summary.outcome.replace('-', ' ')
            + " after "
            + summary.iterations
            + " iteration(s)"
            + (summary.result == null ? "" : "; the result is in " + summary.result));
  }

  private static Declaration declare(LoopOrder order, Configuration conf) {
    File directory = new File(order.directory);
    Map<String, String> restored = new HashMap<>();
    order.userEnvironment.forEach(variable -> restored.put(variable.name, variable.value));
    Declaration loop = new Declaration(conf, order.name);
    loop.maxIterations = order.maxIterations;
    loop.resume = order.resume;
    loop.invariants.addAll(paths(order.invariant));
    order.showCounters.forEach(counter -> loop.shownCounters.add(counter(counter)));
    Map<String, Step> byName = new HashMap<>();
    loop.mustConverge = order.mustConverge;
    loop.logs =
        new StepLogs(order.name, order.logDir, order.logLimit, order.follow ? System.err : null);
    Function<LoopStep, Step> declared =
        entry -> step(entry, new Command(entry.command, directory, restored), loop.logs);
    loop.setup = order.setupStep == null ? null : declared.apply(order.setupStep);
    loop.last = order.finalStep == null ? null : declared.apply(order.finalStep);
    for (LoopStep entry : order.steps) {
      Step step = declared.apply(entry);
      byName.put(step.name, step);
      loop.steps.add(step);
    }
    for (LoopStep entry : order.steps) {
      entry.after.forEach(name -> byName.get(entry.name).after.add(byName.get(name)));
    }
    LoopStop stop = order.stop;
    if (stop != null) {
      loop.measured = byName.get(stop.step);
      loop.threshold = stop.threshold;
      loop.distance =
          new Distance(
              stop.distance,
              stop.counter == null ? null : counter(stop.counter),
              stop.command.isEmpty() ? null : new Command(stop.command, directory, restored));
    }
    return loop;
  }

  private static Step step(LoopStep entry, Command command, StepLogs logs) {
    Declared output = entry.output == null ? null : path(entry.output);
    Step step = new CommandStep(entry.name, entry.origin, output, command, logs);
    step.inputs.addAll(paths(entry.inputs));
    step.reused.addAll(paths(entry.reuseMapOutput));
    step.keepsOutputs = entry.keep;
    return step;
  }

  private static String[] counter(CounterName counter) {
    return new String[] {counter.group, counter.name};
  }

  private static Declared path(LoopPath path) {
    return new Declared(path.path, path.origin);
  }

  private static List<Declared> paths(List<LoopPath> paths) {
    List<Declared> declared = new ArrayList<>();
    paths.forEach(path -> declared.add(path(path)));
    return declared;
  }
}

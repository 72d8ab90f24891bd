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
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * The second half of {@code memloop run}, which has read the loop's file and sends it here as JSON
 * on standard input. One driver so serves both ways of declaring a loop.
 */
public final class CommandLoop {
  private static final int VERSION = 1;

  private CommandLoop() {}

  public static void main(String[] arguments) throws InterruptedException {
    try {
      run(Binder.fromJson(Json.read(System.in), LoopOrder.class));
    } catch (IOException | IllegalArgumentException e) {
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        Driver.say(e.getMessage());
        System.exit(e instanceof LoopRefusedException ? 2 : 1);
      }
    }
  }

  private static void run(LoopOrder order) throws IOException, InterruptedException {
    if (order.version != VERSION) {
      throw new IOException("the memloop command is of a later version than MemLoop's jar");
    }
    Declaration loop = declare(order, new JobConf());
    boolean json = order.json;
    Driver driver = new Driver(loop, done -> System.out.println(json ? done.toJson() : done));
    if (order.dryRun) {
      driver.dryRun(json ? System.err : System.out);
      return;
    }
    Loop.Result result = driver.run();
    String ending =
        loop.distance == null ? "finished" : result.isConverged() ? "converged" : "not converged";
    Driver.say(ending + " after " + result.getIterations() + " iteration(s)");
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
    for (LoopStep entry : order.steps) {
      Declared output = entry.output == null ? null : path(entry.output);
      Command command = new Command(entry.command, directory, restored);
      Step step = new CommandStep(entry.name, entry.origin, output, command);
      step.inputs.addAll(paths(entry.inputs));
      step.reused.addAll(paths(entry.reuseMapOutput));
      step.keepsOutputs = entry.keep;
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

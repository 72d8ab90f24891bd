package io.memloop.hadoop.loop;

import io.memloop.hadoop.common.Json;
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
      run(Json.read(System.in));
    } catch (IOException | IllegalArgumentException e) {
      if (!ShutdownHookManager.get().isShutdownInProgress()) {
        Driver.say(e.getMessage());
        System.exit(e instanceof LoopRefusedException ? 2 : 1);
      }
    }
  }

  private static void run(Json file) throws IOException, InterruptedException {
    if (file.number("version") != VERSION) {
      throw new IOException("the memloop command is of a later version than MemLoop's jar");
    }
    Declaration loop = declare(file, new JobConf());
    boolean json = file.flag("json");
    Driver driver = new Driver(loop, done -> System.out.println(json ? done.toJson() : done));
    if (file.flag("dry_run")) {
      driver.dryRun(json ? System.err : System.out);
      return;
    }
    Loop.Result result = driver.run();
    String ending =
        loop.distance == null ? "finished" : result.isConverged() ? "converged" : "not converged";
    Driver.say(ending + " after " + result.getIterations() + " iteration(s)");
  }

  private static Declaration declare(Json file, Configuration conf) {
    File directory = new File(file.text("directory"));
    Map<String, String> restored = new HashMap<>();
    for (Json variable : file.objects("user_environment")) {
      restored.put(variable.text("name"), variable.has("value") ? variable.text("value") : null);
    }
    Declaration loop = new Declaration(conf, file.text("name"));
    loop.maxIterations = (int) file.number("max_iterations");
    loop.resume = file.flag("resume");
    loop.invariants.addAll(paths(file.objects("invariant")));
    file.objects("show_counters").forEach(counter -> loop.shownCounters.add(counter(counter)));
    Map<String, Step> byName = new HashMap<>();
    for (Json entry : file.objects("steps")) {
      Declared output = entry.has("output") ? path(entry.object("output")) : null;
      Step step =
          new CommandStep(
              entry.text("name"),
              entry.text("origin"),
              output,
              new Command(entry.texts("command"), directory, restored));
      step.inputs.addAll(paths(entry.objects("inputs")));
      step.reused.addAll(paths(entry.objects("reuse_map_output")));
      step.keepsOutputs = entry.flag("keep");
      byName.put(step.name, step);
      loop.steps.add(step);
    }
    for (Json entry : file.objects("steps")) {
      entry
          .texts("after")
          .forEach(name -> byName.get(entry.text("name")).after.add(byName.get(name)));
    }
    if (file.has("stop")) {
      Json stop = file.object("stop");
      loop.measured = byName.get(stop.text("step"));
      loop.threshold = stop.decimal("threshold");
      loop.distance =
          new Distance(
              stop.has("distance") ? stop.text("distance") : null,
              stop.has("counter") ? counter(stop.object("counter")) : null,
              stop.has("command") ? new Command(stop.texts("command"), directory, restored) : null);
    }
    return loop;
  }

  private static String[] counter(Json counter) {
    return new String[] {counter.text("group"), counter.text("name")};
  }

  private static Declared path(Json path) {
    return new Declared(path.text("path"), path.text("origin"));
  }

  private static List<Declared> paths(List<Json> paths) {
    List<Declared> declared = new ArrayList<>();
    paths.forEach(path -> declared.add(path(path)));
    return declared;
  }
}

package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** A step that runs a command. Its jobs find their keys in its environment. */
final class CommandStep extends Step {
  private final Command command;
  private final StepLogs logs;

  CommandStep(String name, String origin, Declared output, Command command, StepLogs logs) {
    super(name, origin, output);
    this.command = command;
    this.logs = logs;
  }

  @Override
  void run(StepRun run, Map<String, String> stepKeys, CountDownLatch stop)
      throws IOException, InterruptedException {
    String keys = Json.of("keys", stepKeys).object("keys").toAscii();
    StepLog log = logs.open(run.iteration, name);
    run.log = log.path;
    try {
      command.run(run.iteration, Collections.singletonMap(StepKeys.VARIABLE, keys), stop, log, log);
    } finally {
      logs.finish(log);
    }
  }

  @Override
  List<String> arguments() {
    return command.words;
  }

  @Override
  String describe(int iteration) {
    return String.join(" ", command.filled(iteration));
  }
}

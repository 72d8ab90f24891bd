package io.memloop.hadoop.loop;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** A step that runs a command. Its jobs find their keys in its environment. */
final class CommandStep extends Step {
  private final Command command;

  CommandStep(String name, String origin, Declared output, Command command) {
    super(name, origin, output);
    this.command = command;
  }

  @Override
  Counts run(int iteration, Map<String, String> stepKeys, CountDownLatch stop)
      throws IOException, InterruptedException {
    String keys = Json.of("keys", stepKeys).object("keys").toAscii();
    command.run(iteration, Collections.singletonMap(StepKeys.VARIABLE, keys), stop);
    return new Counts();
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

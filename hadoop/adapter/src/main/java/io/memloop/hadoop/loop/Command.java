package io.memloop.hadoop.loop;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.fs.FileUtil;

/** A program and its arguments, with placeholders. Whatever it starts ends with the driver. */
final class Command {
  private static final long POLL_MILLIS = 20;

  /**
   * Runs the command in a process group of its own, which is ended when standard input closes. The
   * kernel closes that pipe even if the driver is killed. The argument is a {@link #script}.
   */
  private static final String LEASH =
      ". \"$1\"; exec 3<&0; trap : TERM;"
          + " (trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 5; kill -KILL 0) >&- 2>&- & leash=$!;"
          + " \"$@\" </dev/null 3<&-; status=$?; kill -KILL $leash; exit $status";

  final List<String> words;

  /** Null for the driver's own. */
  private final File directory;

  /** The user's variables that the driver has other values for. A null value is an unset one. */
  private final Map<String, String> restored;

  Command(List<String> words, File directory, Map<String, String> restored) {
    this.restored = restored;
    this.words = new ArrayList<>(words);
    this.directory = directory;
  }

  List<String> filled(int iteration) {
    List<String> filled = new ArrayList<>(words);
    filled.replaceAll(word -> Declared.fill(word, iteration));
    return filled;
  }

  /**
   * Sets a shell's arguments to the words. They travel in a file as UTF-8, because Java would
   * encode a program's arguments by the locale, and without one put a question mark for all but
   * ASCII.
   */
  private byte[] script(int iteration) throws IOException {
    StringBuilder script = new StringBuilder("set --");
    for (String word : filled(iteration)) {
      if (word.indexOf('\0') >= 0) {
        throw new IOException("its command holds a NUL character");
      }
      script.append(" '").append(word.replace("'", "'\\''")).append('\'');
    }
    return script.append('\n').toString().getBytes(StandardCharsets.UTF_8);
  }

  /** Its standard error goes to {@code messages}, which may be the same log as {@code output}. */
  void run(
      int iteration,
      Map<String, String> environment,
      CountDownLatch stop,
      StepLog output,
      StepLog messages)
      throws IOException, InterruptedException {
    Path scratch = Files.createTempDirectory("memloop-step-");
    Path script = scratch.resolve("words.sh");
    int status;
    try (Outlet out = new Outlet(scratch.resolve("out").toFile(), output);
        Outlet err =
            messages == output ? null : new Outlet(scratch.resolve("err").toFile(), messages)) {
      Files.write(script, script(iteration));
      ProcessBuilder builder =
          new ProcessBuilder(
                  "setsid", "-w", "sh", "-c", LEASH, "sh", script.toAbsolutePath().toString())
              .directory(directory)
              .redirectOutput(out.redirect())
              .redirectError((err == null ? out : err).redirect());
      // A null value removes the variable.
      restored.forEach((name, value) -> builder.environment().compute(name, (same, own) -> value));
      builder.environment().putAll(environment);
      status = await(builder.start(), stop);
    } finally {
      FileUtil.fullyDelete(scratch.toFile());
    }
    if (status != 0) {
      throw new IOException(
          "its command ended with status "
              + status
              + ". Its messages are in "
              + messages.path
              + ", and end:\n"
              + (output == messages ? "" : output.tail())
              + messages.tail());
    }
  }

  private static int await(Process process, CountDownLatch stop)
      throws IOException, InterruptedException {
    try {
      while (!process.waitFor(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        if (stop.getCount() == 0) {
          throw new IOException("it was stopped");
        }
      }
    } finally {
      process.getOutputStream().close();
      process.waitFor();
    }
    return process.exitValue();
  }
}

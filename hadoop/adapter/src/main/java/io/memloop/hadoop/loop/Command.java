package io.memloop.hadoop.loop;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** A program and its arguments, with placeholders. Whatever it starts ends with the driver. */
final class Command {
  private static final long POLL_MILLIS = 20;
  private static final int TAIL_BYTES = 2000;

  /**
   * Runs the command in a process group of its own, which is ended when standard input closes. The
   * kernel closes that pipe even if the driver is killed.
   */
  private static final String LEASH =
      "exec 3<&0; trap : TERM;"
          + " (trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 5; kill -KILL 0) & leash=$!;"
          + " \"$@\" </dev/null 3<&-; status=$?; kill -KILL $leash; exit $status";

  final List<String> words;

  /** Null for the driver's own. */
  private final File directory;

  Command(List<String> words, File directory) {
    this.words = new ArrayList<>(words);
    this.directory = directory;
  }

  List<String> filled(int iteration) {
    List<String> filled = new ArrayList<>(words);
    filled.replaceAll(word -> Declared.fill(word, iteration));
    return filled;
  }

  /** Returns the end of its standard output. Its messages are kept only if it fails. */
  String run(int iteration, Map<String, String> environment, CountDownLatch stop)
      throws IOException, InterruptedException {
    List<String> leashed = new ArrayList<>(Arrays.asList("setsid", "-w", "sh", "-c", LEASH, "sh"));
    leashed.addAll(filled(iteration));
    File output = Files.createTempFile("memloop-step-", ".out").toFile();
    File log = Files.createTempFile("memloop-step-", ".log").toFile();
    boolean keepLog = false;
    try {
      ProcessBuilder builder = new ProcessBuilder(leashed).directory(directory);
      builder.environment().putAll(environment);
      Process process = builder.redirectOutput(output).redirectError(log).start();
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
      keepLog = process.exitValue() != 0;
      if (keepLog) {
        throw new IOException(
            "its command ended with status "
                + process.exitValue()
                + ". Its messages are in "
                + log
                + ", and end:\n"
                + tailOf(output)
                + tailOf(log));
      }
      return tailOf(output);
    } finally {
      Files.delete(output.toPath());
      if (!keepLog) {
        Files.delete(log.toPath());
      }
    }
  }

  private static String tailOf(File file) throws IOException {
    try (RandomAccessFile in = new RandomAccessFile(file, "r")) {
      byte[] tail = new byte[(int) Math.min(TAIL_BYTES, in.length())];
      in.seek(in.length() - tail.length);
      in.readFully(tail);
      return new String(tail, StandardCharsets.UTF_8);
    }
  }
}

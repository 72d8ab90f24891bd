package io.memloop.hadoop.loop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StepLogsTest {
  private static final int LIMIT = 1 << 20;

  @TempDir Path root;

  @Test
  void theOldestLogsOfAnyRunGoAndNothingElse() throws IOException {
    Path own = Files.write(root.resolve("1-notes.log"), new byte[1]);
    StepLogs first = new StepLogs("../a", root.toString(), LIMIT, null);
    StepLog ended = first.open(1, "../step");
    ended.close();
    first.finish(ended);
    StepLog live = new StepLogs("c", root.toString(), LIMIT, null).open(1, "step");
    assertEquals(root, first.directory().getParent());
    StepLogs second = new StepLogs("b", root.toString(), LIMIT, null);
    for (int iteration = 1; iteration <= 20; iteration++) {
      StepLog log = second.open(iteration, "step");
      for (int part = 0; part < 100; part++) {
        log.write(new byte[LIMIT / 100]);
      }
      log.close();
      second.finish(log);
    }
    try (Stream<Path> files = Files.walk(root).filter(Files::isRegularFile)) {
      assertTrue(files.mapToLong(file -> file.toFile().length()).sum() <= LIMIT);
    }
    assertTrue(Files.exists(own) && Files.exists(second.directory().resolve("20-step.log.1")));
    assertFalse(Files.exists(first.directory()));
    assertTrue(Files.exists(live.path));
  }

  @Test
  void aFollowerGetsWholeLinesAndTheTailOutlivesARotation() throws IOException {
    ByteArrayOutputStream seen = new ByteArrayOutputStream();
    StepLog log = new StepLog(root.resolve("log"), 10, "> ", new PrintStream(seen));
    for (String piece : new String[] {"one\ntw", "o\nthree", "\nend"}) {
      log.write(piece.getBytes(UTF_8));
    }
    assertEquals("one\ntwo\nthree\nend", log.tail());
    log.close();
    assertEquals("> one\n> two\n> three\n> end\n", seen.toString());
  }
}

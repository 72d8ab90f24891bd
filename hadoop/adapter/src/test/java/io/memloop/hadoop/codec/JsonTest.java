package io.memloop.hadoop.codec;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class JsonTest {
  /** A read through the mount does this: its helper thread exchanges JSON with the daemon. */
  @Test
  void aStreamMayWaitForAnotherThreadThatParses() throws IOException {
    InputStream source = new ByteArrayInputStream("{\"a\": 1}".getBytes(UTF_8));
    InputStream waiting =
        new InputStream() {
          @Override
          public int read() throws IOException {
            FutureTask<Json> other = new FutureTask<>(() -> Json.parse("{}".getBytes(UTF_8)));
            new Thread(other).start();
            try {
              other.get(20, TimeUnit.SECONDS);
            } catch (Exception e) {
              throw new AssertionError(e);
            }
            return source.read();
          }
        };
    assertEquals(1, Json.read(waiting).number("a"));
  }
}

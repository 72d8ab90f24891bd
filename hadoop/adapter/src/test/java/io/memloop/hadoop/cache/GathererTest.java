package io.memloop.hadoop.cache;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashSet;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;

class GathererTest {
  private final Set<Gatherer> gathering = new HashSet<>();
  private final ByteArrayOutputStream below = new ByteArrayOutputStream();

  @Test
  void writesOfAnySizeArriveInOrder() throws IOException {
    Random random = new Random(0);
    ByteArrayOutputStream direct = new ByteArrayOutputStream();
    try (Gatherer out = new Gatherer(below, gathering)) {
      for (int i = 0; i < 3000; i++) {
        byte[] bytes = new byte[random.nextInt(1 << random.nextInt(16))];
        random.nextBytes(bytes);
        for (OutputStream each : new OutputStream[] {out, direct}) {
          each.write(bytes);
          each.write(i);
        }
        assertEquals(direct.size(), below.size() + out.gathered());
      }
    }
    assertArrayEquals(direct.toByteArray(), below.toByteArray());
    assertTrue(gathering.isEmpty());
  }

  @Test
  void onceStoppedItHoldsNothingBack() throws IOException {
    Gatherer out = new Gatherer(below, gathering);
    out.write(1);
    assertEquals(0, below.size());
    out.stop();
    out.write(new byte[2]);
    assertEquals(3, below.size());
  }

  @Test
  void bytesThatWereLostFailTheClose() throws IOException {
    OutputStream full =
        new OutputStream() {
          @Override
          public void write(int value) throws IOException {
            throw new IOException("quota");
          }
        };
    Gatherer out = new Gatherer(full, gathering);
    out.write(1);
    out.stop();
    assertEquals("quota", assertThrows(IOException.class, out::close).getMessage());
  }
}

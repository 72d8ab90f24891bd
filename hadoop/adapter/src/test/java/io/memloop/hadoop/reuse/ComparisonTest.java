package io.memloop.hadoop.reuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ComparisonTest {
  private static Comparison.Source records(String text) {
    Iterator<String> records = Arrays.asList(text.split(";")).iterator();
    return () -> records.hasNext() ? records.next().split("=") : null;
  }

  private static double distance(String kind, String before, String after) throws IOException {
    Comparison comparison = new Comparison(kind, new Configuration(false));
    comparison.add(records(before), records(after), () -> {});
    return comparison.distance();
  }

  @ParameterizedTest
  @CsvSource({
    "sum, a=1;b=2, b=5;a=0.5, 3.5",
    "sum, a=1;gone=2, a=1;new=-4, 6",
    "max, a=1 10;b=2 2, a=2 3;b=2 2, 7",
    "sum, a=inf, a=Infinity, 0",
    "changed, a=x;a=y;b=z, b=z;a=y;a=x, 0",
    "changed, a=x;b=y, a=x;b=z;c=z, 2",
    "changed, a=x;b=y, a=x, 1",
    "changed, a=x;gone=y, a=x;new=y, 2"
  })
  void recordsAreMatchedByKey(String kind, String before, String after, double wanted)
      throws IOException {
    assertEquals(wanted, distance(kind, before, after));
  }

  @Test
  void reportsAreRefusedIfAKeyMayHaveMovedBetweenPartitions() {
    Json lost = Json.of("distance", 1, "lost", true, "previous_files", 1, "files", 1);
    Json gained = Json.of("distance", 2, "gained", true, "previous_files", 1, "files", 1);
    Comparison total = new Comparison("sum", new Configuration(false));
    assertFalse(LocalComparison.gather(Arrays.asList(lost, gained), 2, 2, total));
    assertFalse(LocalComparison.gather(Arrays.asList(gained), 2, 2, total));
    assertTrue(LocalComparison.gather(Arrays.asList(gained, gained), 2, 2, total));
    assertEquals(4, total.distance());
  }

  @Test
  void aValueThatIsNoNumberIsNamed() {
    Exception refusal =
        assertThrows(IllegalArgumentException.class, () -> distance("sum", "a=1", "a=one"));
    assertTrue(refusal.getMessage().contains("the key 'a' has 'one'"));
  }
}

package io.memloop.hadoop.reuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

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
  void aValueThatIsNoNumberIsNamed() {
    Exception refusal =
        assertThrows(IllegalArgumentException.class, () -> distance("sum", "a=1", "a=one"));
    assertTrue(refusal.getMessage().contains("the key 'a' has 'one'"));
  }
}

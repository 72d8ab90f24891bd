package io.memloop.hadoop.cache;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class StreamsTest {
  @Test
  void allContainersOfAJobNameOneApplication() {
    assertEquals("application_17_0004", Streams.applicationOf("container_17_0004_01_000002"));
    assertEquals("application_17_0004", Streams.applicationOf("container_e09_17_0004_02_000007"));
    assertEquals("", Streams.applicationOf(null));
  }
}

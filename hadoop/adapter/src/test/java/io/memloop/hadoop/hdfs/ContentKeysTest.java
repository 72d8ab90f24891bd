package io.memloop.hadoop.hdfs;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.junit.jupiter.api.Test;

class ContentKeysTest {
  /** The daemon's own test has the same vector. */
  @Test
  void aKeyIsTheDaemons() {
    ExtendedBlock last = new ExtendedBlock("BP-1", 1073741825L, 12, 1001);
    assertEquals("1e72d521de68f35092c000b758aff304", ContentKeys.of(last, 12));
  }
}

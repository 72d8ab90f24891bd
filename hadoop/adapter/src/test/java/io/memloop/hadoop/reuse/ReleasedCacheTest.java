package io.memloop.hadoop.reuse;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.memloop.hadoop.proxy.Interpose;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.Reporter;
import org.junit.jupiter.api.Test;

/** The reduce input cache that the first release made of {@code FACTS} in tests/releases/. */
class ReleasedCacheTest {
  private final Path cache = new Path(new File("../../tests/released/5d33629/loop-state").toURI());
  private final FileSystem fs = FileSystem.getLocal(new Configuration(false));

  ReleasedCacheTest() throws IOException {}

  @Test
  void thePartitionHasEveryRecord() throws IOException {
    Path file = Manifest.partition(cache, 0);
    PartitionFile records = new PartitionFile(fs.open(file), fs.getFileStatus(file).getLen());
    List<String> read = new ArrayList<>();
    while (records.next()) {
      read.add(Text.readString(records.getKey()) + " " + Text.readString(records.getValue()));
    }
    records.close();
    Collections.sort(read);
    assertEquals(asList("LongValueSum:ant 301", "LongValueSum:bee 20"), read);
  }

  @Test
  void theManifestGivesTheCountersOfItsMaps() throws IOException {
    Map<Object, Object> counted = new HashMap<>();
    Reporter reporter =
        Interpose.on(
            Reporter.class,
            Reporter.NULL,
            (method, arguments, proceed) -> counted.put(arguments[1], arguments[2]));
    Manifest.replayCounters(fs, cache, reporter);
    assertEquals(3L, counted.get("MAP_INPUT_RECORDS"));
    assertEquals(3L, counted.get("MAP_OUTPUT_RECORDS"));
    assertEquals(1L, counted.get("maps"));
    assertEquals(1L, counted.get("MAPS_SKIPPED"));
  }
}

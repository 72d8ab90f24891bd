package io.memloop.hadoop.reuse;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.junit.jupiter.api.Test;

class StoredCountersTest {
  private static Counters map(String own, long records) {
    Counters counters = new Counters();
    counters.addGroup("own", "Our group").addCounter(own, "The " + own, records - 1);
    counters.findCounter(TaskCounter.MAP_INPUT_RECORDS).setValue(records);
    counters.findCounter(TaskCounter.COMBINE_OUTPUT_RECORDS).setValue(2);
    return counters;
  }

  @Test
  void eachMapGetsItsOwnCountersWithTheirLabelsButNoResources() throws IOException {
    List<Counters> ran = Arrays.asList(map("a", 1), map("b", 5));
    ran.get(0).findCounter(TaskCounter.CPU_MILLISECONDS).setValue(9);
    ran.get(0).findCounter("hdfs", FileSystemCounter.BYTES_READ).setValue(9);
    StoredCounters stored = new StoredCounters(ran);
    Json file = Json.parse(Json.of("totals", stored.totals(), "maps", stored.values()).toBytes());
    assertEquals(
        Arrays.asList(map("a", 1), map("b", 5)).toString(),
        StoredCounters.read(file.objects("totals"), file.objects("maps"), 2).toString());
  }

  @Test
  void theTotalsOfVersionOneGoToTheFirstMap() {
    Counts totals = new Counts().add(map("a", 7));
    List<Counters> maps = StoredCounters.read(totals.toJson(), new ArrayList<>(), 2);
    assertEquals(6, maps.get(0).findCounter("own", "a").getValue());
    assertEquals(7, maps.get(0).findCounter(TaskCounter.MAP_INPUT_RECORDS).getValue());
    assertEquals(0, maps.get(1).countCounters());
  }
}

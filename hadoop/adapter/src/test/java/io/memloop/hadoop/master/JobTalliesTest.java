package io.memloop.hadoop.master;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.junit.jupiter.api.Test;

class JobTalliesTest {
  @Test
  void onlyGroupsOtherThanHadoopsTakeRoom() {
    Counters counters = new Counters();
    counters.findCounter(TaskCounter.MAP_INPUT_RECORDS).setValue(1);
    counters.findCounter("hdfs", FileSystemCounter.BYTES_READ).setValue(1);
    counters.findCounter("own", "a").setValue(1);
    assertTrue(JobTallies.haveRoom(counters, 7, 8, 2));
    assertFalse(JobTallies.haveRoom(counters, 7, 7, 2));
    assertFalse(JobTallies.haveRoom(counters, 7, 8, 1));
  }
}

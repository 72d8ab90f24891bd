package io.memloop.hadoop.master;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.memloop.hadoop.MemLoopCounter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.junit.jupiter.api.Test;

class CounterLimitsTest {
  private static boolean isExceeded(int mostCounters, int mostGroups) {
    Configuration job = new Configuration(false);
    job.setInt(MRJobConfig.COUNTERS_MAX_KEY, mostCounters);
    job.setInt(MRJobConfig.COUNTER_GROUPS_MAX_KEY, mostGroups);
    CounterLimits room = new CounterLimits(job);
    for (String name : new String[] {"a", "b", "a"}) {
      Counters task = new Counters();
      task.findCounter(TaskCounter.MAP_INPUT_RECORDS).setValue(1);
      task.findCounter("hdfs", FileSystemCounter.BYTES_READ).setValue(1);
      task.findCounter("own", name).setValue(1);
      room.add(task);
      room.add(MemLoopCounter.FALLBACKS);
    }
    return room.isExceeded();
  }

  @Test
  void eachNameOutsideHadoopsGroupsTakesRoomOnce() {
    assertFalse(isExceeded(3, 2));
    assertTrue(isExceeded(2, 2));
    assertTrue(isExceeded(3, 1));
  }
}

package io.memloop.hadoop.submit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.junit.jupiter.api.Test;

class JobDigestsTest {
  private static Configuration job(String key, String value) {
    Configuration job = new Configuration(false);
    job.set(key, value);
    return job;
  }

  @Test
  void aNumberInACommandIsOtherCodeButTheSameStep() throws IOException {
    Configuration first = job("stream.map.streamprocessor", "map.py+1+0.5");
    Configuration second = job("stream.map.streamprocessor", "map.py+12+1e-05");
    assertEquals(JobDigests.step(first), JobDigests.step(second));
    assertNotEquals(JobDigests.code(first), JobDigests.code(second));
  }

  @Test
  void theMappersOfSeveralInputsCountAndTheirPathsDoNot() {
    String key = MultipleInputs.DIR_MAPPERS;
    String step = JobDigests.step(job(key, "/edges;Map1,/first;Map2"));
    assertEquals(step, JobDigests.step(job(key, "/edges;Map1,/first;Map2,/second;Map2")));
    assertNotEquals(step, JobDigests.step(job(key, "/edges;Map1,/first;Map3")));
  }
}

package io.memloop.hadoop.sort;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.junit.jupiter.api.Test;

class InstallTest {
  private static final String COLLECTORS = MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR;

  @Test
  void hadoopsOwnBufferGetsTheGroupingSort() {
    JobConf job = new JobConf();
    GroupingSort.install(job);
    assertEquals(GroupingSort.class.getName(), job.get(MRJobConfig.MAP_SORT_CLASS));
  }

  @Test
  void theNativeCollectorKeepsTheOnlySortThatItAccepts() {
    String own = "org.apache.hadoop.mapred.nativetask.NativeMapOutputCollectorDelegator";
    JobConf job = new JobConf();
    job.set(COLLECTORS, own);
    GroupingSort.install(job);
    MapBuffer.install(job);
    assertEquals("org.apache.hadoop.util.QuickSort", job.get(MRJobConfig.MAP_SORT_CLASS));
    assertArrayEquals(
        new String[] {"io.memloop.hadoop.sort.MapBuffer", own}, job.getStrings(COLLECTORS));
  }
}

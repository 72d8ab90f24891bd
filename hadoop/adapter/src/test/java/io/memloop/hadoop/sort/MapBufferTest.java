package io.memloop.hadoop.sort;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.MapTask.MapOutputBuffer;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Gives the same generated records to Hadoop's buffer and to MemLoop's. */
class MapBufferTest {
  private static final int MANY = 3 * Groups.SAMPLE;

  @TempDir Path directory;

  /** Takes keys that differ only in their last byte for equal, and sorts them backwards. */
  public static final class Coarse extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aAt, int aLength, byte[] b, int bAt, int bLength) {
      return super.compare(b, bAt, bLength - 1, a, aAt, aLength - 1);
    }
  }

  /** A combiner of the older API. It fails at a negative value. */
  public static final class OldSum extends MapReduceBase
      implements Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    public void reduce(
        Text key,
        Iterator<LongWritable> values,
        OutputCollector<Text, LongWritable> out,
        Reporter reporter)
        throws IOException {
      long sum = 0;
      while (values.hasNext()) {
        sum += values.next().get();
      }
      if (sum < 0) {
        throw new IOException("negative");
      }
      out.collect(key, new LongWritable(sum));
    }
  }

  private enum Keys {
    DISTINCT_TEXT(random -> new Text(bytes(random, 10, 256))),
    REPEATED_URLS(random -> new Text("http://www.example.org/page/" + random.nextInt(5000))),
    ZEROS_AND_PREFIXES(random -> new Text(bytes(random, random.nextInt(70), 2))),
    LENGTHS_OF_TWO_BYTES(random -> new Text(bytes(random, 120 + random.nextInt(20), 1))),
    BYTES(random -> new BytesWritable(bytes(random, random.nextInt(6), 256))),
    INTS(random -> new IntWritable(random.nextInt() >> random.nextInt(32))),
    LONGS(random -> new LongWritable(random.nextLong() >> random.nextInt(64))),
    DOUBLES(random -> new DoubleWritable(random.nextInt(9000) - 4500.5)),
    ONE(random -> new Text("same")),
    SOME_HUGE(random -> new Text(bytes(random, random.nextInt(20_000) == 0 ? 1_500_000 : 2, 256)));

    final Function<Random, Writable> next;

    Keys(Function<Random, Writable> next) {
      this.next = next;
    }

    static byte[] bytes(Random random, int length, int kinds) {
      byte[] bytes = new byte[length];
      for (int i = 0; i < length; i++) {
        bytes[i] = (byte) random.nextInt(kinds);
      }
      return bytes;
    }
  }

  private static JobConf job(Keys keys, int megabytes) {
    JobConf job = new JobConf();
    job.setInt(MRJobConfig.IO_SORT_MB, megabytes);
    job.setNumReduceTasks(3);
    job.setMapOutputKeyClass(keys.next.apply(new Random(0)).getClass());
    job.setMapOutputValueClass(LongWritable.class);
    return job;
  }

  /** The partition depends on the value, so that one key is in several. */
  private LocalMap run(boolean ours, JobConf job, Keys keys, int records) throws Exception {
    LocalMap map = start(ours, job);
    Random random = new Random(1);
    for (int i = 0; i < records; i++) {
      map.collector.collect(keys.next.apply(random), new LongWritable(i), i % 7 % 3);
    }
    map.collector.flush();
    return map;
  }

  private LocalMap start(boolean ours, JobConf job) throws Exception {
    return new LocalMap(
        job,
        directory.resolve(ours ? "ours" : "stock"),
        ours ? new GroupingCollector<>() : new MapOutputBuffer<>());
  }

  private void assertSameRecords(JobConf job, Keys keys) throws Exception {
    LocalMap stock = run(false, job, keys, MANY);
    LocalMap ours = run(true, job, keys, MANY);
    assertEquals(MANY, ours.count(TaskCounter.MAP_OUTPUT_RECORDS));
    List<String> expected = stock.sortedRecords();
    List<String> found = ours.sortedRecords();
    assertEquals(MANY, found.size());
    Collections.sort(expected);
    Collections.sort(found);
    assertTrue(expected.equals(found));
    if (keys != Keys.SOME_HUGE) {
      assertEquals(
          stock.count(TaskCounter.MAP_OUTPUT_BYTES), ours.count(TaskCounter.MAP_OUTPUT_BYTES));
    }
  }

  @ParameterizedTest
  @EnumSource(Keys.class)
  void everyRecordIsThereInOrder(Keys keys) throws Exception {
    assertSameRecords(job(keys, 32), keys);
  }

  @ParameterizedTest
  @EnumSource(names = {"DISTINCT_TEXT", "REPEATED_URLS", "LENGTHS_OF_TWO_BYTES", "SOME_HUGE"})
  void whatDoesNotFitSpillsAndIsMerged(Keys keys) throws Exception {
    JobConf job = job(keys, 1);
    job.setCompressMapOutput(keys == Keys.REPEATED_URLS);
    job.setInt(MRJobConfig.IO_SORT_FACTOR, 3);
    assertSameRecords(job, keys);
  }

  @Test
  void theJobsOwnComparatorDecides() throws Exception {
    JobConf job = job(Keys.REPEATED_URLS, 32);
    job.setOutputKeyComparatorClass(Coarse.class);
    assertSameRecords(job, Keys.REPEATED_URLS);
  }

  @ParameterizedTest
  @CsvSource({"0,false", "1,false", "9,true", "20000,false", "20000,true"})
  void aSmallOutputIsHadoopsToTheByte(int records, boolean combines) throws Exception {
    JobConf job = job(Keys.REPEATED_URLS, 32);
    if (combines) {
      job.setCombinerClass(OldSum.class);
    }
    LocalMap stock = run(false, job, Keys.REPEATED_URLS, records);
    LocalMap ours = run(true, job, Keys.REPEATED_URLS, records);
    assertArrayEquals(stock.output(), ours.output());
    for (TaskCounter counter : TaskCounter.values()) {
      assertEquals(stock.count(counter), ours.count(counter), counter.name());
    }
  }

  @ParameterizedTest
  @CsvSource({"true,1", "true,32", "false,1", "false,32"})
  void aCombinerOfEitherApiGivesTheSameSums(boolean isOld, int megabytes) throws Exception {
    JobConf job = job(Keys.REPEATED_URLS, megabytes);
    if (isOld) {
      job.setCombinerClass(OldSum.class);
    } else {
      job.set(MRJobConfig.COMBINE_CLASS_ATTR, LongSumReducer.class.getName());
    }
    LocalMap ours = run(true, job, Keys.REPEATED_URLS, MANY);
    assertEquals(sums(run(false, job, Keys.REPEATED_URLS, MANY)), sums(ours));
    assertTrue(ours.sortedRecords().size() < MANY / 2);
  }

  private static Map<String, Long> sums(LocalMap map) throws IOException {
    Map<String, Long> sums = new TreeMap<>();
    for (String record : map.sortedRecords()) {
      int at = record.lastIndexOf(' ');
      sums.merge(record.substring(0, at), Long.parseLong(record.substring(at + 1)), Long::sum);
    }
    return sums;
  }

  @Test
  void aWrongRecordIsRefusedInHadoopsWords() throws Exception {
    List<List<String>> messages = new ArrayList<>();
    for (boolean ours : new boolean[] {false, true}) {
      LocalMap map = start(ours, job(Keys.ONE, 1));
      List<String> said = new ArrayList<>();
      for (Writable[] record :
          new Writable[][] {
            {new IntWritable(), new LongWritable()},
            {new Text("k"), new Text()},
            {new Text("k"), new LongWritable()}
          }) {
        said.add(
            assertThrows(IOException.class, () -> map.collector.collect(record[0], record[1], 3))
                .getMessage());
      }
      map.collector.flush();
      messages.add(said);
    }
    assertEquals(messages.get(0), messages.get(1));
  }

  @Test
  void aFailedSpillFailsTheTaskThoughTheMapperCatchesIt() throws Exception {
    JobConf job = job(Keys.ONE, 1);
    job.setCombinerClass(OldSum.class);
    LocalMap map = start(true, job);
    assertThrows(
        IOException.class,
        () -> {
          for (int i = 0; i < MANY; i++) {
            map.collector.collect(new Text("k"), new LongWritable(-1), 0);
          }
        });
    assertEquals(
        "Spill failed", assertThrows(IOException.class, map.collector::flush).getMessage());
  }

  private static long digestOf(String... keysAndValues) throws IOException {
    Serialized<Text, LongWritable> record = new Serialized<>(job(Keys.ONE, 1), bytes -> {});
    for (String pair : keysAndValues) {
      record.set(new Text(pair.substring(0, 1)), new LongWritable(pair.charAt(1)), pair.length());
    }
    return record.digest;
  }

  @Test
  void theDigestFollowsTheRecordsAndNotTheirOrder() throws IOException {
    assertEquals(digestOf("a1", "b2"), digestOf("b2") + digestOf("a1"));
    assertNotEquals(digestOf("a1", "b2"), digestOf("a2", "b1"));
    assertNotEquals(digestOf("a1", "b2"), digestOf("a1", "b2 in another partition"));
    assertNotEquals(digestOf("a1", "a1"), digestOf());
  }

  @ParameterizedTest
  @CsvSource({
    "map.sort.class,org.apache.hadoop.util.HeapSort",
    "mapreduce.job.map.output.collector.class,NativeMapOutputCollectorDelegator",
    "mapreduce.job.encrypted-intermediate-data,true",
    "mapreduce.task.spill.files.count.limit,5",
    "mapreduce.task.io.sort.mb,2048",
    "mapreduce.map.sort.spill.percent,1.5",
    "memloop.sort.enabled,false"
  })
  void aJobKeepsWhatItHasChosen(String key, String value) {
    JobConf job = new JobConf();
    MapBuffer.install(job);
    assertTrue(MapBuffer.groups(job));
    job.set(key, value);
    MapBuffer.install(job);
    assertFalse(MapBuffer.groups(job));
    assertEquals(2, job.getStrings(MapBuffer.COLLECTORS).length);
  }
}

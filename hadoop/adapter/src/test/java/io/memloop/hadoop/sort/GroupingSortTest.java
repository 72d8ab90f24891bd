package io.memloop.hadoop.sort;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.util.Progress;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** On Hadoop's own buffer, which is small enough here to wrap around and spill several times. */
class GroupingSortTest {
  private static final int PARTITIONS = 3;
  private static final AtomicLong COMPARISONS = new AtomicLong();

  @TempDir Path directory;

  /** Takes keys that differ only in their last byte for equal. */
  public static final class Coarse extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aAt, int aLength, byte[] b, int bAt, int bLength) {
      COMPARISONS.incrementAndGet();
      return super.compare(a, aAt, aLength - 1, b, bAt, bLength - 1);
    }
  }

  /** Gives access to the reporter, which only a task can make. */
  private static final class Host extends MapTask {
    Host() {
      super("job", TaskAttemptID.forName("attempt_1_1_m_000000_0"), 0, null, 1);
    }

    Task.TaskReporter reporter() throws ReflectiveOperationException {
      java.lang.reflect.Constructor<?> make = Task.TaskReporter.class.getDeclaredConstructors()[0];
      make.setAccessible(true);
      return (Task.TaskReporter) make.newInstance(this, new Progress(), null);
    }
  }

  /** Each record as its partition, its key but for the last byte, that byte and its value. */
  private List<String> sorted(boolean grouping, int records, int distinct) throws Exception {
    JobConf conf = new JobConf();
    conf.set("mapreduce.cluster.local.dir", directory.resolve("" + grouping).toString());
    conf.setInt("mapreduce.task.io.sort.mb", 1);
    conf.setNumReduceTasks(PARTITIONS);
    conf.setMapOutputKeyClass(Text.class);
    conf.setMapOutputValueClass(IntWritable.class);
    conf.setOutputKeyComparatorClass(Coarse.class);
    if (grouping) {
      conf.set("map.sort.class", GroupingSort.class.getName());
    }
    Host task = new Host();
    task.setConf(conf);
    java.lang.reflect.Field phase = MapTask.class.getDeclaredField("sortPhase");
    phase.setAccessible(true);
    phase.set(task, new Progress());
    MapOutputCollector<Text, IntWritable> buffer = new MapTask.MapOutputBuffer<>();
    buffer.init(new MapOutputCollector.Context(task, conf, task.reporter()));
    Random random = new Random(0);
    COMPARISONS.set(0);
    for (int i = 0; i < records; i++) {
      Text key = new Text("key" + random.nextInt(distinct));
      buffer.collect(key, new IntWritable(i), random.nextInt(PARTITIONS));
    }
    buffer.flush();
    return output(conf, task);
  }

  private static List<String> output(JobConf conf, MapTask task) throws Exception {
    List<String> lines = new ArrayList<>();
    SpillRecord index = new SpillRecord(task.getMapOutputFile().getOutputIndexFile(), conf);
    DataInputBuffer bytes = new DataInputBuffer();
    for (int partition = 0; partition < PARTITIONS; partition++) {
      IndexRecord part = index.getIndex(partition);
      FSDataInputStream in =
          FileSystem.getLocal(conf).getRaw().open(task.getMapOutputFile().getOutputFile());
      in.seek(part.startOffset);
      IFile.Reader<Text, IntWritable> reader =
          new IFile.Reader<>(conf, in, part.partLength, null, null);
      while (reader.nextRawKey(bytes)) {
        String key = Text.readString(bytes);
        reader.nextRawValue(bytes);
        lines.add(partition + key.replaceFirst(".$", " $0 ") + bytes.readInt());
      }
      reader.close();
    }
    return lines;
  }

  @ParameterizedTest
  @CsvSource({
    "0, 1, false",
    "2, 1, false",
    "9, 1, false",
    "100000, 500, true",
    "100000, 5000, false",
    "50000, 999999, false"
  })
  void theOrderIsHadoops(int records, int distinct, boolean saves) throws Exception {
    List<String> theirs = sorted(false, records, distinct);
    long theirComparisons = COMPARISONS.get();
    List<String> ours = sorted(true, records, distinct);
    assertTrue(!saves || COMPARISONS.get() < theirComparisons / 2);
    assertEquals(records, ours.size());
    for (int i = 0; i < records; i++) {
      assertEquals(theirs.get(i).split(" ")[0], ours.get(i).split(" ")[0]);
    }
    Collections.sort(theirs);
    Collections.sort(ours);
    assertEquals(theirs, ours);
  }
}

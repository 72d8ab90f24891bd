package io.memloop.hadoop.sort;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.compress.DefaultCodec;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.ReflectionUtils;

/** A collector in a map task of Hadoop's that never runs, and its output as Hadoop reads it. */
final class LocalMap {
  final MapOutputCollector<Object, Object> collector;

  private final JobConf job;
  private final MapTask task =
      new MapTask("job", TaskAttemptID.forName("attempt_1_1_m_000000_0"), 0, null, 1);
  private final Task.TaskReporter reporter;

  LocalMap(JobConf template, Path directory, MapOutputCollector<Object, Object> collector)
      throws ReflectiveOperationException, IOException {
    this.collector = collector;
    job = new JobConf(template);
    job.set("mapreduce.cluster.local.dir", directory.toString());
    task.setConf(job);
    Field phase = MapTask.class.getDeclaredField("sortPhase");
    phase.setAccessible(true);
    phase.set(task, new Progress());
    Constructor<?> make = Task.TaskReporter.class.getDeclaredConstructors()[0];
    make.setAccessible(true);
    reporter = (Task.TaskReporter) make.newInstance(task, new Progress(), null);
    collector.init(new MapOutputCollector.Context(task, job, reporter));
  }

  long count(TaskCounter counter) {
    return reporter.getCounter(counter).getValue();
  }

  byte[] output() throws IOException {
    return Files.readAllBytes(Paths.get(task.getMapOutputFile().getOutputFile().toUri().getPath()));
  }

  /** Each as its partition, its key's hash and its value. It checks their order. */
  List<String> sortedRecords() throws IOException {
    SpillRecord index = new SpillRecord(task.getMapOutputFile().getOutputIndexFile(), job);
    RawComparator<?> order = job.getOutputKeyComparator();
    List<String> records = new ArrayList<>();
    for (int partition = 0; partition < index.size(); partition++) {
      IndexRecord at = index.getIndex(partition);
      FSDataInputStream in =
          FileSystem.getLocal(job).getRaw().open(task.getMapOutputFile().getOutputFile());
      in.seek(at.startOffset);
      DefaultCodec codec =
          job.getCompressMapOutput() ? ReflectionUtils.newInstance(DefaultCodec.class, job) : null;
      IFile.Reader<Object, Object> reader = new IFile.Reader<>(job, in, at.partLength, codec, null);
      DataInputBuffer read = new DataInputBuffer();
      for (byte[] last = null; reader.nextRawKey(read); ) {
        byte[] key = Arrays.copyOf(read.getData(), read.getLength());
        assertTrue(last == null || order.compare(last, 0, last.length, key, 0, key.length) <= 0);
        last = key;
        reader.nextRawValue(read);
        String value = Long.toString(read.readLong());
        records.add(partition + " " + Arrays.hashCode(key) + "/" + key.length + " " + value);
      }
      assertTrue(reader.bytesRead == at.rawLength);
      reader.close();
    }
    return records;
  }
}

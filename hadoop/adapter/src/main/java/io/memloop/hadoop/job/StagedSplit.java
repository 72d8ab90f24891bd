package io.memloop.hadoop.job;

import io.memloop.hadoop.codec.Digest;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.serializer.Deserializer;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.split.JobSplit;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;

/** The input of one map task, as the client has written it to the job's staging directory. */
public final class StagedSplit {
  private final JobSplit.TaskSplitMetaInfo meta;

  /** The ranges of files in it, through the wrappers of {@code MultipleInputs}, Pig and Hive. */
  public final List<FileSplit> pieces = new ArrayList<>();

  /** The class of a part of it that is not known to be made of files; null if it has none. */
  public String opaque;

  /**
   * Null unless it is just one range, as Hadoop's older API makes them. Then it names the format
   * and the mapper under {@code MultipleInputs}, and is otherwise empty.
   */
  public String rangeReader;

  /** Covers its class, its ranges and, under {@code MultipleInputs}, its format and mapper. */
  public final String digest;

  private StagedSplit(JobSplit.TaskSplitMetaInfo meta, byte[] all, Configuration conf)
      throws IOException {
    this.meta = meta;
    int start = (int) meta.getStartOffset();
    DataInputBuffer in = new DataInputBuffer();
    in.reset(all, start, all.length - start);
    try {
      addPieces(deserialize(conf.getClassByName(Text.readString(in)), in, conf), "");
    } catch (ReflectiveOperationException e) {
      throw new IOException("cannot read the job's splits: " + e, e);
    }
    digest = Digest.of(Arrays.copyOfRange(all, start, in.getPosition()));
  }

  private static <T> T deserialize(Class<T> type, DataInputBuffer in, Configuration conf)
      throws IOException {
    Deserializer<T> deserializer = new SerializationFactory(conf).getDeserializer(type);
    deserializer.open(in);
    return deserializer.deserialize(null);
  }

  private void addPieces(Object split, String reader) throws ReflectiveOperationException {
    String type = split.getClass().getName();
    if (type.matches("org\\.apache\\.hadoop\\..*\\.TaggedInputSplit")) {
      String tag = call(split, "getInputFormatClass") + " " + call(split, "getMapperClass");
      addPieces(call(split, "getInputSplit"), reader == null ? null : reader + tag);
    } else if (type.matches("org\\.apache\\.pig\\..*\\.PigSplit")) {
      addEach(split, "getNumPaths", "getWrappedSplit");
    } else if (type.matches("org\\.apache\\.hadoop\\.hive\\..*\\.BucketizedHiveInputSplit")) {
      addEach(split, "getNumSplits", "getSplit");
    } else if (type.matches("org\\.apache\\.hadoop\\.hive\\..*\\$HiveInputSplit")) {
      addPieces(call(split, "getInputSplit"), null);
    } else if (split instanceof FileSplit) {
      pieces.add((FileSplit) split);
    } else if (split instanceof org.apache.hadoop.mapred.FileSplit) {
      org.apache.hadoop.mapred.FileSplit file = (org.apache.hadoop.mapred.FileSplit) split;
      pieces.add(new FileSplit(file.getPath(), file.getStart(), file.getLength(), null));
      rangeReader = split.getClass() == org.apache.hadoop.mapred.FileSplit.class ? reader : null;
    } else if (split instanceof CombineFileSplit) {
      CombineFileSplit files = (CombineFileSplit) split;
      for (int i = 0; i < files.getNumPaths(); i++) {
        pieces.add(new FileSplit(files.getPath(i), files.getOffset(i), files.getLength(i), null));
      }
    } else {
      opaque = type;
    }
  }

  private void addEach(Object wrapper, String count, String getter)
      throws ReflectiveOperationException {
    Method part = wrapper.getClass().getMethod(getter, int.class);
    for (int i = 0, parts = (Integer) call(wrapper, count); i < parts; i++) {
      addPieces(part.invoke(wrapper, i), null);
    }
  }

  /** Some of the wrappers' classes are not public. */
  private static Object call(Object wrapper, String getter) throws ReflectiveOperationException {
    Method method = wrapper.getClass().getMethod(getter);
    method.setAccessible(true);
    return method.invoke(wrapper);
  }

  public String[] hosts() {
    return meta.getLocations();
  }

  /** In the order of the map tasks. */
  public static List<StagedSplit> readAll(JobID job, Path submitDir, Configuration conf)
      throws IOException {
    FileSystem fs = submitDir.getFileSystem(conf);
    List<StagedSplit> splits = new ArrayList<>();
    Path file = JobSubmissionFiles.getJobSplitFile(submitDir);
    byte[] all = new byte[Math.toIntExact(fs.getFileStatus(file).getLen())];
    try (FSDataInputStream in = fs.open(file)) {
      in.readFully(all);
    }
    for (JobSplit.TaskSplitMetaInfo meta :
        SplitMetaInfoReader.readSplitMetaInfo(job, fs, conf, submitDir)) {
      splits.add(new StagedSplit(meta, all, conf));
    }
    return splits;
  }
}

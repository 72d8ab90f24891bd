package io.memloop.hadoop.common;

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

  /** Empty if the split is not made of files. */
  public final List<FileSplit> pieces = new ArrayList<>();

  /** Covers its class, its ranges and, under {@code MultipleInputs}, its format and mapper. */
  public final String digest;

  private StagedSplit(JobSplit.TaskSplitMetaInfo meta, byte[] all, Configuration conf)
      throws IOException {
    this.meta = meta;
    int start = (int) meta.getStartOffset();
    DataInputBuffer in = new DataInputBuffer();
    in.reset(all, start, all.length - start);
    try {
      addPieces(deserialize(conf.getClassByName(Text.readString(in)), in, conf));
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

  private void addPieces(Object split) throws ReflectiveOperationException {
    if (split instanceof FileSplit) {
      pieces.add((FileSplit) split);
    } else if (split instanceof org.apache.hadoop.mapred.FileSplit) {
      org.apache.hadoop.mapred.FileSplit file = (org.apache.hadoop.mapred.FileSplit) split;
      pieces.add(new FileSplit(file.getPath(), file.getStart(), file.getLength(), null));
    } else if (split instanceof CombineFileSplit) {
      CombineFileSplit files = (CombineFileSplit) split;
      for (int i = 0; i < files.getNumPaths(); i++) {
        pieces.add(new FileSplit(files.getPath(i), files.getOffset(i), files.getLength(i), null));
      }
    } else if (split
        .getClass()
        .getName()
        .matches("org\\.apache\\.hadoop\\..*\\.TaggedInputSplit")) {
      // MultipleInputs wraps each split in a class that is not public.
      Method unwrap = split.getClass().getMethod("getInputSplit");
      unwrap.setAccessible(true);
      addPieces(unwrap.invoke(split));
    }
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

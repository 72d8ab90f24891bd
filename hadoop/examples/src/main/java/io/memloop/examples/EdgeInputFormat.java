package io.memloop.examples;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.LineRecordReader;

/**
 * Reads a graph as (source, target) records. A line is one edge, whose further columns are ignored;
 * or, with {@link #ADJACENCY}, a vertex and all its targets. A vertex with none has an empty
 * target.
 */
public final class EdgeInputFormat extends FileInputFormat<Text, Text> {
  static final String ADJACENCY = "edges.adjacency";
  static final String UNDIRECTED = "edges.undirected";

  /** What was not read as an edge. */
  public enum Lines {
    MALFORMED,
    HEADERS
  }

  @Override
  protected boolean isSplitable(JobContext job, Path file) {
    return new CompressionCodecFactory(job.getConfiguration()).getCodec(file) == null;
  }

  @Override
  public RecordReader<Text, Text> createRecordReader(InputSplit split, TaskAttemptContext task) {
    return new Reader();
  }

  private static final class Reader extends RecordReader<Text, Text> {
    private static final int MALFORMED_LINES_LOGGED = 10;

    /** How far down a title may push the header. */
    private static final int TOP_LINES = 5;

    private final LineRecordReader lines = new LineRecordReader();
    private final Deque<String> ends = new ArrayDeque<>();
    private final Text source = new Text();
    private final Text target = new Text();
    private TaskAttemptContext task;
    private Path file;
    private boolean adjacency;
    private boolean undirected;
    private int malformed;

    @Override
    public void initialize(InputSplit split, TaskAttemptContext context) throws IOException {
      task = context;
      file = ((FileSplit) split).getPath();
      Configuration conf = context.getConfiguration();
      adjacency = conf.getBoolean(ADJACENCY, false);
      undirected = conf.getBoolean(UNDIRECTED, false);
      lines.initialize(split, context);
      if (((FileSplit) split).getStart() == 0) {
        takeTop();
      }
    }

    private void takeTop() throws IOException {
      List<List<String>> top = new ArrayList<>();
      for (List<String> line = nextLine();
          line != null;
          line = top.size() < TOP_LINES ? nextLine() : null) {
        top.add(line);
      }
      int header = EdgeLines.headerOf(top);
      if (header >= 0 && !undirected && EdgeLines.namesTargetFirst(top.get(header))) {
        throw new IOException(
            file + " has the header " + top.get(header) + "; put the source column first");
      }
      top.subList(0, Math.max(0, header)).forEach(this::skip);
      top.subList(header + 1, top.size()).forEach(this::take);
      task.getCounter(Lines.HEADERS).increment(header < 0 ? 0 : 1);
    }

    private void skip(List<String> fields) {
      task.getCounter(Lines.MALFORMED).increment(1);
      if (malformed++ < MALFORMED_LINES_LOGGED) {
        System.err.println(file + ": skipped a malformed line: " + fields);
      }
    }

    /** The next line that has any fields; null at the end. */
    private List<String> nextLine() throws IOException {
      while (lines.nextKeyValue()) {
        String line = lines.getCurrentValue().toString();
        if (line.indexOf('\0') >= 0 || line.indexOf('\ufffd') >= 0) {
          throw new IOException(file + " is not UTF-8 text; save it as UTF-8");
        }
        List<String> fields = EdgeLines.fields(line);
        if (!fields.isEmpty()) {
          return fields;
        }
      }
      return null;
    }

    private void take(List<String> fields) {
      List<String> names = adjacency ? fields : fields.subList(0, Math.min(2, fields.size()));
      if (!EdgeLines.areNames(names) || (names.size() < 2 && !adjacency)) {
        skip(fields);
        return;
      }
      if (names.size() == 1) {
        add(names.get(0), "");
      }
      for (String other : names.subList(1, names.size())) {
        add(names.get(0), other);
        if (undirected && !other.equals(names.get(0))) {
          add(other, names.get(0));
        }
      }
    }

    private void add(String from, String to) {
      ends.add(from);
      ends.add(to);
    }

    @Override
    public boolean nextKeyValue() throws IOException {
      while (ends.isEmpty()) {
        List<String> fields = nextLine();
        if (fields == null) {
          return false;
        }
        take(fields);
      }
      source.set(ends.remove());
      target.set(ends.remove());
      return true;
    }

    @Override
    public Text getCurrentKey() {
      return source;
    }

    @Override
    public Text getCurrentValue() {
      return target;
    }

    @Override
    public float getProgress() throws IOException {
      return lines.getProgress();
    }

    @Override
    public void close() throws IOException {
      lines.close();
    }
  }
}

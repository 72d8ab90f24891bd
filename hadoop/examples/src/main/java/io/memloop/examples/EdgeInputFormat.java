package io.memloop.examples;

import static java.util.stream.Collectors.toList;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.LineRecordReader;

/**
 * Reads a graph as (source, target) records. A line is one edge, in the columns that the file's
 * {@link EdgeLayout} gives; or, with {@code --adjacency}, a vertex and all its targets. A vertex
 * with none has an empty target.
 */
public final class EdgeInputFormat extends FileInputFormat<Text, Text> {
  /** The tasks check every file. This many are checked before any job starts. */
  private static final int FILES_CHECKED_FIRST = 20;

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

  /** Fails if the first lines of the first files are ambiguous, or the files disagree. */
  static void check(Configuration conf, Path edges) throws IOException {
    Job job = Job.getInstance(conf);
    addInputPath(job, edges);
    List<EdgeFile> files =
        new EdgeInputFormat()
            .listStatus(job).stream()
                .filter(FileStatus::isFile)
                .map(FileStatus::getPath)
                .sorted()
                .map(path -> new EdgeFile(conf, path))
                .collect(toList());
    for (EdgeFile file : files.subList(0, Math.min(FILES_CHECKED_FIRST, files.size()))) {
      EdgeLayout layout = file.layout();
      if (layout.movesColumns()) {
        checkAgainst(layout, file, files);
        return;
      }
    }
  }

  /** A task sees only its own file, so this reads the first lines of them all. */
  private static void checkAgainst(EdgeLayout layout, EdgeFile headed, List<EdgeFile> files)
      throws IOException {
    for (EdgeFile file : files) {
      try {
        file.layout().checkAgainst(layout, headed.toString());
      } catch (UnclearLineException e) {
        throw file.located(e);
      }
    }
  }

  private static final class Reader extends RecordReader<Text, Text> {
    private static final int MALFORMED_LINES_LOGGED = 10;

    private final LineRecordReader lines = new LineRecordReader();
    private final Deque<String> ends = new ArrayDeque<>();
    private final Text source = new Text();
    private final Text target = new Text();
    private TaskAttemptContext task;
    private EdgeFile file;
    private EdgeLayout layout;
    private boolean undirected;
    private int malformed;

    @Override
    public void initialize(InputSplit split, TaskAttemptContext context) throws IOException {
      task = context;
      file = new EdgeFile(context.getConfiguration(), ((FileSplit) split).getPath());
      layout = file.layout();
      undirected = new EdgeOptions(context.getConfiguration()).undirected;
      lines.initialize(split, context);
    }

    private void take(Line line) throws UnclearLineException {
      List<String> fields = layout.fieldsOf(line);
      if (layout.isHeader(line, fields)) {
        task.getCounter(Lines.HEADERS).increment(1);
        return;
      }
      List<String> names = layout.vertices(line, fields);
      if (names.isEmpty()) {
        task.getCounter(Lines.MALFORMED).increment(1);
        if (malformed++ < MALFORMED_LINES_LOGGED) {
          System.err.println(file + ": skipped a malformed line: " + line.excerpt());
        }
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
        Line line = file.next(lines);
        if (line == null) {
          return false;
        }
        try {
          if (!line.content.isEmpty()) {
            take(line);
          }
        } catch (UnclearLineException e) {
          throw file.located(e);
        }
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

package io.memloop.examples;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;

/**
 * One level of a breadth-first search, as ordinary MapReduce. Nothing here knows MemLoop.
 *
 * <p>Its output has the vertices reached so far, with their depths, in {@code part-*}; and those
 * that the newest of them link to, marked as candidates, in {@code next-*}.
 */
final class DescendantsJob {
  static final String CANDIDATE = "?";

  /** The search is over when there are none. */
  public enum Search {
    CANDIDATES
  }

  private DescendantsJob() {}

  static Job level(Configuration conf, Path edges, Path before, Path after) throws IOException {
    Job job = Join.job(conf, "descendants", edges, after, before);
    job.setReducerClass(LevelReducer.class);
    job.setOutputValueClass(Text.class);
    return job;
  }

  /** Settles each candidate that has not been reached before. */
  public static final class LevelReducer extends Reducer<Text, Text, Text, Text> {
    private final List<byte[]> targets = new ArrayList<>();
    private MultipleOutputs<Text, Text> candidates;

    @Override
    protected void setup(Context context) {
      candidates = new MultipleOutputs<>(context);
      context.getCounter(Search.CANDIDATES).increment(0);
    }

    @Override
    protected void reduce(Text vertex, Iterable<Text> values, Context context)
        throws IOException, InterruptedException {
      String depth = null;
      targets.clear();
      for (Text value : values) {
        if (Join.isRow(value)) {
          depth = Join.row(value);
          if (!depth.startsWith(CANDIDATE)) {
            context.write(vertex, new Text(depth));
            return;
          }
        } else if (value.getLength() > 0) {
          targets.add(Join.target(value));
        }
      }
      if (depth != null) {
        int settled = Integer.parseInt(depth.substring(CANDIDATE.length()));
        context.write(vertex, new Text(Integer.toString(settled)));
        Text deeper = new Text(CANDIDATE + (settled + 1));
        for (byte[] target : targets) {
          candidates.write(new Text(target), deeper, "next");
        }
        context.getCounter(Search.CANDIDATES).increment(targets.size());
      }
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      candidates.close();
    }
  }
}

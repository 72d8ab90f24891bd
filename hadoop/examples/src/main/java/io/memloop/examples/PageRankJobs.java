package io.memloop.examples;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.HashPartitioner;

/**
 * PageRank as ordinary MapReduce: one job lists the vertices, and then each iteration is a join job
 * and a sum job. Nothing here knows MemLoop.
 *
 * <p>Every sum reducer needs three totals: the number of vertices, their whole rank, and the rank
 * of sinks. The join sends them to each partition under keys that sort before any vertex.
 */
final class PageRankJobs {
  static final String DAMPING = "pagerank.damping";

  private static final int VERTICES = 0;
  private static final int RANK = 1;
  private static final int SINK_RANK = 2;

  private PageRankJobs() {}

  /** Gives every vertex the same rank. */
  static Job start(Configuration conf, Path edges, Path ranks) throws IOException {
    Job job = summing(conf, "pagerank-start", edges, ranks);
    job.setInputFormatClass(EdgeInputFormat.class);
    job.setMapperClass(VertexMapper.class);
    job.setReducerClass(StartReducer.class);
    return job;
  }

  /** Divides each vertex's rank among its targets. */
  static Job join(Configuration conf, Path edges, Path ranks, Path shares) throws IOException {
    Job job = Join.job(conf, "pagerank-join", edges, shares, ranks);
    job.setReducerClass(JoinReducer.class);
    job.setOutputValueClass(DoubleWritable.class);
    job.setOutputFormatClass(SequenceFileOutputFormat.class);
    return job;
  }

  static Job sum(Configuration conf, Path shares, Path ranks) throws IOException {
    Job job = summing(conf, "pagerank-sum", shares, ranks);
    job.setInputFormatClass(SequenceFileInputFormat.class);
    job.setReducerClass(RankReducer.class);
    return job;
  }

  private static Job summing(Configuration conf, String name, Path input, Path output)
      throws IOException {
    Job job = Job.getInstance(conf, name);
    job.setJarByClass(PageRankJobs.class);
    job.setCombinerClass(SumCombiner.class);
    job.setPartitionerClass(TotalsPartitioner.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(DoubleWritable.class);
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, output);
    return job;
  }

  private static boolean isTotal(Text key) {
    return key.getBytes()[0] == 0;
  }

  private static double sumOf(Iterable<DoubleWritable> values) {
    double sum = 0;
    for (DoubleWritable value : values) {
      sum += value.get();
    }
    return sum;
  }

  /** Names both ends of each edge. */
  public static final class VertexMapper extends Mapper<Text, Text, Text, DoubleWritable> {
    private final DoubleWritable zero = new DoubleWritable();
    private final Text lastSource = new Text();

    @Override
    protected void map(Text source, Text target, Context context)
        throws IOException, InterruptedException {
      if (!source.equals(lastSource)) {
        lastSource.set(source);
        context.write(source, zero);
      }
      if (target.getLength() > 0) {
        context.write(target, zero);
      }
    }
  }

  /** Writes 1, and leaves it to the first sum job to divide by the whole. */
  public static final class StartReducer
      extends Reducer<Text, DoubleWritable, Text, DoubleWritable> {
    @Override
    protected void reduce(Text vertex, Iterable<DoubleWritable> mentions, Context context)
        throws IOException, InterruptedException {
      context.write(vertex, new DoubleWritable(1));
    }
  }

  /** Writes one share for each edge. */
  public static final class JoinReducer extends Reducer<Text, Text, Text, DoubleWritable> {
    private final double[] totals = new double[3];
    private final List<byte[]> targets = new ArrayList<>();
    private final Text target = new Text();
    private final DoubleWritable share = new DoubleWritable();

    @Override
    protected void reduce(Text vertex, Iterable<Text> values, Context context)
        throws IOException, InterruptedException {
      double rank = 0;
      targets.clear();
      for (Text value : values) {
        if (Join.isRow(value)) {
          rank = Double.parseDouble(Join.row(value));
        } else if (value.getLength() > 0) {
          targets.add(Join.target(value));
        }
      }
      totals[VERTICES]++;
      totals[RANK] += rank;
      totals[SINK_RANK] += targets.isEmpty() ? rank : 0;
      // Keeps a vertex that nothing links to.
      share.set(0);
      context.write(vertex, share);
      share.set(rank / targets.size());
      for (byte[] name : targets) {
        target.set(name);
        context.write(target, share);
      }
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      for (int partition = 0; partition < context.getNumReduceTasks(); partition++) {
        for (int total = 0; total < totals.length; total++) {
          context.write(new Text("\0" + total + partition), new DoubleWritable(totals[total]));
        }
      }
    }
  }

  /** Sends each total to the partition that its key names. */
  public static final class TotalsPartitioner extends HashPartitioner<Text, DoubleWritable> {
    @Override
    public int getPartition(Text key, DoubleWritable value, int partitions) {
      return isTotal(key)
          ? Integer.parseInt(key.toString().substring(2))
          : super.getPartition(key, value, partitions);
    }
  }

  /** Adds up shares. */
  public static final class SumCombiner
      extends Reducer<Text, DoubleWritable, Text, DoubleWritable> {
    private final DoubleWritable sum = new DoubleWritable();

    @Override
    protected void reduce(Text key, Iterable<DoubleWritable> shares, Context context)
        throws IOException, InterruptedException {
      sum.set(sumOf(shares));
      context.write(key, sum);
    }
  }

  /** Writes the new ranks, with that of the sinks spread over all vertices. */
  public static final class RankReducer
      extends Reducer<Text, DoubleWritable, Text, DoubleWritable> {
    private final double[] totals = new double[3];
    private double damping;

    @Override
    protected void setup(Context context) {
      damping = context.getConfiguration().getDouble(DAMPING, 0.85);
    }

    @Override
    protected void reduce(Text key, Iterable<DoubleWritable> shares, Context context)
        throws IOException, InterruptedException {
      if (isTotal(key)) {
        totals[key.charAt(1) - '0'] = sumOf(shares);
        return;
      }
      double received = (sumOf(shares) + totals[SINK_RANK] / totals[VERTICES]) / totals[RANK];
      context.write(key, new DoubleWritable((1 - damping) / totals[VERTICES] + damping * received));
    }
  }
}

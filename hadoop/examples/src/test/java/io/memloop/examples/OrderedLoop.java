package io.memloop.examples;

import io.memloop.hadoop.RecordDistance;
import io.memloop.hadoop.loop.Distance;
import io.memloop.hadoop.loop.Loop;
import java.io.IOException;
import java.io.OutputStream;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * For the cluster's tests: a loop with a combiner, a secondary sort, a partitioner and two inputs,
 * whose result changes if one value reaches its reducer out of order. Arguments: FACTS STATE COUNT.
 */
public final class OrderedLoop {
  private OrderedLoop() {}

  public static void main(String[] all) throws Exception {
    Configuration conf = new Configuration();
    String[] arguments = new GenericOptionsParser(conf, all).getRemainingArgs();
    // The first state is one file, and the later ones two.
    conf.set("memloop.reuse.ignore", "mapreduce.job.maps,mapreduce.task.partition");
    Path facts = new Path(arguments[0]);
    Job job = Job.getInstance(conf, "ordered");
    job.setJarByClass(OrderedLoop.class);
    MultipleInputs.addInputPath(job, facts, TextInputFormat.class, FactMapper.class);
    MultipleInputs.addInputPath(
        job,
        new Path(arguments[1], Loop.PREVIOUS),
        KeyValueTextInputFormat.class,
        StateMapper.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setPartitionerClass(ByGroup.class);
    job.setSortComparatorClass(Descending.class);
    job.setGroupingComparatorClass(SameGroup.class);
    job.setReducerClass(Fold.class);
    job.setNumReduceTasks(2);
    FileOutputFormat.setOutputPath(job, new Path(arguments[1], Loop.ITERATION));
    new Loop(conf, "ordered")
        .reuseMapOutput(job, facts)
        .setMaxIterations(Integer.parseInt(arguments[2]))
        .stopWhen(job, Distance.function(Squared.class), 0)
        .setListener(done -> System.out.println(done.toJson()))
        .run();
  }

  private static String groupOf(Object key) {
    return key.toString().split(" ")[0];
  }

  /** A line is a group, a place of two digits and an amount. */
  public static final class FactMapper extends Mapper<LongWritable, Text, Text, LongWritable> {
    /** On request, does what a mapper whose output is reused must not. */
    @Override
    protected void setup(Context context) throws IOException {
      Configuration conf = context.getConfiguration();
      FileSystem fs = FileSystem.get(conf);
      if (conf.get("ordered.read") != null) {
        fs.open(new Path(conf.get("ordered.read"))).close();
      }
      if (conf.get("ordered.write") != null) {
        try (OutputStream out =
            fs.create(new Path(conf.get("ordered.write"), context.getTaskAttemptID().toString()))) {
          out.write(1);
        }
      }
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] words = line.toString().split(" ");
      context.getCounter("ordered", "facts").increment(1);
      context.write(
          new Text(words[0] + " " + words[1]), new LongWritable(Long.parseLong(words[2])));
    }
  }

  /** Puts a group's state among its facts. */
  public static final class StateMapper extends Mapper<Text, Text, Text, LongWritable> {
    @Override
    protected void map(Text group, Text text, Context context)
        throws IOException, InterruptedException {
      long state = Long.parseLong(text.toString());
      context.write(new Text(group + " " + (10 + state % 90)), new LongWritable(state));
    }
  }

  public static final class ByGroup extends Partitioner<Text, LongWritable> {
    @Override
    public int getPartition(Text key, LongWritable amount, int partitions) {
      return Integer.parseInt(groupOf(key)) / 7 % partitions;
    }
  }

  public static final class Descending extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aAt, int aLength, byte[] b, int bAt, int bLength) {
      return super.compare(b, bAt, bLength, a, aAt, aLength);
    }
  }

  public static final class SameGroup extends WritableComparator {
    public SameGroup() {
      super(Text.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      return groupOf(a).compareTo(groupOf(b));
    }
  }

  public static final class Fold extends Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    protected void reduce(Text key, Iterable<LongWritable> amounts, Context context)
        throws IOException, InterruptedException {
      Map<String, Long> byPlace = new LinkedHashMap<>();
      amounts.forEach(amount -> byPlace.merge(key.toString(), amount.get(), Long::sum));
      long state = byPlace.values().stream().reduce(0L, (sofar, sum) -> (sofar * 31 + sum) % 10007);
      context.write(new Text(groupOf(key)), new LongWritable(state));
    }
  }

  public static final class Squared implements RecordDistance {
    @Override
    public double between(String key, String previous, String current) {
      return Math.pow(Long.parseLong(previous) - Long.parseLong(current), 2);
    }
  }
}

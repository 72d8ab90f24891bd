package io.memloop.examples;

import java.io.IOException;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * {@code NumberedJobs IN OUT FIRST LAST} counts the lines of IN into OUT/N, times N, for each N in
 * turn. The setting {@code tag} says what the mapper appends to a line. Nothing here knows MemLoop.
 */
public final class NumberedJobs {
  private NumberedJobs() {}

  /** Appends the tag. */
  public static final class Tagger extends Mapper<LongWritable, Text, Text, LongWritable> {
    private static String tag(Context context) {
      Configuration conf = context.getConfiguration();
      switch (conf.get("tag", "")) {
        case "read":
          return conf.get("iteration");
        case "unset":
          return conf.get("later", "1");
        case "expanded":
          return conf.get("indirect");
        case "name":
          return context.getJobName();
        case "option":
          return System.getProperty("number");
        case "many":
          IntStream.range(0, 2000).forEach(key -> conf.get("one.of.very.many.settings." + key));
          return "";
        case "id":
          return Integer.toString(context.getJobID().getId());
        default:
          return "";
      }
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.getCounter("numbered", "lines").increment(1);
      context.write(new Text(line + tag(context)), new LongWritable(1));
    }
  }

  /** Sorts backwards from the second iteration on. It looks only when it has keys to compare. */
  public static final class Turning extends WritableComparator {
    @Override
    public int compare(byte[] a, int aAt, int aLength, byte[] b, int bAt, int bLength) {
      int sign = compareBytes(a, aAt, aLength, b, bAt, bLength);
      return getConf().getInt("later", 0) > 0 ? -sign : sign;
    }
  }

  /** Multiplies each count by the iteration's number, or fails if {@code fail} is set. */
  public static final class Scaler extends Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    protected void reduce(Text line, Iterable<LongWritable> ones, Context context)
        throws IOException, InterruptedException {
      if (context.getConfiguration().getBoolean("fail", false)) {
        throw new IOException("the reducer fails as it was told to");
      }
      long sum = 0;
      for (LongWritable one : ones) {
        sum += one.get() * context.getConfiguration().getInt("iteration", 0);
      }
      context.write(line, new LongWritable(sum));
    }
  }

  public static void main(String[] all) throws Exception {
    Configuration conf = new Configuration();
    String[] words = new GenericOptionsParser(conf, all).getRemainingArgs();
    for (int number = Integer.parseInt(words[2]); number <= Integer.parseInt(words[3]); number++) {
      conf.setInt("iteration", number);
      conf.set("indirect", "${iteration}");
      conf.setBoolean("seen." + number, true);
      if (number > 1) {
        conf.setInt("later", number);
      }
      if ("option".equals(conf.get("tag"))) {
        conf.set("mapreduce.map.java.opts", "-Dnumber=" + number);
      }
      Job job = Job.getInstance(conf, Integer.toString(number));
      job.setJarByClass(NumberedJobs.class);
      job.setMapperClass(Tagger.class);
      job.setReducerClass(Scaler.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(LongWritable.class);
      FileInputFormat.setInputPaths(job, words[0]);
      FileOutputFormat.setOutputPath(job, new Path(words[1], Integer.toString(number)));
      if (!job.waitForCompletion(true)) {
        System.exit(1);
      }
    }
  }
}

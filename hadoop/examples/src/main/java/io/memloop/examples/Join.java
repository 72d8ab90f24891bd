package io.memloop.examples;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * The map side of a join of a graph's edges with a table of its vertices. Each reducer call gets a
 * vertex's targets, and its rows of the table marked by a leading tab, which no name has.
 */
final class Join {
  private Join() {}

  static Job job(Configuration conf, String name, Path edges, Path output, Path... tables)
      throws IOException {
    Job job = Job.getInstance(conf, name);
    job.setJarByClass(Join.class);
    MultipleInputs.addInputPath(job, edges, EdgeInputFormat.class, Mapper.class);
    for (Path table : tables) {
      MultipleInputs.addInputPath(job, table, KeyValueTextInputFormat.class, RowMapper.class);
    }
    job.setMapOutputKeyClass(Text.class);
    job.setMapOutputValueClass(Text.class);
    job.setOutputKeyClass(Text.class);
    FileOutputFormat.setOutputPath(job, output);
    return job;
  }

  static boolean isRow(Text value) {
    return value.getLength() > 0 && value.getBytes()[0] == '\t';
  }

  static String row(Text value) {
    return value.toString().substring(1);
  }

  /** A copy, since Hadoop reuses the object. */
  static byte[] target(Text value) {
    return Arrays.copyOf(value.getBytes(), value.getLength());
  }

  /** Marks the table's rows. */
  public static final class RowMapper extends Mapper<Text, Text, Text, Text> {
    private final Text marked = new Text();

    @Override
    protected void map(Text vertex, Text row, Context context)
        throws IOException, InterruptedException {
      marked.set("\t" + row);
      context.write(vertex, marked);
    }
  }
}

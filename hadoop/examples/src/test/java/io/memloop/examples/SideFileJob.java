package io.memloop.examples;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/** {@code SideFileJob IN SIDE OUT} copies IN, with maps that each read all of SIDE first. */
public final class SideFileJob extends Mapper<Object, Object, Object, Object> {
  @Override
  protected void setup(Context context) throws IOException {
    Configuration conf = context.getConfiguration();
    Path side = new Path(conf.get("side"));
    IOUtils.copyBytes(side.getFileSystem(conf).open(side), new IOUtils.NullOutputStream(), conf);
  }

  public static void main(String[] all) throws Exception {
    Configuration conf = new Configuration();
    String[] arguments = new GenericOptionsParser(conf, all).getRemainingArgs();
    conf.set("side", arguments[1]);
    Job job = Job.getInstance(conf, "side");
    job.setJarByClass(SideFileJob.class);
    job.setMapperClass(SideFileJob.class);
    job.setNumReduceTasks(0);
    FileInputFormat.addInputPath(job, new Path(arguments[0]));
    FileOutputFormat.setOutputPath(job, new Path(arguments[2]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}

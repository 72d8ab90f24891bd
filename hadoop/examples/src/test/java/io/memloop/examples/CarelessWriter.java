package io.memloop.examples;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * {@code CarelessWriter IN OUT SIDE} copies each line to the file SIDE, which it never closes. Its
 * output says what it has seen of that file on the way.
 */
public final class CarelessWriter extends Mapper<LongWritable, Text, Text, LongWritable> {
  private FSDataOutputStream side;

  @Override
  protected void map(LongWritable offset, Text line, Context context)
      throws IOException, InterruptedException {
    Path path = new Path(context.getConfiguration().get("side"));
    FileSystem fs = path.getFileSystem(context.getConfiguration());
    side = side == null ? fs.create(path) : side;
    side.writeBytes(line + "\n");
    context.write(new Text("position"), new LongWritable(side.getPos()));
    if (line.toString().equals("flush")) {
      side.hflush();
      context.write(new Text("visible"), new LongWritable(fs.open(path).available()));
    }
  }

  public static void main(String[] arguments) throws Exception {
    Job job = Job.getInstance(new Configuration());
    job.getConfiguration().set("side", arguments[2]);
    job.setJarByClass(CarelessWriter.class);
    job.setMapperClass(CarelessWriter.class);
    job.setNumReduceTasks(0);
    FileInputFormat.setInputPaths(job, arguments[0]);
    FileOutputFormat.setOutputPath(job, new Path(arguments[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}

package io.memloop.examples;

import io.memloop.hadoop.loop.Loop;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * For the cluster's tests: a loop whose tasks put what they can learn about their job into its
 * output. Arguments: HOME OUTPUT COUNT. It reuses {@code HOME/facts}, and maps {@code
 * HOME/other/ITERATION} too if there is one. {@code curious.side} says how its mappers touch
 * another file.
 */
public final class CuriousLoop {
  private static final String SIDE = "curious.side";
  private static final String DIRECTORY = "curious.directory";

  private CuriousLoop() {}

  public static void main(String[] all) throws Exception {
    Configuration conf = new Configuration();
    String[] arguments = new GenericOptionsParser(conf, all).getRemainingArgs();
    FileSystem fs = FileSystem.get(conf);
    Path home = fs.makeQualified(new Path(arguments[0]));
    Path output = fs.makeQualified(new Path(arguments[1]));
    conf.set(DIRECTORY, output.toString());
    Job job = Job.getInstance(conf, "curious");
    job.setJarByClass(CuriousLoop.class);
    FileInputFormat.addInputPath(job, new Path(home, "facts"));
    if (fs.exists(new Path(home, "other"))) {
      FileInputFormat.addInputPath(job, new Path(home, "other/" + Loop.ITERATION));
    }
    if (conf.get(SIDE, "").equals("cache-file")) {
      job.addCacheFile(new URI(new Path(output, "side" + Loop.PREVIOUS).toUri() + "#side"));
    }
    job.setMapperClass(Numbering.class);
    job.setReducerClass(Asking.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileOutputFormat.setOutputPath(job, new Path(output, Loop.ITERATION));
    writeSideFiles(fs, output, 0);
    new Loop(conf, "curious")
        .reuseMapOutput(job, new Path(home, "facts"))
        .keepOutputs(job)
        .setMaxIterations(Integer.parseInt(arguments[2]))
        .setListener(
            done -> {
              writeSideFiles(fs, output, done.getNumber());
              System.out.println(done.toJson());
            })
        .run();
  }

  private static void writeSideFiles(FileSystem fs, Path directory, int iteration) {
    for (String name : new String[] {"side", "side" + iteration}) {
      try (OutputStream out = fs.create(new Path(directory, name))) {
        out.write(("after " + iteration).getBytes(StandardCharsets.UTF_8));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static String lineOf(InputStream in) throws IOException {
    try (BufferedReader lines =
        new BufferedReader(new InputStreamReader(in, StandardCharsets.UTF_8))) {
      return lines.readLine();
    }
  }

  /** Gives each line an id that is unique in the job, as programs commonly do. */
  public static final class Numbering extends Mapper<LongWritable, Text, Text, Text> {
    private String side = "";
    private int id;

    @Override
    protected void setup(Context context) throws IOException {
      Configuration conf = context.getConfiguration();
      id = context.getTaskAttemptID().getTaskID().getId();
      Path file = new Path(conf.get(DIRECTORY), "side");
      Path own = new Path(conf.get(DIRECTORY), "wrote-" + context.getTaskAttemptID());
      switch (conf.get(SIDE, "")) {
        case "read":
          side = lineOf(FileSystem.get(conf).open(file));
          break;
        case "context-read":
          side = lineOf(FileContext.getFileContext(file.toUri()).open(file));
          break;
        case "own-client":
          conf = new Configuration(false);
          side = lineOf(FileSystem.newInstance(file.toUri(), conf).open(file));
          break;
        case "cache-file":
          side = lineOf(new FileInputStream("side"));
          break;
        case "touch":
          FileSystem.get(conf).create(own).close();
          break;
        case "context-write":
          try (OutputStream out =
              FileContext.getFileContext(conf).create(own, EnumSet.of(CreateFlag.CREATE))) {
            out.write(1);
          }
          break;
        default:
          break;
      }
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.getCounter("curious", "lines").increment(1);
      context.write(new Text("id " + id), new Text(line + " " + side));
      id += context.getConfiguration().getInt(MRJobConfig.NUM_MAPS, 0);
    }
  }

  /** With {@code curious.ask}, it reads the counters of the job and of each map. */
  public static final class Asking extends Reducer<Text, Text, Text, Text> {
    @Override
    protected void setup(Context context) throws IOException, InterruptedException {
      Configuration conf = new Configuration(context.getConfiguration());
      if (!conf.getBoolean("curious.ask", false)) {
        return;
      }
      retryOnce(context);
      context.write(new Text("maps"), new Text(conf.get(MRJobConfig.NUM_MAPS)));
      Job job = new Cluster(conf).getJob(context.getJobID());
      context.write(new Text("counted"), counted(job.getCounters()));
      for (TaskReport map : job.getTaskReports(TaskType.MAP)) {
        context.write(new Text("map " + map.getTaskID().getId()), counted(map.getTaskCounters()));
      }
    }

    private static Text counted(Counters counters) {
      return new Text(
          counters.findCounter("curious", "lines").getValue()
              + " "
              + counters.findCounter(TaskCounter.MAP_INPUT_RECORDS).getValue());
    }

    /** Fails the loop's first attempt, and counts whether the next has replaced its partition. */
    private static void retryOnce(Context context) throws IOException {
      Configuration conf = context.getConfiguration();
      FileSystem fs = FileSystem.get(conf);
      FileStatus[] stored = fs.globStatus(new Path(conf.get("memloop.loop.caches"), "*/part-0"));
      long storedAt = stored.length == 0 ? 0 : stored[0].getModificationTime();
      Path note = new Path(conf.get(DIRECTORY), "first-attempt");
      if (!fs.exists(note)) {
        try (OutputStream out = fs.create(note)) {
          out.write(Long.toString(storedAt).getBytes(StandardCharsets.UTF_8));
        }
        throw new IOException("the first attempt fails on purpose");
      }
      if (context.getTaskAttemptID().getId() > 0) {
        boolean same = storedAt == Long.parseLong(lineOf(fs.open(note)));
        context.getCounter("curious", "replaced").increment(same ? 0 : 1);
      }
    }
  }
}

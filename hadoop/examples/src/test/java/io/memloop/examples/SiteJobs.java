package io.memloop.examples;

import io.memloop.hadoop.loop.Distance;
import io.memloop.hadoop.loop.Loop;
import java.io.IOException;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * For the tests of sites: a word count. {@code count IN OUT} runs it once. {@code loop IN STATE}
 * runs it twice, each time on IN and the output of the time before.
 */
public final class SiteJobs {
  private static final String COUNTERS = "site";
  private static final long STRAGGLE_MILLIS = 240_000;

  private SiteJobs() {}

  public static void main(String[] all) throws Exception {
    Configuration conf = new Configuration();
    String[] arguments = new GenericOptionsParser(conf, all).getRemainingArgs();
    Path input = new Path(arguments[1]);
    Job job = Job.getInstance(conf, "words");
    job.setJarByClass(SiteJobs.class);
    job.setMapperClass(Words.class);
    job.setReducerClass(Sums.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, input);
    if (arguments[0].equals("count")) {
      FileOutputFormat.setOutputPath(job, new Path(arguments[2]));
      System.exit(run(job));
    }
    FileInputFormat.addInputPath(job, new Path(arguments[2], Loop.PREVIOUS));
    FileOutputFormat.setOutputPath(job, new Path(arguments[2], Loop.ITERATION));
    Loop loop = new Loop(conf, "words").reuseMapOutput(job, input).setMaxIterations(2);
    if (job.getNumReduceTasks() > 0) {
      loop.stopWhen(job, Distance.sum(), 0);
    }
    loop.setListener(done -> System.out.println(done.toJson())).run();
  }

  /** Hadoop's client does not print why a task's last attempt has failed. */
  private static int run(Job job) throws Exception {
    if (job.waitForCompletion(true)) {
      return 0;
    }
    for (TaskCompletionEvent event : job.getTaskCompletionEvents(0, Integer.MAX_VALUE)) {
      System.err.println(String.join("\n", job.getTaskDiagnostics(event.getTaskAttemptId())));
    }
    return 1;
  }

  /** On request, the first attempt of the first task waits to be overtaken and killed. */
  private static void straggle(TaskAttemptContext context) throws InterruptedException {
    TaskAttemptID attempt = context.getTaskAttemptID();
    boolean asked =
        context
            .getConfiguration()
            .getTrimmedStringCollection("site.stragglers")
            .contains(attempt.getTaskType().name());
    if (asked && attempt.getId() == 0 && attempt.getTaskID().getId() == 0) {
      for (long waited = 0; waited < STRAGGLE_MILLIS; waited += 100) {
        context.progress();
        Thread.sleep(100);
      }
    }
  }

  public static final class Words extends Mapper<LongWritable, Text, Text, LongWritable> {
    private static final LongWritable ONE = new LongWritable(1);

    @Override
    protected void setup(Context context) throws IOException, InterruptedException {
      Configuration conf = context.getConfiguration();
      if (conf.get("site.open") != null) {
        Path side = new Path(conf.get("site.open"));
        side.getFileSystem(conf).open(side).close();
      }
      String loader = getClass().getClassLoader().getClass().getSimpleName();
      context.getCounter(COUNTERS, "site: maps loaded by " + loader).increment(1);
      int files = context.getCacheFiles() == null ? 0 : context.getCacheFiles().length;
      context.getCounter(COUNTERS, "site: cache files").increment(files);
      straggle(context);
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      context.getCounter(COUNTERS, "site: characters").increment(line.getLength());
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        context.write(new Text(words.nextToken()), ONE);
      }
    }
  }

  public static final class Sums extends LongSumReducer<Text> {
    @Override
    protected void setup(Context context) throws InterruptedException {
      context.getCounter(COUNTERS, "site: reducers").increment(1);
      straggle(context);
    }
  }
}

package io.memloop.hadoop.loop;

import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.job.Counts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskCompletionEvent.Status;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.security.Credentials;

/** A step that submits a copy of an ordinary {@link Job}, with its placeholders filled in. */
final class JobStep extends Step {
  private static final long POLL_MILLIS = 100;
  private static final Pattern ESCAPED_PLACEHOLDER =
      Pattern.compile("%7[Bb](iteration|previous)%7[Dd]");

  private final Job template;

  JobStep(String name, Job template) {
    super(name, originOf(name), outputOf(name, template));
    this.template = template;
    for (Path input : FileInputFormat.getInputPaths(template)) {
      inputs.add(new Declared(input.toString(), origin));
    }
    for (String pair : template.getConfiguration().getTrimmedStrings(MultipleInputs.DIR_FORMATS)) {
      inputs.add(new Declared(pair.split(";")[0], origin));
    }
  }

  private static String originOf(String name) {
    return "job '" + name + "': ";
  }

  private static Declared outputOf(String name, Job job) {
    Path output = FileOutputFormat.getOutputPath(job);
    return output == null ? null : new Declared(output.toString(), originOf(name));
  }

  @Override
  void run(StepRun run, Map<String, String> stepKeys, CountDownLatch stop)
      throws IOException, InterruptedException {
    JobConf conf = settingsAt(run.iteration);
    stepKeys.forEach(conf::set);
    Collection<String> tags =
        new ArrayList<>(conf.getTrimmedStringCollection(MRJobConfig.JOB_TAGS));
    tags.add(stepKeys.get(StepKeys.TAG));
    conf.set(MRJobConfig.JOB_TAGS, String.join(",", tags));
    try (Job job = Job.getInstance(conf)) {
      job.submit();
      run.jobs.add(job.getJobID().toString());
      while (!job.isComplete()) {
        if (stop.await(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
          job.killJob();
          throw new IOException("it was stopped");
        }
      }
      if (!job.isSuccessful()) {
        throw new IOException(job.getJobID() + " failed: " + reasonFor(job));
      }
      Counters counters = job.getCounters();
      run.counts = counters == null ? new Counts() : new Counts().add(counters);
    } catch (ClassNotFoundException e) {
      throw new IOException(e.toString(), e);
    }
  }

  /** The template's settings and credentials, in a copy that shares nothing with it. */
  JobConf settingsAt(int iteration) {
    JobConf conf = new JobConf(template.getConfiguration());
    for (Map.Entry<String, String> setting : template.getConfiguration()) {
      String filled = Declared.fill(unescaped(setting.getValue()), iteration);
      if (!filled.equals(setting.getValue())) {
        conf.set(setting.getKey(), filled);
      }
    }
    // YARN cancels a job's tokens when it ends. So each job gets its own, and those that the user
    // has given the template, which cannot be fetched again, are left to expire.
    conf.setCredentials(new Credentials(template.getCredentials()));
    if (template.getCredentials().numberOfTokens() > 0) {
      conf.setBoolean(MRJobConfig.JOB_CANCEL_DELEGATION_TOKEN, false);
    }
    return conf;
  }

  /** A URI, such as a cache file's, has the braces of a placeholder escaped. */
  private static String unescaped(String setting) {
    return ESCAPED_PLACEHOLDER.matcher(setting).replaceAll("{$1}");
  }

  /**
   * The job's own diagnostics only count the failed tasks, so this quotes an attempt. It takes the
   * last that has failed, since an earlier one's failure may have been overcome.
   */
  private static String reasonFor(Job job) throws IOException, InterruptedException {
    TaskAttemptID last = null;
    for (TaskCompletionEvent event : job.getTaskCompletionEvents(0, Integer.MAX_VALUE)) {
      Status status = event.getStatus();
      last =
          status == Status.FAILED || status == Status.TIPFAILED ? event.getTaskAttemptId() : last;
    }
    String[] diagnoses = last == null ? new String[0] : job.getTaskDiagnostics(last);
    return diagnoses.length == 0 ? job.getStatus().getFailureInfo() : diagnoses[0].split("\n")[0];
  }

  @Override
  List<String> arguments() {
    List<String> values = new ArrayList<>();
    template.getConfiguration().forEach(setting -> values.add(unescaped(setting.getValue())));
    return values;
  }

  @Override
  String describe(int iteration) {
    return "a job with " + template.getNumReduceTasks() + " reducer(s)";
  }

  @Override
  Configuration outputSettings(Configuration loop) {
    return template.getConfiguration();
  }
}

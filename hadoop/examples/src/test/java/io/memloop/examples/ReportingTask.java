package io.memloop.examples;

import io.memloop.hadoop.progress.ProgressFile;
import java.lang.reflect.Method;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitIndex;

/**
 * Starts a map's reporter as Hadoop does, beside the adapter's progress file, until its input ends.
 */
public final class ReportingTask {
  private ReportingTask() {}

  public static void main(String[] arguments) throws Exception {
    JobConf conf = new JobConf();
    // It has no master to report to.
    conf.setLong(MRJobConfig.TASK_PROGRESS_REPORT_INTERVAL, Integer.MAX_VALUE);
    TaskAttemptID id = TaskAttemptID.forName("attempt_17_0001_m_000000_0");
    Task task = new MapTask("job.xml", id, 0, new TaskSplitIndex(), 1);
    task.setConf(conf);
    Method start = Task.class.getDeclaredMethod("startReporter", TaskUmbilicalProtocol.class);
    start.setAccessible(true);
    start.invoke(task, (Object) null);
    System.setProperty(
        "sun.java.command", "org.apache.hadoop.mapred.YarnChild host 1 " + id + " 1");
    ProgressFile.start(conf);
    System.in.read();
  }
}

package io.memloop.hadoop.compare;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeysPublic;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobID;

/**
 * The Hadoop side of {@code memloop compare}: {@code output PATH}, or {@code counters
 * APPLICATION...}. It prints JSON.
 */
public final class Inspection {
  private Inspection() {}

  public static void main(String[] arguments) throws InterruptedException {
    try {
      Configuration conf = new JobConf();
      List<String> rest = Arrays.asList(arguments).subList(1, arguments.length);
      Json answer =
          arguments[0].equals("output")
              ? OutputDigest.of(conf, new Path(rest.get(0)))
              : Json.of("hdfs_bytes", hdfsBytesRead(conf, rest));
      System.out.println(answer.toAscii());
    } catch (IOException | IllegalArgumentException e) {
      System.err.println(String.valueOf(e.getMessage()).split("\n")[0]);
      System.exit(1);
    }
  }

  /** Null if none of them is a MapReduce job that the history server knows. */
  private static Long hdfsBytesRead(Configuration conf, List<String> applications)
      throws IOException, InterruptedException {
    // Many sites run no history server, and Hadoop would try it for half a minute.
    conf.setInt(CommonConfigurationKeysPublic.IPC_CLIENT_CONNECT_MAX_RETRIES_KEY, 0);
    Cluster cluster = new Cluster(conf);
    Long sum = null;
    for (String application : applications) {
      Job job = cluster.getJob(JobID.forName(application.replace("application_", "job_")));
      Counters counters = job == null ? null : job.getCounters();
      if (counters != null && counters.countCounters() > 0) {
        long read = counters.findCounter("hdfs", FileSystemCounter.BYTES_READ).getValue();
        sum = read + (sum == null ? 0 : sum);
      }
    }
    return sum;
  }
}

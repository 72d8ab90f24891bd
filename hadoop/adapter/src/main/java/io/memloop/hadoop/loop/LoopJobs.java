package io.memloop.hadoop.loop;

import io.memloop.hadoop.pool.client.Pools;
import java.io.IOException;
import java.util.Collections;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** A loop's jobs, whichever process has submitted them. They are known by its tag. */
final class LoopJobs {
  private LoopJobs() {}

  static void kill(Configuration conf, String tag) throws IOException {
    if ("local".equals(conf.get(MRConfig.FRAMEWORK_NAME, "local"))) {
      return;
    }
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    EnumSet<YarnApplicationState> alive =
        EnumSet.complementOf(
            EnumSet.of(
                YarnApplicationState.FINISHED,
                YarnApplicationState.FAILED,
                YarnApplicationState.KILLED));
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(new YarnConfiguration(conf));
      yarn.start();
      new Pools(yarn, conf).killLoop(tag);
      for (ApplicationReport job : yarn.getApplications(null, alive, Collections.singleton(tag))) {
        if (job.getUser().equals(user)) {
          yarn.killApplication(job.getApplicationId());
        }
      }
    } catch (YarnException e) {
      throw new IOException("cannot stop the loop's jobs: " + e.getMessage(), e);
    }
  }
}

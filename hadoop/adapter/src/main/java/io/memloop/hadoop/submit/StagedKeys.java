package io.memloop.hadoop.submit;

import io.memloop.hadoop.reuse.ReuseSettings;
import io.memloop.hadoop.sort.MapBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRJobConfig;

/**
 * Gives a job MemLoop's map buffer, and notes how many maps it asks for. Both are in the client's
 * settings only while Hadoop stages the job, which is cheaper than rewriting the staged file.
 */
final class StagedKeys {
  private static final String[] KEYS = {MapBuffer.COLLECTORS, ReuseSettings.WANTED_MAPS};

  private final Configuration job;
  private final Map<String, String> before = new HashMap<>();

  StagedKeys(Configuration job) {
    this.job = job;
  }

  void add() {
    for (String key : KEYS) {
      if (!before.containsKey(key)) {
        before.put(key, job.getRaw(key));
      }
    }
    if (ReuseSettings.hasFlag(job)) {
      job.set(ReuseSettings.WANTED_MAPS, ReuseSettings.wantedMaps(job));
    }
    if (job.getInt(MRJobConfig.NUM_REDUCES, 1) > 0 && MapBuffer.mayGroup(job)) {
      MapBuffer.install(job);
    }
  }

  void remove() {
    before.forEach(
        (key, value) -> {
          if (value == null) {
            job.unset(key);
          } else if (!value.equals(job.getRaw(key))) {
            job.set(key, value);
          }
        });
    before.clear();
  }
}

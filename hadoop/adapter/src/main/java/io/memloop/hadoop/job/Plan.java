package io.memloop.hadoop.job;

import io.memloop.hadoop.contract.Binder;
import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.hdfs.JsonFiles;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The scheduler's answer for a job's tasks, left in its staging directory for its master. */
public final class Plan {
  private static final Logger LOG = LoggerFactory.getLogger(Plan.class);
  private static final String FILE = "memloop.plan";

  /** What the file holds. */
  public static final class Stored {
    public List<Placement> maps = new ArrayList<>();
    public List<Placement> reduces = new ArrayList<>();
  }

  private final List<Placement> maps;
  private final List<Placement> reduces;

  /** Each list has one placement for each task, or is empty. */
  public Plan(List<Placement> maps, List<Placement> reduces) {
    this.maps = maps;
    this.reduces = reduces;
  }

  public void write(Configuration conf, Path submitDir) throws IOException {
    if (!maps.isEmpty() || !reduces.isEmpty()) {
      Stored stored = new Stored();
      stored.maps = maps;
      stored.reduces = reduces;
      JsonFiles.write(
          submitDir.getFileSystem(conf), new Path(submitDir, FILE), Binder.toJson(stored));
    }
  }

  /** A plan that is missing or cannot be read is empty. */
  public static Plan read(Configuration conf) {
    Path file = new Path(conf.get(MRJobConfig.MAPREDUCE_JOB_DIR), FILE);
    Stored plan;
    try {
      plan = Binder.fromJson(JsonFiles.read(file.getFileSystem(conf), file), Stored.class);
    } catch (FileNotFoundException e) {
      plan = new Stored();
    } catch (IOException e) {
      LOG.warn("MemLoop cannot read its plan, so Hadoop places the tasks", e);
      plan = new Stored();
    }
    return new Plan(plan.maps, plan.reduces);
  }

  /**
   * The client places only the maps that run. This leaves gaps at the ascending {@code skipped}.
   */
  public Plan around(int[] skipped) {
    List<Placement> all = new ArrayList<>();
    int gaps = 0;
    for (Placement map : maps) {
      for (; gaps < skipped.length && skipped[gaps] == all.size(); gaps++) {
        all.add(new Placement());
      }
      all.add(map);
    }
    return new Plan(all, reduces);
  }

  /** Empty for a task that Hadoop places by itself. */
  public Placement placementOf(boolean isMap, int task) {
    List<Placement> placements = isMap ? maps : reduces;
    return task < placements.size() ? placements.get(task) : new Placement();
  }
}

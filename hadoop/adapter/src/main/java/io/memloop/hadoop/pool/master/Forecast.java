package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.job.Plan;
import io.memloop.hadoop.pool.policy.Demand;
import io.memloop.hadoop.pool.policy.Shape;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.util.resource.Resources;

/** What a job's master will ask for once it has started. The workers can start meanwhile. */
final class Forecast {
  private static final int MOST_WORKERS = 16;
  private static final long LIFE_MILLIS = 3000;

  private Forecast() {}

  /** For the first maps of the plan, on their hosts. It is for none if their size is not plain. */
  static Demand of(JobConf job, WorkerJvm jvm, Resource largest, Tenant owner) {
    Resource size =
        Resource.newInstance(
            job.getMemoryRequired(TaskType.MAP),
            job.getInt(MRJobConfig.MAP_CPU_VCORES, MRJobConfig.DEFAULT_MAP_CPU_VCORES));
    Demand demand = new Demand(owner);
    demand.shape = new Shape(size, null, jvm);
    demand.held = true;
    demand.urgent = false;
    demand.expires = Time.monotonicNow() + LIFE_MILLIS;
    if (!Resources.fitsIn(size, largest)
        || !job.getPropsWithPrefix(MRJobConfig.MAP_RESOURCE_TYPE_PREFIX).isEmpty()) {
      return demand;
    }
    int limit = job.getInt(MRJobConfig.JOB_RUNNING_MAP_LIMIT, 0);
    Plan plan = Plan.read(job);
    int maps = 0;
    while (maps < MOST_WORKERS && (limit <= 0 || maps < limit)) {
      String host = plan.placementOf(true, maps).node;
      if (host.isEmpty()) {
        break;
      }
      demand.hosts.merge(host, 1, Integer::sum);
      maps++;
    }
    demand.setCount(maps, Time.monotonicNow());
    return demand;
  }
}

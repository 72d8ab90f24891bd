package io.memloop.hadoop.loop;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.contract.Messages.JobReport;
import io.memloop.hadoop.coordinator.Coordinator;
import io.memloop.hadoop.job.Counts;
import java.util.Collection;

/** The hit rate and the locality of some jobs, as {@code memloop explain} has them. */
final class Shares {
  static final Shares UNKNOWN = new Shares(null, null);

  /** Each is null if it is not known, or is a share of nothing. */
  final Double hits;

  final Double locality;

  private Shares(Double hits, Double locality) {
    this.hits = hits;
    this.locality = locality;
  }

  /**
   * The jobs' counters have the same bytes as the coordinator, and also those that were read where
   * no mount answered. So they give the hit rate if the coordinator has heard of fewer.
   */
  static Shares of(Coordinator coordinator, Collection<String> jobs, Counts counts) {
    JobReport report = coordinator.explain(jobs).orElseGet(JobReport::new);
    long hits =
        counts.get(MemLoopCounter.BYTES_FROM_MEMORY) + counts.get(MemLoopCounter.BYTES_FROM_DISK);
    long all = hits + counts.get(MemLoopCounter.BYTES_FROM_HDFS);
    return new Shares(
        report.bytes >= all ? report.hitShare : Double.valueOf((double) hits / all),
        report.locality);
  }
}

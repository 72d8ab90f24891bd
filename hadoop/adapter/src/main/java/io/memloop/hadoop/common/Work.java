package io.memloop.hadoop.common;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What one task will read, as a question for the scheduler. */
public final class Work {
  private final List<Json> portions = new ArrayList<>();
  private final List<String> replicaHosts;

  public Work(String... replicaHosts) {
    this.replicaHosts = Arrays.asList(replicaHosts);
  }

  /** Adds a range of a file. A null key is a file that is never cached. */
  public Work add(String key, long blockSize, long start, long length) {
    long end = start + length;
    for (long at = start; key != null && blockSize > 0 && at < end; ) {
      long next = Math.min(end, (at / blockSize + 1) * blockSize);
      portions.add(
          Json.of("split", Json.of("key", key, "index", at / blockSize), "bytes", next - at));
      at = next;
    }
    return this;
  }

  public boolean isEmpty() {
    return portions.isEmpty();
  }

  Json toJson() {
    return Json.of("portions", portions, "replica_hosts", replicaHosts);
  }
}

package io.memloop.hadoop.coordinator;

import io.memloop.hadoop.contract.Messages;
import io.memloop.hadoop.contract.Messages.Portion;
import io.memloop.hadoop.contract.Messages.Split;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What one task will read, as a question for the scheduler. */
public final class Work {
  private final List<Portion> portions = new ArrayList<>();
  private final List<String> replicaHosts;

  public Work(String... replicaHosts) {
    this.replicaHosts = Arrays.asList(replicaHosts);
  }

  /** Adds a range of a file. A null key is a file that is never cached. */
  public Work add(String key, long blockSize, long start, long length) {
    long end = start + length;
    for (long at = start; key != null && blockSize > 0 && at < end; ) {
      long next = Math.min(end, (at / blockSize + 1) * blockSize);
      Portion portion = new Portion();
      portion.split = new Split();
      portion.split.key = key;
      portion.split.index = (int) (at / blockSize);
      portion.bytes = next - at;
      portions.add(portion);
      at = next;
    }
    return this;
  }

  public boolean isEmpty() {
    return portions.isEmpty();
  }

  Messages.Work toMessage() {
    Messages.Work work = new Messages.Work();
    work.portions = portions;
    work.replicaHosts = replicaHosts;
    return work;
  }
}

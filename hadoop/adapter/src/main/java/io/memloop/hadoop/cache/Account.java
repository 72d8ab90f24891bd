package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.Read;
import io.memloop.hadoop.contract.Messages.Reads;
import io.memloop.hadoop.contract.Messages.Ticket;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What one reader has read of each split, and from where, for {@code memloop explain}. The mount
 * has to be told, since the kernel serves hits without it.
 */
final class Account {
  /** Keeps a call well under the mount's limit of 1 MiB. */
  private static final int READS_PER_CALL = 2000;

  private final Mount mount;
  private final String job;
  private final String user;
  private final Map<String, Read> entries = new HashMap<>();

  Account(Mount mount, String job, String user) {
    this.mount = mount;
    this.job = job;
    this.user = user;
  }

  /**
   * Where to count a split's bytes. An empty ticket stands for those that are read past the mount.
   */
  Read entryFor(Ticket ticket) {
    String outcome = ticket.outcome.isEmpty() ? "bypassed" : ticket.outcome;
    Read entry = entries.computeIfAbsent(outcome + ticket.start, absent -> new Read());
    entry.job = job;
    entry.user = user;
    entry.split = ticket.split;
    entry.splitBytes = ticket.end - ticket.start;
    entry.outcome = outcome;
    return entry;
  }

  void settle() {
    List<Read> reads = new ArrayList<>(entries.values());
    reads.removeIf(read -> read.bytes == 0);
    entries.clear();
    try {
      for (int at = 0; at < reads.size() && mount.isUsable(); at += READS_PER_CALL) {
        Reads some = new Reads();
        some.reads = reads.subList(at, Math.min(reads.size(), at + READS_PER_CALL));
        mount.call(call -> call.account = some, null);
      }
    } catch (IOException e) {
      mount.fault(e);
    }
  }
}

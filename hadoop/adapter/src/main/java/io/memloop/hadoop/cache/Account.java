package io.memloop.hadoop.cache;

import io.memloop.hadoop.common.Json;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What one stream has read of each split, and from where, for {@code memloop explain}. The mount
 * has to be told, since the kernel serves hits without it.
 */
final class Account {
  /** Keeps a call well under the mount's limit of 1 MiB. */
  private static final int READS_PER_CALL = 2000;

  /** One split, with one outcome. */
  static final class Entry {
    private Json split;
    private String outcome;
    long bytes;
  }

  private final Mount mount;
  private final String job;
  private final Map<String, Entry> entries = new HashMap<>();

  Account(Mount mount, String job) {
    this.mount = mount;
    this.job = job;
  }

  /** An empty ticket stands for bytes that are read past the mount. */
  Entry entryFor(Json ticket) {
    String outcome = ticket.has("outcome") ? ticket.text("outcome") : "bypassed";
    Entry entry = entries.computeIfAbsent(outcome + ticket.number("start"), absent -> new Entry());
    entry.split = ticket.object("split");
    entry.outcome = outcome;
    return entry;
  }

  void settle() {
    List<Json> reads = new ArrayList<>();
    for (Entry entry : entries.values()) {
      if (entry.bytes > 0) {
        reads.add(
            Json.of(
                "job", job, "split", entry.split, "outcome", entry.outcome, "bytes", entry.bytes));
      }
    }
    entries.clear();
    try {
      for (int at = 0; at < reads.size() && mount.isUsable(); at += READS_PER_CALL) {
        List<Json> some = reads.subList(at, Math.min(reads.size(), at + READS_PER_CALL));
        mount.call("account", Json.of("reads", some), null);
      }
    } catch (IOException e) {
      mount.fault(e);
    }
  }
}

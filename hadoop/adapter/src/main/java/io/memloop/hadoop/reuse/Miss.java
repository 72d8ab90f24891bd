package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.util.List;

/** Why no stored output answers a job, from its comparison with each earlier request in turn. */
final class Miss {
  /** After this many, nothing is stored until a job is like an earlier one. */
  static final int MOST_IN_A_ROW = 2;

  private CacheEntry latest;
  private CacheEntry nearest;
  private List<String> differences;
  private String reason;

  /** Returns whether they differ. The latest entry must come first. */
  boolean compare(CacheEntry entry, Fingerprint fingerprint) throws IOException {
    List<String> found = fingerprint.differences(entry.request(), entry.relevance());
    latest = latest == null ? entry : latest;
    if (nearest == null || found.size() < differences.size()) {
      nearest = entry;
      differences = found;
    }
    return !found.isEmpty();
  }

  /** Notes why an entry that does not differ is of no use. Returns false. */
  boolean because(String why) {
    reason = reason == null ? why : reason;
    return false;
  }

  /** With this one. A job that is like an earlier one starts the count again. */
  long inARow() throws IOException {
    if (latest == null || differences.isEmpty()) {
      return 0;
    }
    return latest.hasBeenReused() ? 1 : latest.request().number("misses") + 1;
  }

  /** The best guess at what the job's maps read. */
  Json relevance() throws IOException {
    return nearest == null ? null : nearest.relevance().toJson();
  }

  /** Null for the first job. */
  String note(boolean stores) throws IOException {
    if (reason != null) {
      return "maps its reused input again: " + reason;
    }
    if (nearest == null) {
      return null;
    }
    if (differences.isEmpty()) {
      return nearest.request().number("misses") < MOST_IN_A_ROW
          ? "maps its reused input again: the last job like it has not stored its map output"
          : null;
    }
    String objection = nearest.manifest().text("objection");
    return "maps its reused input again, because of a change in "
        + String.join(", ", differences)
        + (objection.isEmpty()
            ? Fingerprint.remedyFor(differences, nearest.relevance())
            : "; besides, " + objection)
        + (stores ? "" : ". After two such jobs in a row, it stores nothing until one repeats");
  }
}

package io.memloop.hadoop.master;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.reuse.MapWitness;
import io.memloop.hadoop.reuse.Relevance;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.mapreduce.TaskAttemptID;

/** What the {@link MapWitness}es of one job have said. */
final class MapFindings {
  private final Relevance relevance = new Relevance();

  /** By the map's number, that of the attempt which has ended last. */
  private final Map<Integer, Long> digests = new HashMap<>();

  /** Returns whether the message was a witness's. */
  synchronized boolean hear(TaskAttemptID attempt, String message) throws IOException {
    if (!String.valueOf(message).startsWith(MapWitness.PREFIX)) {
      return false;
    }
    String text = message.substring(MapWitness.PREFIX.length());
    Json said = Json.parse(text.getBytes(StandardCharsets.US_ASCII));
    relevance.add(said);
    if (said.has("digest")) {
      digests.put(attempt.getTaskID().getId(), said.number("digest"));
    }
    return true;
  }

  /** The {@code settings} that matter, and the {@code digest}; empty if a map has said nothing. */
  synchronized Json of(int[] maps) {
    long sum = 0;
    for (int map : maps) {
      if (!digests.containsKey(map)) {
        return Json.of();
      }
      sum += digests.get(map);
    }
    return Json.of("settings", relevance.toJson(), "digest", sum);
  }
}

package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Json;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Which settings the output of some maps may depend on, from what those maps have read. */
public final class Relevance {
  /** The keys that tell a map its number. */
  static final List<String> NUMBERING =
      Arrays.asList(MRJobConfig.TASK_PARTITION, MRJobConfig.TASK_ID, MRJobConfig.TASK_ATTEMPT_ID);

  /** Hadoop reads these for itself, so it matters only whether the job's own code asks for them. */
  static final Set<String> ASKABLE = new HashSet<>(NUMBERING);

  static {
    Collections.addAll(
        ASKABLE,
        MRJobConfig.NUM_MAPS,
        MRJobConfig.JOB_NAME,
        FileInputFormat.INPUT_DIR,
        FileOutputFormat.OUTDIR);
  }

  /**
   * Hadoop's own settings shape a task's JVM, environment, class path or splits before the task can
   * be watched. The exceptions concern only reducers, clients or the job's output.
   */
  private static final Pattern ALWAYS =
      Pattern.compile(
          "(?!mapreduce\\.(job\\.maps$|(client|output|reduce)\\.))"
              + "(dfs|fs|hadoop|io|ipc|mapred|mapreduce|net|stream|yarn)\\..*");

  /** Null if the maps may have read any. */
  private Set<String> read = new TreeSet<>();

  private final Set<String> asked = new TreeSet<>();

  /** Takes in what {@link #toJson} or a map has said. */
  public synchronized Relevance add(Json said) {
    if (!said.has("read")) {
      read = null;
    } else if (read != null) {
      read.addAll(said.texts("read"));
    }
    asked.addAll(said.texts("asked"));
    return this;
  }

  public synchronized Json toJson() {
    return Json.of("read", read, "asked", asked);
  }

  boolean coversAll() {
    return read == null;
  }

  boolean covers(String key) {
    return read == null || read.contains(key) || ALWAYS.matcher(key).matches();
  }

  boolean isAsked(String key) {
    return asked.contains(key);
  }
}

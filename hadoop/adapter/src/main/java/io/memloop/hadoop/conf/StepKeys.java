package io.memloop.hadoop.conf;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.JsonFiles;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * The keys that make a job one step of one iteration of a loop. The driver sets them on a Java job,
 * and puts them in a command's environment for whatever jobs that command submits.
 */
public final class StepKeys {
  public static final String VARIABLE = "MEMLOOP_STEP";
  public static final String PREFIX = "memloop.loop.";

  /** The YARN tag of all the loop's jobs. */
  public static final String TAG = PREFIX + "tag";

  /** The directory where the step's jobs leave their reports for the driver. */
  public static final String REPORTS = PREFIX + "reports";

  /** The directory of the step's reduce input caches, and the inputs that may go into them. */
  public static final String CACHES = PREFIX + "caches";

  public static final String REUSED_INPUTS = PREFIX + "reused.inputs";
  public static final String OUTPUT = PREFIX + "output";
  public static final String PREVIOUS_OUTPUT = PREFIX + "previous.output";

  /** How the reducers compare the two. */
  public static final String DISTANCE = PREFIX + "distance";

  /** Suffixes of a job's reports: from its client, its master and each of its reducers. */
  public static final String SUBMITTED = ".submitted";

  public static final String COUNTED = ".counted";
  public static final String COMPARED = ".compared";

  private StepKeys() {}

  /** Empty unless this process is a step of {@code memloop run}. */
  public static Map<String, String> fromEnvironment() throws IOException {
    String keys = System.getenv(VARIABLE);
    return keys == null
        ? Collections.emptyMap()
        : Json.parse(keys.getBytes(StandardCharsets.UTF_8)).toMap();
  }

  public static void report(Configuration conf, String name, Json report) throws IOException {
    Path file = new Path(conf.get(REPORTS), name);
    JsonFiles.write(file.getFileSystem(conf), file, report);
  }
}

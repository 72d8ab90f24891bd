package io.memloop.hadoop.reuse;

import io.memloop.hadoop.cache.MapReport;
import io.memloop.hadoop.common.Json;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.util.Time;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells what a map has done, once its mapper has ended. The job's master hears of a map whose
 * output is stored or verified. Of any other the coordinator hears, which may then advise reuse.
 */
public final class MapWitness {
  /** Starts a diagnostic message that is for MemLoop's master, and not for the user. */
  public static final String PREFIX = "memloop-map-1 ";

  private static final Logger LOG = LoggerFactory.getLogger(MapWitness.class);
  private static final int LARGEST_SCRIPT = 1 << 20;

  private final MapOutputCollector.Context context;
  private final JobConf job;
  private final long began = Time.monotonicNow();
  private final boolean isForMaster;
  private boolean hasTestified;

  public MapWitness(MapOutputCollector.Context context) {
    this.context = context;
    job = context.getJobConf();
    int number = context.getMapTask().getPartition();
    ReusedMaps stored = ReusedMaps.of(job);
    ReusedMaps verified = ReusedMaps.toVerify(job);
    isForMaster =
        stored != null && stored.stores && stored.contains(number)
            || verified != null && verified.contains(number);
  }

  public boolean needsDigest() {
    return isForMaster;
  }

  /** {@code digest} is that of all the map's output records. */
  public void testify(long digest) throws IOException {
    if (hasTestified) {
      return;
    }
    hasTestified = true;
    if (isForMaster) {
      Guard.inspect(context.getReporter());
      tellMaster(digest);
    } else if (Guard.seesNothing()) {
      MapReport.send(job, digest, Time.monotonicNow() - began);
    }
  }

  private void tellMaster(long digest) throws IOException {
    SettingsWatch watch = SettingsWatch.of(job);
    Set<String> asked = askedByScripts();
    if (watch != null) {
      asked.addAll(watch.asked);
    }
    Set<String> read = watch == null || watch.isListed.get() ? null : watch.read;
    String said = Json.of("digest", digest, "read", read, "asked", asked).toAscii();
    try {
      Field master = Task.class.getDeclaredField("umbilical");
      master.setAccessible(true);
      ((TaskUmbilicalProtocol) master.get(context.getMapTask()))
          .reportDiagnosticInfo(context.getMapTask().getTaskID(), PREFIX + said);
    } catch (ReflectiveOperationException e) {
      LOG.warn("MemLoop cannot tell this job's master what the map has read", e);
    }
  }

  /**
   * Streaming gives a script every setting as a variable. The script's text shows which it uses.
   */
  private Set<String> askedByScripts() throws IOException {
    StringBuilder text = new StringBuilder();
    for (String word : Fingerprint.streamingWords(job)) {
      File script = new File(word);
      boolean isScript = script.isFile() && script.canRead() && script.length() <= LARGEST_SCRIPT;
      text.append(word).append(' ');
      if (isScript) {
        text.append(new String(Files.readAllBytes(script.toPath()), StandardCharsets.ISO_8859_1));
      }
    }
    String variables =
        text.toString()
            .replace("mapred_tip_id", "mapreduce_task_id")
            .replace("mapred_map_tasks", "mapreduce_job_maps")
            .replace("mapred_input_dir", "mapreduce_input_fileinputformat_inputdir")
            .replace("mapred_output_dir", "mapreduce_output_fileoutputformat_outputdir")
            .replace("mapred_", "mapreduce_");
    Set<String> asked = new TreeSet<>(Relevance.ASKABLE);
    asked.removeIf(key -> !variables.contains(key.replace('.', '_')));
    return asked;
  }
}

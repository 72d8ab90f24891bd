package io.memloop.hadoop.reuse;

import io.memloop.hadoop.common.ContentKeys;
import io.memloop.hadoop.common.Hdfs;
import io.memloop.hadoop.common.Json;
import io.memloop.hadoop.common.Settings;
import io.memloop.hadoop.common.StagedSplit;
import io.memloop.hadoop.common.StepKeys;
import io.memloop.hadoop.submit.FileSystemChoice;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;
import org.apache.hadoop.util.StringUtils;

/**
 * Decides, as a job is submitted, whether it stores the output of its invariant maps, skips those
 * maps for what an earlier job has stored, or runs the ordinary way.
 */
public final class ReduceInputCache {
  private static final int DIFFERENCES_NAMED = 3;

  private final Configuration job;
  private final Path submitDir;
  private final List<StagedSplit> reused = new ArrayList<>();
  private final List<StagedSplit> others = new ArrayList<>();
  private final BitSet numbers = new BitSet();
  private final Map<Path, String> inputKeys = new HashMap<>();

  /** The maps that the job is to run, in order. */
  public List<StagedSplit> maps;

  /** Null if the job runs the ordinary way. */
  public ReusedMaps reusedMaps;

  /** The cache that the job uses, makes, or has been warned off by; else null. */
  public Path directory;

  /** What the user should know; else null. */
  public String note;

  /** Says why the job must run the ordinary way. */
  private static final class Unsafe extends Exception {
    private static final long serialVersionUID = 1;

    Unsafe(String why) {
      super(why);
    }
  }

  /** Decides. {@code splits} are all the job's, in order. */
  public ReduceInputCache(Configuration job, Path submitDir, List<StagedSplit> splits)
      throws IOException {
    this.job = job;
    this.submitDir = submitDir;
    maps = splits;
    if (job.get(StepKeys.REUSED_INPUTS) == null || !Settings.isOn(job, Settings.REUSE)) {
      return;
    }
    try {
      divide(splits);
      check();
      choose();
    } catch (Unsafe e) {
      note = "runs without the reduce input cache: " + e.getMessage();
    }
  }

  /** Why a job cannot have {@link LoopShuffle}; null if it can. */
  public static String obstacleToShuffle(Configuration job) {
    if (job.getInt(MRJobConfig.NUM_REDUCES, 1) == 0) {
      return "it has no reducers";
    }
    if (job.getBoolean(MRJobConfig.JOB_UBERTASK_ENABLE, false)) {
      return "uber mode is on";
    }
    String plugin = job.getTrimmed(MRConfig.SHUFFLE_CONSUMER_PLUGIN, Shuffle.class.getName());
    return plugin.equals(Shuffle.class.getName()) ? null : "it has a shuffle plugin of its own";
  }

  private void divide(List<StagedSplit> splits) throws IOException, Unsafe {
    Set<Path> declared = new HashSet<>();
    for (String text : StringUtils.split(job.get(StepKeys.REUSED_INPUTS))) {
      Path glob = new Path(StringUtils.unEscapeString(text));
      Hdfs.filesUnder(glob.getFileSystem(job), glob).forEach(file -> declared.add(file.getPath()));
    }
    for (StagedSplit split : splits) {
      long inside =
          split.pieces.stream().filter(piece -> declared.contains(piece.getPath())).count();
      if (inside > 0 && inside < split.pieces.size()) {
        throw new Unsafe("one split mixes the reused input with other files");
      }
      numbers.set(reused.size() + others.size(), inside > 0);
      (inside > 0 ? reused : others).add(split);
    }
    if (reused.isEmpty()) {
      throw new Unsafe("none of its splits is a file of the reused input");
    }
  }

  private void check() throws IOException, Unsafe {
    if (obstacleToShuffle(job) != null) {
      throw new Unsafe(obstacleToShuffle(job));
    }
    if (job.getBoolean(MRJobConfig.MR_ENCRYPTED_INTERMEDIATE_DATA, false)) {
      throw new Unsafe("its intermediate data is encrypted, and the cache is not");
    }
    if (!FileSystemChoice.isMemLoop(job)) {
      throw new Unsafe("its file system for HDFS is not MemLoop's");
    }
    for (StagedSplit split : reused) {
      for (FileSplit piece : split.pieces) {
        Path file = piece.getPath();
        if (!inputKeys.containsKey(file)) {
          inputKeys.put(file, ContentKeys.of(file.getFileSystem(job), file));
        }
        if (inputKeys.get(file) == null) {
          throw new Unsafe(file + " " + ContentKeys.whyNone(file.getFileSystem(job), file));
        }
      }
    }
  }

  private void choose() throws IOException, Unsafe {
    List<String> input = new ArrayList<>();
    long files = 0;
    for (StagedSplit split : reused) {
      input.add(split.digest);
      split.pieces.forEach(
          piece -> input.add(piece.getPath() + "=" + inputKeys.get(piece.getPath())));
      files += split.pieces.stream().map(FileSplit::getPath).distinct().count();
    }
    Fingerprint fingerprint = new Fingerprint(job, submitDir, input, numbers);
    Path caches = new Path(job.get(StepKeys.CACHES));
    FileSystem fs = caches.getFileSystem(job);
    boolean stored = findStored(fs, caches, fingerprint);
    if (stored) {
      maps = others;
    } else {
      directory = new Path(caches, submitDir.getName());
      List<Json> inputs = new ArrayList<>();
      inputKeys.forEach((file, key) -> inputs.add(Json.of("path", file.toString(), "key", key)));
      Json.of(
              "version",
              Manifest.VERSION,
              "fingerprint",
              fingerprint.parts(),
              "inputs",
              inputs,
              "maps",
              reused.size(),
              "files",
              files)
          .write(fs, new Path(directory, Manifest.REQUEST));
    }
    reusedMaps = new ReusedMaps(directory, numbers, !stored);
  }

  private boolean findStored(FileSystem fs, Path caches, Fingerprint fingerprint)
      throws IOException, Unsafe {
    List<List<String>> misses = new ArrayList<>();
    for (FileStatus entry : Hdfs.children(fs, caches)) {
      Path cache = entry.getPath();
      Path file = new Path(cache, Manifest.MANIFEST);
      Json manifest = fs.exists(file) ? Json.read(fs, file) : Json.of();
      long version = manifest.number("version");
      if (version != Manifest.VERSION && version != Manifest.RENUMBERED_VERSION) {
        continue;
      }
      Json request = Json.read(fs, new Path(cache, Manifest.REQUEST));
      Map<String, String> parts = request.object("fingerprint").toMap();
      if (version == Manifest.RENUMBERED_VERSION) {
        parts = fingerprint.migrated(parts, (int) request.number("maps"));
      }
      List<String> differences = fingerprint.differences(parts);
      if (!differences.isEmpty()) {
        misses.add(differences);
      } else if (manifest.has("objection")) {
        directory = cache;
        throw new Unsafe(manifest.text("objection"));
      } else if (isWhole(fs, cache)) {
        directory = cache;
        return true;
      } else {
        note = "maps its reused input again: HDFS has lost a part of the stored output";
      }
    }
    if (note == null && !misses.isEmpty()) {
      List<String> nearest = misses.stream().min(Comparator.comparingInt(List::size)).get();
      note =
          "maps its reused input again, because of a change in "
              + String.join(", ", nearest.subList(0, Math.min(DIFFERENCES_NAMED, nearest.size())))
              + Fingerprint.remedyFor(nearest);
    }
    return false;
  }

  private boolean isWhole(FileSystem fs, Path cache) throws IOException {
    for (int partition = 0; partition < job.getInt(MRJobConfig.NUM_REDUCES, 1); partition++) {
      Path file = Manifest.partition(cache, partition);
      if (!fs.exists(file)) {
        return false;
      }
      Hdfs.Target target = Hdfs.targetOf(fs, file);
      if (target.client() != null) {
        for (LocatedBlock block :
            target.client().getLocatedBlocks(target.name(), 0, Long.MAX_VALUE).getLocatedBlocks()) {
          if (block.isCorrupt() || block.getLocations().length == 0) {
            return false;
          }
        }
      }
    }
    return true;
  }
}

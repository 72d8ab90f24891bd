package io.memloop.hadoop.submit;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.MapInput;
import io.memloop.hadoop.contract.Messages.ReusableInput;
import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.job.StagedSplit;
import io.memloop.hadoop.reuse.ReduceInputCache;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** The inputs of a job that its user could be advised to reuse, each with its maps. */
final class ReusableInputs {
  /** Pig's and Hive's plans differ in each job, so their fingerprints never match. */
  private static final String[] PLANS = {"pig.script.id", "pig.mapPlan", "hive.exec.plan"};

  /** Each split is tried against each path, so this bounds the work. */
  private static final int MOST_PAIRS = 20_000;

  private final FileKeys keys;
  private final List<StagedSplit> splits;
  private final List<InputPath> flagged;

  private ReusableInputs(FileKeys keys, List<StagedSplit> splits, List<InputPath> flagged) {
    this.keys = keys;
    this.splits = splits;
    this.flagged = flagged;
  }

  /** {@code splits} are all the job's, in order. */
  static List<ReusableInput> of(Configuration job, List<StagedSplit> splits, FileKeys keys)
      throws IOException {
    if (!allowsReuse(job)) {
      return new ArrayList<>();
    }
    ReusableInputs inputs = new ReusableInputs(keys, splits, InputPath.flaggedIn(job));
    List<InputPath> paths = InputPath.allOf(job);
    Map<String, ReusableInput> found = new LinkedHashMap<>();
    for (int i = 0; i < paths.size() && (i + 1L) * splits.size() <= MOST_PAIRS; i++) {
      ReusableInput input = new ReusableInput();
      input.path = paths.get(i).asListed();
      input.maps = inputs.mapsOf(paths.get(i));
      if (!input.maps.isEmpty()) {
        found.put(input.path, input);
      }
    }
    return new ArrayList<>(found.values());
  }

  static boolean allowsReuse(Configuration job) {
    return Settings.isOn(job, Settings.REUSE)
        && ReduceInputCache.obstacleToStoring(job) == null
        && Stream.of(PLANS).allMatch(key -> job.getRaw(key) == null);
  }

  /** None if the input has the flag already, or if reuse would refuse one of its splits. */
  private List<MapInput> mapsOf(InputPath input) throws IOException {
    List<MapInput> maps = new ArrayList<>();
    for (int number = 0; number < splits.size(); number++) {
      StagedSplit split = splits.get(number);
      Set<Path> files = new LinkedHashSet<>();
      split.pieces.stream().map(FileSplit::getPath).forEach(files::add);
      if (files.stream().noneMatch(input::covers)) {
        continue;
      }
      StringBuilder versions = new StringBuilder(split.digest);
      for (Path file : files) {
        if (!input.covers(file)
            || flagged.stream().anyMatch(path -> path.covers(file))
            || keys.of(file) == null) {
          return new ArrayList<>();
        }
        versions.append(keys.of(file));
      }
      MapInput map = new MapInput();
      map.map = number;
      map.digest = Digest.of(versions.toString());
      map.files = files.size();
      maps.add(map);
    }
    return maps;
  }
}

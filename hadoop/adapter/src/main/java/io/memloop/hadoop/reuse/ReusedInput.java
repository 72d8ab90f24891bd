package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.FileKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.job.StagedSplit;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** The splits of a job that lie in the paths whose map output the user wants reused. */
final class ReusedInput {
  /** Those of the reused splits' maps. */
  final BitSet numbers = new BitSet();

  final List<StagedSplit> others = new ArrayList<>();

  private final List<StagedSplit> reused = new ArrayList<>();
  private final Map<Path, String> keys = new TreeMap<>();
  private final Set<String> paths = new TreeSet<>();

  /** {@code splits} are all the job's, in order. */
  ReusedInput(Configuration job, List<Path> globs, List<StagedSplit> splits, FileKeys known)
      throws IOException, NotReusable {
    Set<String> declared = new HashSet<>();
    for (Path glob : globs) {
      FileSystem fs = glob.getFileSystem(job);
      paths.add(nameOf(fs.makeQualified(glob)));
      for (FileStatus file : Hdfs.filesUnder(fs, glob)) {
        declared.add(nameOf(file.getPath()));
      }
    }
    for (StagedSplit split : splits) {
      int inside = 0;
      for (FileSplit piece : split.pieces) {
        inside += declared.contains(nameOf(qualified(piece, job))) ? 1 : 0;
      }
      if (inside > 0 && (inside < split.pieces.size() || split.opaque != null)) {
        throw new NotReusable("one split mixes the reused input with other data");
      }
      numbers.set(reused.size() + others.size(), inside > 0);
      (inside > 0 ? reused : others).add(split);
    }
    if (reused.isEmpty()) {
      throw new NotReusable(whyNone(globs, declared.isEmpty()));
    }
    findVersions(job, known);
  }

  private static Path qualified(FileSplit piece, Configuration job) throws IOException {
    Path file = piece.getPath();
    return file.toUri().getAuthority() != null ? file : file.getFileSystem(job).makeQualified(file);
  }

  /** Without the port, which one spelling of a path may have and another lack. */
  private static String nameOf(Path file) {
    URI uri = file.toUri();
    return uri.getScheme() + "://" + uri.getHost() + uri.getPath();
  }

  private String whyNone(List<Path> globs, boolean hasNoFiles) {
    String named = globs.toString().replaceAll("^\\[|\\]$", "");
    for (StagedSplit split : others) {
      if (split.opaque != null && !hasNoFiles) {
        return "MemLoop cannot tell which files its splits of the class " + split.opaque + " read";
      }
    }
    return hasNoFiles ? "no file is in " + named : "it reads no file in " + named;
  }

  private void findVersions(Configuration job, FileKeys known) throws IOException, NotReusable {
    for (StagedSplit split : reused) {
      for (FileSplit piece : split.pieces) {
        Path file = piece.getPath();
        keys.put(file, known.ofReadable(file));
        if (keys.get(file) == null) {
          throw new NotReusable(file + " " + ContentKeys.whyNone(file.getFileSystem(job), file));
        }
      }
    }
  }

  /** Equal for jobs that name the same paths. */
  String name() {
    return Digest.of(paths.toString());
  }

  /** Covers each split, and the versions of its files. */
  String digestOfSplits() {
    List<String> input = new ArrayList<>();
    for (StagedSplit split : reused) {
      input.add(split.digest);
      split.pieces.forEach(piece -> input.add(piece.getPath() + "=" + keys.get(piece.getPath())));
    }
    return Digest.of(new TreeSet<>(input) + " " + input.size());
  }

  /**
   * Whether Hadoop's older API has made the splits. It divides the size of all inputs by the wanted
   * number of maps, so that the splits of one input move as another grows.
   */
  boolean hasMovingSplits(Configuration job) {
    List<String> formats = new ArrayList<>();
    formats.add(job.getTrimmed("mapred.input.format.class", "org.apache.hadoop.mapred."));
    for (String pair : job.getTrimmedStrings("mapreduce.input.multipleinputs.dir.formats")) {
      formats.add(pair.substring(pair.lastIndexOf(';') + 1));
    }
    return !job.getBoolean("mapred.mapper.new-api", false)
        && formats.stream()
            .allMatch(name -> name.matches("org\\.apache\\.hadoop\\.(mapred|streaming)\\..*"))
        && reused.stream().allMatch(split -> split.rangeReader != null);
  }

  /** Covers the bytes that each mapper reads, wherever the splits divide them. */
  String digestOfRanges() {
    Map<List<Object>, Integer> edges = new HashMap<>();
    for (StagedSplit split : reused) {
      FileSplit piece = split.pieces.get(0);
      String file = split.rangeReader + " " + piece.getPath() + "=" + keys.get(piece.getPath());
      // Where one range ends and the next starts, the two cancel.
      edges.merge(Arrays.asList(file, piece.getStart()), 1, Integer::sum);
      edges.merge(Arrays.asList(file, piece.getStart() + piece.getLength()), -1, Integer::sum);
      edges.merge(Arrays.asList(file), 1, (first, again) -> 1);
    }
    Set<String> remaining = new TreeSet<>();
    edges.forEach((edge, count) -> remaining.add(count == 0 ? "" : edge + " " + count));
    remaining.remove("");
    return Digest.of(remaining.toString());
  }

  List<Json> versions() {
    List<Json> inputs = new ArrayList<>();
    keys.forEach((file, key) -> inputs.add(Json.of("path", file.toString(), "key", key)));
    return inputs;
  }

  long bytes() {
    return reused.stream()
        .flatMap(split -> split.pieces.stream())
        .mapToLong(FileSplit::getLength)
        .sum();
  }

  /** The files in each split, added up. */
  long files() {
    return reused.stream()
        .mapToLong(split -> split.pieces.stream().map(FileSplit::getPath).distinct().count())
        .sum();
  }
}

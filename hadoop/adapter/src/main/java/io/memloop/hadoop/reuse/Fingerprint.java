package io.memloop.hadoop.reuse;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.sort.MapBuffer;
import java.io.BufferedInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.StringUtils;

/** Everything that a map's output may depend on, as a digest for each named part. */
final class Fingerprint {
  /**
   * Keys that change with every submission. Those that name input or code are covered by content
   * instead. {@code docs/reuse.md} has the same list.
   */
  private static final Pattern PER_SUBMISSION =
      Pattern.compile(
          String.join(
              "|",
              "memloop\\..*",
              "mapreduce\\.job\\.(name|dir|id|jar|tags|submithost.*|cache\\..*|classpath\\..*)",
              "mapreduce\\.input\\.fileinputformat\\.(inputdir|numinputfiles)",
              "mapreduce\\.input\\.multipleinputs\\.dir\\..*",
              "mapreduce\\.output\\.fileoutputformat\\.outputdir",
              "mapreduce\\.workflow\\..*",
              "tmp(files|jars|archives)"));

  private static final String[] STREAMING_COMMANDS = {
    "stream.map.streamprocessor", "stream.combine.streamprocessor"
  };

  private static final String SETTING = "the setting ";
  private static final String ORDER = "the list of its shipped files";
  private static final String NUMBERS = "the task numbers of its maps";

  private static final String WANTED_MAPS = "the number of maps that it asks for";

  private final Map<String, String> parts = new TreeMap<>();

  private final Collection<String> ignored;

  /** A declared loop's fingerprint has every setting, whatever its maps read. */
  private final boolean isDeclared;

  /** Whether the stored output stands for its input, however that is split in a later job. */
  private final boolean keepsSplits;

  /** What to do about differences that few mappers care about, or else nothing. */
  static String remedyFor(List<String> differences, Relevance relevance) {
    if (Arrays.asList(NUMBERS, SETTING + MRJobConfig.NUM_MAPS).containsAll(differences)) {
      return String.format(
          "; if the mapper looks at neither its number nor how many maps there are, set %s=%s,%s",
          Settings.REUSE_IGNORE, MRJobConfig.TASK_PARTITION, MRJobConfig.NUM_MAPS);
    }
    if (differences.stream().anyMatch(name -> name.matches(SETTING + "(pig|hive)\\..*[pP]lan.*"))) {
      return "; Pig and Hive make a new plan for each job, so their maps cannot be skipped";
    }
    return relevance.coversAll() && differences.stream().allMatch(name -> name.startsWith(SETTING))
        ? "; its maps can see every setting, so name those that they do not use in "
            + Settings.REUSE_IGNORE
        : "";
  }

  /** The words of a Streaming job's commands on the map side. */
  static List<String> streamingWords(Configuration job) throws IOException {
    List<String> words = new ArrayList<>();
    for (String key : STREAMING_COMMANDS) {
      words.addAll(Arrays.asList(URLDecoder.decode(job.get(key, ""), "UTF-8").split("[\\s'\"]+")));
    }
    return words;
  }

  static Fingerprint of(Configuration job, Path submitDir, ReusedInput input) throws IOException {
    boolean keepsSplits = !ReuseSettings.isDeclared(job) && input.hasMovingSplits(job);
    String digest = keepsSplits ? input.digestOfRanges() : input.digestOfSplits();
    return new Fingerprint(job, submitDir, digest, input.numbers, keepsSplits);
  }

  /** {@code input} is the reused input's digest, and {@code numbers} are those of its maps. */
  Fingerprint(Configuration job, Path submitDir, String input, BitSet numbers, boolean keepsSplits)
      throws IOException {
    isDeclared = ReuseSettings.isDeclared(job);
    this.keepsSplits = keepsSplits;
    parts.put("the input", input);
    if (keepsSplits) {
      parts.put(WANTED_MAPS, ReuseSettings.wantedMaps(job));
    }
    ignored = job.getTrimmedStringCollection(Settings.REUSE_IGNORE);
    if (!ignored.contains(MRJobConfig.TASK_PARTITION)) {
      parts.put(NUMBERS, Digest.of(numbers.toString()));
    }
    addSettings(job);
    if (job.get(MRJobConfig.JAR) != null) {
      addShipped(job, "the job's jar", new Path(job.get(MRJobConfig.JAR)), submitDir);
    }
    List<String> order = new ArrayList<>();
    for (String key : new String[] {MRJobConfig.CLASSPATH_FILES, MRJobConfig.CLASSPATH_ARCHIVES}) {
      for (String text : job.getTrimmedStrings(key)) {
        order.add(key + text.substring(text.lastIndexOf('/') + 1));
      }
    }
    for (String key : new String[] {MRJobConfig.CACHE_FILES, MRJobConfig.CACHE_ARCHIVES}) {
      for (String text : job.getTrimmedStrings(key)) {
        URI uri = StringUtils.stringToURI(new String[] {text})[0];
        Path path = new Path(uri.getScheme(), uri.getAuthority(), uri.getPath());
        String name = uri.getFragment() == null ? path.getName() : uri.getFragment();
        addShipped(job, "the shipped file " + name, path, submitDir);
        order.add(key + name);
      }
    }
    parts.put(ORDER, Digest.of(order.toString()));
    addScripts(streamingWords(job));
  }

  private void addSettings(Configuration job) {
    for (Map.Entry<String, String> setting : job) {
      String key = setting.getKey();
      // Hadoop lists a deprecated key beside the one that has replaced it.
      if (!Configuration.isDeprecated(key)
          && (!PER_SUBMISSION.matcher(key).matches()
              || !isDeclared && Relevance.ASKABLE.contains(key))) {
        parts.put(SETTING + key, Digest.of(usersValue(job, key)));
      }
    }
  }

  /** MemLoop's own collector does not change what a map gives. */
  private static String usersValue(Configuration job, String key) {
    try {
      return key.equals(MapBuffer.COLLECTORS) ? MapBuffer.collectorsOf(job) : job.get(key, "");
    } catch (IllegalStateException tooManyVariables) {
      return job.getRaw(key);
    }
  }

  private void addShipped(Configuration job, String name, Path path, Path submitDir)
      throws IOException {
    FileSystem fs = path.getFileSystem(job);
    boolean staged = Hdfs.isWithin(fs.makeQualified(path), submitDir);
    int depth = path.depth();
    List<String> contents = new ArrayList<>();
    for (FileStatus file : Hdfs.filesUnder(fs, path)) {
      // A staged file is a new copy each time, so only its bytes say whether it is the same.
      String key = staged ? null : ContentKeys.of(fs, file.getPath());
      String[] names = file.getPath().toUri().getPath().split("/", depth + 2);
      contents.add(
          (names.length > depth + 1 ? names[depth + 1] : "")
              + "="
              + (key == null ? digestOf(fs, file.getPath()) : key));
    }
    parts.merge(name, Digest.of(contents.toString()), String::concat);
  }

  /** Streaming packs a new jar for each job, so a jar counts by its entries and not their times. */
  private static String digestOf(FileSystem fs, Path file) throws IOException {
    Map<String, String> entries = new TreeMap<>();
    if (file.getName().endsWith(".jar")) {
      try (ZipInputStream zip = new ZipInputStream(new BufferedInputStream(fs.open(file)))) {
        for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
          entries.merge(entry.getName(), Digest.of(zip), String::concat);
        }
      }
    }
    if (!entries.isEmpty()) {
      return Digest.of(entries.toString());
    }
    try (InputStream in = fs.open(file)) {
      return Digest.of(in);
    }
  }

  /** A script that is installed on every node, and not shipped, counts as it is on this one. */
  private void addScripts(List<String> words) throws IOException {
    for (String word : words) {
      File script = new File(word);
      if (script.isAbsolute() && script.isFile() && script.canRead()) {
        try (InputStream in = Files.newInputStream(script.toPath())) {
          parts.put("the script " + word, Digest.of(in));
        }
      }
    }
  }

  Map<String, String> parts() {
    return parts;
  }

  /**
   * Completes the parts in a request of version 1, whose {@code maps} ran as the job's first. It
   * does not say how many maps that job had.
   */
  private void migrate(Map<String, String> stored, int maps) {
    if (parts.containsKey(NUMBERS)) {
      BitSet first = new BitSet();
      first.set(0, maps);
      stored.put(NUMBERS, Digest.of(first.toString()));
    }
    stored.put(ORDER, parts.get(ORDER));
    stored.put(SETTING + MRJobConfig.NUM_MAPS, parts.get(SETTING + MRJobConfig.NUM_MAPS));
  }

  /** The names of the parts in which an earlier request differs, and that matter to its maps. */
  List<String> differences(Json request, Relevance relevance) {
    Map<String, String> other = request.object("fingerprint").toMap();
    if (!request.has("version")) {
      migrate(other, (int) request.number("maps"));
    }
    TreeSet<String> names = new TreeSet<>(parts.keySet());
    names.addAll(other.keySet());
    names.removeIf(
        name -> Objects.equals(parts.get(name), other.get(name)) || !matters(name, relevance));
    return new ArrayList<>(names);
  }

  private boolean matters(String part, Relevance relevance) {
    if (keepsSplits && part.equals(NUMBERS)) {
      return Relevance.NUMBERING.stream().anyMatch(relevance::isAsked);
    }
    if (!part.startsWith(SETTING)) {
      return true;
    }
    String key = part.substring(SETTING.length());
    if (ignored.contains(key)) {
      return false;
    }
    if (PER_SUBMISSION.matcher(key).matches() || keepsSplits && key.equals(MRJobConfig.NUM_MAPS)) {
      return relevance.isAsked(key);
    }
    return isDeclared || relevance.covers(key);
  }
}

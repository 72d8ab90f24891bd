package io.memloop.hadoop.loop;

import io.memloop.hadoop.hdfs.Hdfs;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.fs.Path;

/**
 * How long each step's output is needed. It is decided once, by comparing the output with the paths
 * that the steps read. No I/O.
 *
 * <p>A step need not declare its inputs, so the paths in its arguments and settings count too.
 */
final class Lifetimes {
  /** Any iteration would do that has one before it. */
  private static final int SAMPLE = 2;

  /** These may part a path from the text around it, or be in the path. */
  private static final String SEPARATORS = " \t\n,;:=#'\"()<>";

  private static final int MOST_SEPARATORS_IN_A_PATH = 8;

  private final Path workingDirectory;
  private final Map<Step, List<Step>> consumers = new HashMap<>();
  private final Set<Step> carried = new HashSet<>();

  Lifetimes(Declaration loop, Path workingDirectory) {
    this.workingDirectory = workingDirectory;
    Map<Step, Set<Path>> reads = new HashMap<>();
    loop.steps.forEach(step -> reads.put(step, pathsReadBy(step)));
    for (Step step : loop.steps) {
      consumers.put(step, new ArrayList<>());
      for (Step other : loop.steps) {
        if (other.after.contains(step)
            || other.follows(step) && includes(reads.get(other), step.output, SAMPLE)) {
          consumers.get(step).add(other);
        }
        if (loop.isCompared(step) || includes(reads.get(other), step.output, SAMPLE - 1)) {
          carried.add(step);
        }
      }
    }
  }

  /** The steps of the same iteration that may read this one's output. */
  List<Step> consumersOf(Step step) {
    return consumers.get(step);
  }

  /** Whether the next iteration is seen to need this step's output. */
  boolean isCarried(Step step) {
    return carried.contains(step);
  }

  private boolean includes(Set<Path> read, Declared output, int iteration) {
    Set<Path> written = new HashSet<>();
    if (output != null) {
      addIfPath(Declared.fill(output.template, iteration), written);
    }
    return written.stream().anyMatch(own -> read.stream().anyMatch(its -> Hdfs.isWithin(its, own)));
  }

  private Set<Path> pathsReadBy(Step step) {
    Set<Path> paths = new HashSet<>();
    step.inputs.forEach(input -> addIfPath(Declared.fill(input.template, SAMPLE), paths));
    for (String text : step.arguments()) {
      String filled = Declared.fill(text, SAMPLE);
      if (!filled.equals(text)) {
        addPathsIn(filled, paths);
      }
    }
    return paths;
  }

  private void addPathsIn(String text, Set<Path> paths) {
    List<Integer> starts = new ArrayList<>();
    starts.add(0);
    for (int end = 0; end <= text.length(); end++) {
      if (end == text.length() || SEPARATORS.indexOf(text.charAt(end)) >= 0) {
        for (int start : starts) {
          addIfPath(text.substring(start, end), paths);
        }
        starts.add(end + 1);
        starts.subList(0, Math.max(0, starts.size() - 1 - MOST_SEPARATORS_IN_A_PATH)).clear();
      }
    }
  }

  /** Without its file system, which has more than one name. A cache file's is written as a URI. */
  private void addIfPath(String text, Set<Path> paths) {
    try {
      paths.add(Path.getPathWithoutSchemeAndAuthority(new Path(workingDirectory, text)));
      paths.add(
          Path.getPathWithoutSchemeAndAuthority(
              new Path(workingDirectory, new Path(new URI(text)))));
    } catch (IllegalArgumentException | URISyntaxException | NullPointerException notAPath) {
      // Most of an argument is none.
    }
  }
}

package io.memloop.hadoop.submit;

import io.memloop.hadoop.reuse.ReuseSettings;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.GlobPattern;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.util.StringUtils;

/** A file, a directory or a glob that a job names as input. It matches files by name alone. */
final class InputPath {
  private final Path path;
  private final int depth;

  /** Null unless it is a glob. */
  private final GlobPattern glob;

  private final boolean isOnDefaultFileSystem;

  /** Both are qualified. */
  InputPath(Path path, URI defaultFileSystem) {
    this.path = path;
    depth = path.depth();
    String name = path.toUri().getPath();
    glob = isGlob(name) ? new GlobPattern(name) : null;
    isOnDefaultFileSystem = isOn(defaultFileSystem);
  }

  private static boolean isGlob(String name) {
    return name.chars().anyMatch(c -> "*?[{\\".indexOf(c) >= 0);
  }

  private static InputPath of(Configuration job, Path path) throws IOException {
    return new InputPath(path.getFileSystem(job).makeQualified(path), FileSystem.get(job).getUri());
  }

  /** Those that the user wants reused. */
  static List<InputPath> flaggedIn(Configuration job) throws IOException {
    List<InputPath> paths = new ArrayList<>();
    for (Path path : ReuseSettings.flagged(job)) {
      paths.add(of(job, path));
    }
    return paths;
  }

  static List<InputPath> allOf(Configuration job) throws IOException {
    List<InputPath> paths = new ArrayList<>();
    if (job.get(MultipleInputs.DIR_FORMATS) == null) {
      for (String text : StringUtils.split(job.get(FileInputFormat.INPUT_DIR, ""))) {
        if (!text.trim().isEmpty()) {
          paths.add(of(job, new Path(StringUtils.unEscapeString(text.trim()))));
        }
      }
      return paths;
    }
    for (String pathAndFormat : job.getStrings(MultipleInputs.DIR_FORMATS)) {
      paths.add(of(job, new Path(pathAndFormat.split(";")[0])));
    }
    return paths;
  }

  private boolean isOn(URI fileSystem) {
    return Objects.equals(path.toUri().getScheme(), fileSystem.getScheme())
        && Objects.equals(path.toUri().getAuthority(), fileSystem.getAuthority());
  }

  boolean covers(Path file) {
    Path above = file;
    for (int steps = file.depth() - depth; steps > 0; steps--) {
      above = above.getParent();
    }
    return glob == null
        ? above.equals(path)
        : isOn(above.toUri()) && glob.matches(above.toUri().getPath());
  }

  /** As a user would write it in {@code memloop.reuse.paths}. */
  String asListed() {
    return ReuseSettings.asEntry(isOnDefaultFileSystem ? path.toUri().getPath() : path.toString());
  }
}

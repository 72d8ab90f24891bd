package io.memloop.hadoop.loop;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Where one run of a loop keeps its commands' output: in a directory of its own, beside those of
 * earlier runs. Once all of them together pass the limit, the oldest logs go, and nothing else.
 */
final class StepLogs {
  private static final long USUAL_LIMIT = 256 << 20;
  private static final long MOST_IN_A_FILE = 8 << 20;

  /** What even an empty log counts for, so that their number is bounded too. */
  private static final long LEAST_BYTES = 16 << 10;

  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'");
  private static final String RUNS = "memloop-????????T??????Z-*";
  private static final String LOGS = "[0-9]*-*.{log,log.1}";

  private final String given;
  private final long limit;
  private final PrintStream follower;
  private final String loop;

  /** Those that nobody here writes to any more, the oldest first, with their sizes. */
  private final Map<Path, Long> finished = new LinkedHashMap<>();

  private long finishedBytes;
  private Path directory;

  /** An empty {@code given} and a {@code limit} of 0 stand for the defaults. */
  StepLogs(String loop, String given, long limit, PrintStream follower) {
    this.loop = loop;
    this.given = given;
    this.limit = limit > 0 ? limit : USUAL_LIMIT;
    this.follower = follower;
  }

  private static String asFileName(String name) {
    String safe = name.replaceAll("[^A-Za-z0-9_-]+", "_");
    return safe.substring(0, Math.min(safe.length(), 60));
  }

  /** Null until a command has run. */
  synchronized Path directory() {
    return directory;
  }

  /** Makes the directory of all runs, and fails if the one that was asked for cannot be used. */
  Path root() throws IOException {
    String state = System.getenv().getOrDefault("XDG_STATE_HOME", "");
    String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
    Path usual = Paths.get(state.startsWith("/") ? state : home + "/.local/state", "memloop/logs");
    Path root = (given.isEmpty() ? usual : Paths.get(given)).toAbsolutePath();
    root.toFile().mkdirs();
    if (Files.isDirectory(root) && Files.isWritable(root)) {
      return root;
    } else if (!given.isEmpty()) {
      throw new LoopRefusedException(
          "cannot keep the steps' output in "
              + root
              + ", which is no directory that you may write");
    }
    // A service's account may have no home.
    return Paths.get(System.getProperty("java.io.tmpdir")).toAbsolutePath();
  }

  private void begin() throws IOException {
    String time = TIME.format(ZonedDateTime.now(ZoneOffset.UTC));
    directory = Files.createTempDirectory(root(), "memloop-" + time + "-" + asFileName(loop) + "-");
    UserPrincipal user = Files.getOwner(directory);
    Map<Path, Long> times = new HashMap<>();
    for (Path run : matches(directory.getParent(), RUNS)) {
      if (isDirectoryOf(user, run)) {
        matches(run, LOGS).forEach(log -> times.put(log, log.toFile().lastModified()));
      }
    }
    times.keySet().stream().sorted(Comparator.comparing(times::get)).forEach(this::count);
  }

  private static boolean isDirectoryOf(UserPrincipal user, Path path) throws IOException {
    try {
      return Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)
          && Files.getOwner(path).equals(user);
    } catch (NoSuchFileException gone) {
      return false;
    }
  }

  /** Another driver may be deleting the directory. */
  private static List<Path> matches(Path in, String glob) throws IOException {
    List<Path> paths = new ArrayList<>();
    try (DirectoryStream<Path> found = Files.newDirectoryStream(in.toAbsolutePath(), glob)) {
      found.forEach(paths::add);
    } catch (NoSuchFileException gone) {
      paths.clear();
    }
    return paths;
  }

  private void count(Path log) {
    if (Files.exists(log)) {
      long size = Math.max(LEAST_BYTES, log.toFile().length());
      finished.put(log, size);
      finishedBytes += size;
    }
  }

  synchronized StepLog open(int iteration, String step) throws IOException {
    if (directory == null) {
      begin();
    }
    Files.createDirectories(
        directory,
        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    String name = iteration + "-" + asFileName(step);
    Path path = directory.resolve(name + ".log");
    for (int number = 2; Files.exists(path); number++) {
      path = directory.resolve(name + "." + number + ".log");
    }
    String prefix = "[" + iteration + " " + step + "] ";
    return new StepLog(path, Math.min(MOST_IN_A_FILE, limit / 8), prefix, follower);
  }

  synchronized void finish(StepLog log) throws IOException {
    count(log.older());
    count(log.path);
    while (finishedBytes > limit) {
      Path oldest = finished.keySet().iterator().next();
      finishedBytes -= finished.remove(oldest);
      if (!isOpen(oldest)) {
        Files.deleteIfExists(oldest);
        deleteIfEmpty(oldest.getParent());
      }
    }
  }

  private static boolean isOpen(Path log) {
    try (FileChannel file = FileChannel.open(log, StandardOpenOption.WRITE)) {
      return file.tryLock() == null;
    } catch (OverlappingFileLockException inThisProcess) {
      return true;
    } catch (IOException goneOrWithoutLocks) {
      return false;
    }
  }

  private static void deleteIfEmpty(Path run) throws IOException {
    try {
      Files.deleteIfExists(run);
    } catch (DirectoryNotEmptyException hasMore) {
      // It goes with its last log.
    }
  }
}

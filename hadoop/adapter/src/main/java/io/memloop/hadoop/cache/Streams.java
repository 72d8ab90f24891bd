package io.memloop.hadoop.cache;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.security.UserGroupInformation;

/** Decides which of HDFS's streams go through the cache, and wraps those. */
public final class Streams {
  private static final Pattern STAGING = Pattern.compile("/\\.staging/job_(\\d+_\\d+)(/|$)");

  private final FileSystem fs;
  private final FileSystem.Statistics hdfsStatistics;
  private final Mount mount;
  private final String user;
  private final TaskScope scope = TaskScope.current();
  private final String job = scope.job;
  private final boolean reads;
  private final boolean writes;
  private final Path history;
  private final List<Path> prefixes = new ArrayList<>();
  private final Set<Gatherer> gathering = ConcurrentHashMap.newKeySet();

  public Streams(FileSystem fs, Configuration conf, FileSystem.Statistics hdfsStatistics)
      throws IOException {
    this.fs = fs;
    this.hdfsStatistics = hdfsStatistics;
    mount = Mount.of(conf);
    user = UserGroupInformation.getCurrentUser().getShortUserName();
    reads = Settings.isOn(conf, Settings.READ);
    writes = Settings.isOn(conf, Settings.WRITE);
    // Beside a job's staging folder, its master leaves a copy of its history.
    String done = conf.get("mapreduce.jobhistory.intermediate-done-dir");
    history = done == null ? null : bare(new Path(done));
    for (String prefix : conf.getTrimmedStrings(Settings.PATHS)) {
      prefixes.add(bare(new Path(prefix)));
    }
  }

  private Path bare(Path path) {
    return Path.getPathWithoutSchemeAndAuthority(new Path(fs.getWorkingDirectory(), path));
  }

  /**
   * Whether a path is in the staging folder of {@code application}, or outside YARN in that of any
   * job. Those files are read once, and would blur the job's hit rate. The folder is known by its
   * name, since its parent may be {@code /user}, or have another path behind a mount table.
   */
  static boolean isStaged(Path path, String application) {
    Matcher folder = STAGING.matcher(path.toUri().getPath());
    return folder.find()
        && (application.isEmpty() || application.equals("application_" + folder.group(1)));
  }

  private boolean isCached(Path path) {
    return mount != null
        && !isStaged(path, job)
        && !Hdfs.isWithin(path, history)
        && (prefixes.isEmpty()
            || prefixes.stream().anyMatch(prefix -> Hdfs.isWithin(path, prefix)));
  }

  private FileRef reference(Path path, String key) {
    FileRef file = new FileRef();
    file.path = path.toUri().getPath();
    file.key = key;
    file.user = user;
    return key == null ? null : file;
  }

  /**
   * HDFS has authorised {@code plain}. An encrypted stream is of another class, and stays plain.
   */
  public FSDataInputStream forReading(Path file, FSDataInputStream plain) throws IOException {
    Path path = bare(file);
    if (!job.isEmpty()
        && !isStaged(path, job)
        && scope.noteOpened(path.makeQualified(fs.getUri(), path))) {
      Tally.FILES.add(1);
    }
    if (!reads || !isCached(path) || !(plain.getWrappedStream() instanceof DFSInputStream)) {
      return plain;
    }
    DFSInputStream hdfs = (DFSInputStream) plain.getWrappedStream();
    if (hdfs.getFileLength() == 0) {
      return plain;
    }
    List<LocatedBlock> blocks = hdfs.getAllBlocks();
    CachedFile.Version version = new CachedFile.Version();
    version.mount = mount;
    version.job = job;
    version.account = new Account(mount, job);
    version.length = hdfs.getFileLength();
    version.reference =
        reference(path, ContentKeys.of(blocks.get(blocks.size() - 1).getBlock(), version.length));
    version.hdfsStatistics = hdfsStatistics;
    return new CachedDataInput((HdfsDataInputStream) plain, version);
  }

  public FSDataOutputStream forWriting(Path file, long blockSize, FSDataOutputStream plain)
      throws IOException {
    Path path = bare(file);
    boolean fromStart = plain.getWrappedStream() instanceof DFSOutputStream && plain.getPos() == 0;
    if (!writes || !fromStart || !isCached(path) || !mount.isUsable()) {
      return plain;
    }
    Copy copy = new Copy(mount, blockSize, () -> reference(path, WrittenFile.keyOf(plain)));
    return new CopyingDataOutput(
        (HdfsDataOutputStream) plain, copy, job.isEmpty() ? null : gathering);
  }

  /**
   * HDFS's client closes the files that a task has left open, with all that was written to them.
   */
  public void stopGathering() {
    gathering.forEach(Gatherer::stop);
  }
}

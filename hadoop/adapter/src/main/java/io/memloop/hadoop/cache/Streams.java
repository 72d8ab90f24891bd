package io.memloop.hadoop.cache;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.contract.Messages.OpenedFile;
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
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DFSOpsCountStatistics.OpType;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.security.UserGroupInformation;

/** Decides which of HDFS's streams go through the cache, and wraps those. */
public final class Streams {
  private static final Pattern STAGING = Pattern.compile("/\\.staging/job_(\\d+_\\d+)(/|$)");

  /** Hadoop's own open of a file. */
  public interface OwnOpen {
    FSDataInputStream open() throws IOException;
  }

  private final DistributedFileSystem fs;
  private final FileSystem.Statistics hdfsStatistics;
  private final Mount mount;
  private final Opener opener;
  private final String user;
  private final TaskScope scope = TaskScope.current();
  private final String job = scope.job;
  private final boolean reads;
  private final boolean writes;
  private final Path history;
  private final List<Path> prefixes = new ArrayList<>();
  private final Set<Gatherer> gathering = ConcurrentHashMap.newKeySet();
  private volatile boolean verifiesChecksums = true;

  public Streams(DistributedFileSystem fs, Configuration conf, FileSystem.Statistics hdfsStatistics)
      throws IOException {
    this.fs = fs;
    this.hdfsStatistics = hdfsStatistics;
    mount = Mount.of(conf);
    opener = new Opener(fs, conf, mount);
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
    file.store = fs.getUri().getAuthority();
    return key == null ? null : file;
  }

  /** As {@code setVerifyChecksum} of the file system. */
  public void setVerifiesChecksums(boolean verifies) {
    verifiesChecksums = verifies;
  }

  /** Leaves out Hadoop's own open where the node's answer stands for it. */
  public FSDataInputStream open(Path file, OwnOpen own) throws IOException {
    Path path = bare(fs.makeQualified(file));
    OpenedFile answer = askNode(path);
    FSDataInputStream plain = opener.streamFrom(answer, path.toUri().getPath(), verifiesChecksums);
    if (plain == null) {
      return wrap(path, own.open(), answer);
    }
    Hdfs.countRead(hdfsStatistics, OpType.OPEN);
    return wrap(path, plain, answer);
  }

  /** For a stream that HDFS has opened already. */
  public FSDataInputStream forReading(Path file, FSDataInputStream plain) throws IOException {
    Path path = bare(file);
    return wrap(path, plain, askNode(path));
  }

  private OpenedFile askNode(Path path) {
    return reads && isCached(path) ? opener.ask(reference(path, "")) : null;
  }

  /** An encrypted stream is of another class, and stays plain. */
  private FSDataInputStream wrap(Path path, FSDataInputStream plain, OpenedFile answer)
      throws IOException {
    if (!job.isEmpty()
        && !isStaged(path, job)
        && scope.noteOpened(path.makeQualified(fs.getUri(), path))) {
      Tally.FILES.add(1);
    }
    if (!reads || mount == null || !(plain.getWrappedStream() instanceof DFSInputStream)) {
      return plain;
    }
    DFSInputStream hdfs = (DFSInputStream) plain.getWrappedStream();
    String key = opener.keyOf(hdfs);
    if (!isCached(path) || hdfs.getFileLength() == 0) {
      return plain;
    }
    CachedFile.Version version = new CachedFile.Version();
    version.mount = mount;
    version.job = job;
    version.user = user;
    version.isCounted = !ReadBack.isOpening();
    version.length = hdfs.getFileLength();
    version.isOpened = answer != null && answer.key.equals(key);
    version.reference = answer == null || version.isOpened ? reference(path, key) : null;
    DFSClient client = fs.getClient();
    if (version.isOpened
        && verifiesChecksums
        && !client.getConf().getShortCircuitConf().isSkipShortCircuitChecksums()) {
      version.provenance = new Provenance(client, path.toUri().getPath(), hdfs);
    }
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
    Copy copy =
        new Copy(
            mount, blockSize, reference(path, ""), () -> reference(path, WrittenFile.keyOf(plain)));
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

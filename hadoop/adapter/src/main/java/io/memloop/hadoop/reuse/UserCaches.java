package io.memloop.hadoop.reuse;

import io.memloop.hadoop.hdfs.Hdfs;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.QuotaUsage;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The reduce input caches that {@code memloop.reuse.paths} has made for one user, in {@code
 * ~/.memloop/reuse/INPUT/JOB}. No daemon may read them, so the user's own jobs keep them in bounds.
 */
public final class UserCaches {
  private static final Logger LOG = LoggerFactory.getLogger(UserCaches.class);
  private static final FsPermission PRIVATE = new FsPermission((short) 0700);
  private static final Set<Path> SWEPT = ConcurrentHashMap.newKeySet();

  /** A quota must leave this many times the input's size. */
  private static final int INPUTS_OF_ROOM = 10;

  private final FileSystem fs;
  private final Path root;

  UserCaches(FileSystem fs, Path root) {
    this.fs = fs;
    this.root = root;
  }

  static UserCaches of(Configuration job) throws IOException {
    String named = job.getTrimmed(ReuseSettings.DIRECTORY, "");
    Path root =
        named.isEmpty()
            ? new Path(FileSystem.get(job).getHomeDirectory(), ".memloop/reuse")
            : new Path(named);
    FileSystem fs = root.getFileSystem(job);
    return new UserCaches(fs, fs.makeQualified(root));
  }

  /** A process does this for its first job, so that caches go though the flag is used no more. */
  public static void sweepOnce(Configuration job) {
    try {
      UserCaches caches = of(job);
      if (SWEPT.add(caches.root)) {
        caches.deleteExpired(ReuseSettings.expiryMillis(job));
      }
    } catch (IOException | RuntimeException e) {
      LOG.debug("MemLoop cannot look for stored partitions that have expired", e);
    }
  }

  /** The directory for one input. Whoever else could write here could change a job's answer. */
  Path claim(String input) throws IOException, NotReusable {
    String remedy = "; name a directory of your own in " + ReuseSettings.DIRECTORY;
    FileStatus status;
    try {
      status = statusOfRoot();
    } catch (AccessControlException e) {
      throw new NotReusable("you may not make " + root + remedy);
    }
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    if (!status.getOwner().equals(user)) {
      throw new NotReusable(root + " belongs to " + status.getOwner() + remedy);
    }
    FsPermission mode = status.getPermission();
    if (mode.getGroupAction().or(mode.getOtherAction()) != FsAction.NONE) {
      throw new NotReusable(root + " is open to other users; give it the mode 700");
    }
    return new Path(root, input);
  }

  private FileStatus statusOfRoot() throws IOException {
    try {
      return fs.getFileStatus(root);
    } catch (FileNotFoundException e) {
      fs.mkdirs(root.getParent());
      fs.mkdirs(root, PRIVATE);
      return fs.getFileStatus(root);
    }
  }

  /**
   * The job's own output may need what a space quota leaves. Only the two directories above the
   * caches are asked, since HDFS counts a whole tree to say that it has no quota.
   */
  void checkQuotas(long inputBytes) throws IOException, NotReusable {
    long wanted = INPUTS_OF_ROOM * inputBytes * fs.getDefaultReplication(root);
    String owner = fs.getFileStatus(root).getOwner();
    Path above = root.getParent();
    for (int level = 0; level < 2 && above != null; level++, above = above.getParent()) {
      if (fs.getFileStatus(above).getOwner().equals(owner)) {
        QuotaUsage usage = fs.getQuotaUsage(above);
        if (usage.getSpaceQuota() >= 0
            && usage.getSpaceQuota() - usage.getSpaceConsumed() < wanted) {
          throw new NotReusable("the space quota of " + above + " leaves too little room");
        }
      }
    }
  }

  /** The least recently used comes first. */
  private List<CacheEntry> entries() throws IOException {
    List<CacheEntry> entries = new ArrayList<>();
    for (FileStatus input : Hdfs.children(fs, root)) {
      if (input.isDirectory() && input.getPath().getName().matches("\\p{XDigit}{32}")) {
        entries.addAll(CacheEntry.allIn(fs, input.getPath()));
      }
    }
    entries.sort(Comparator.comparingLong(entry -> entry.touched));
    return entries;
  }

  void deleteExpired(long usualMillis) throws IOException {
    for (CacheEntry entry : entries()) {
      if (entry.hasExpired(usualMillis)) {
        evict(entry);
      }
    }
  }

  /** Caches that running jobs use stay, even above the limit. */
  void trimTo(long limitBytes) throws IOException {
    List<CacheEntry> entries = entries();
    long bytes = 0;
    for (CacheEntry entry : entries) {
      bytes += entry.bytes();
    }
    for (CacheEntry entry : entries) {
      long own = bytes > limitBytes ? entry.bytes() : 0;
      bytes -= own > 0 && evict(entry) ? own : 0;
    }
  }

  private boolean evict(CacheEntry entry) throws IOException {
    boolean isGone = entry.evict();
    Path input = entry.directory.getParent();
    if (isGone && Hdfs.children(fs, input).isEmpty()) {
      try {
        fs.delete(input, false);
      } catch (IOException e) {
        LOG.debug("Another job has begun to use {}", input, e);
      }
    }
    return isGone;
  }
}

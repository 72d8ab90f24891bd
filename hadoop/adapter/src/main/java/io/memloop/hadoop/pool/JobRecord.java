package io.memloop.hadoop.pool;

import io.memloop.hadoop.hdfs.Hdfs;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.Credentials;

/**
 * A file in the pool's staging directory that says who may commit a job, and holds its credentials.
 *
 * <p>Its name is {@code JOB.v1.ATTEMPT}, with {@code .ending} added when that attempt begins to
 * commit or abort. Attempt 0 is a job that no master has started. Each change is a rename or a
 * deletion, of which HDFS lets only one succeed, so a master that was given up cannot commit.
 */
public final class JobRecord {
  private static final Pattern NAME = Pattern.compile("(job_\\d+_\\d+)\\.v1\\.(\\d+)(\\.ending)?");
  private static final FsPermission PRIVATE = new FsPermission((short) 0600);

  public final String job;
  private final FileSystem fs;
  private final Path directory;
  private int attempt;
  private boolean ending;

  /** The record of a job that no master has started. */
  public JobRecord(FileSystem fs, Path directory, String job) {
    this.fs = fs;
    this.directory = directory;
    this.job = job;
  }

  public static List<JobRecord> allIn(FileSystem fs, Path directory) throws IOException {
    List<JobRecord> records = new ArrayList<>();
    for (FileStatus file : Hdfs.children(fs, directory)) {
      Matcher name = NAME.matcher(file.getPath().getName());
      if (name.matches()) {
        JobRecord record = new JobRecord(fs, directory, name.group(1));
        record.attempt = Integer.parseInt(name.group(2));
        record.ending = name.group(3) != null;
        records.add(record);
      }
    }
    return records;
  }

  /** As it is now; null if the job has ended. */
  public JobRecord current() throws IOException {
    return allIn(fs, directory).stream().filter(r -> r.job.equals(job)).findAny().orElse(null);
  }

  /** How many masters have started the job. */
  public synchronized int attempts() {
    return attempt;
  }

  public synchronized boolean isEnding() {
    return ending;
  }

  private Path path(int number, boolean isEnding) {
    return new Path(directory, job + ".v1." + number + (isEnding ? ".ending" : ""));
  }

  /**
   * False if the pool has ended and deleted its directory. Without credentials the file stays
   * empty, which spares a trip to the DataNodes.
   */
  public synchronized boolean write(Credentials credentials) throws IOException {
    Path path = path(attempt, ending);
    short copies = fs.getDefaultReplication(path);
    int block = (int) Math.min(fs.getDefaultBlockSize(path), 1 << 30);
    // ViewDistributedFileSystem takes the buffer's size for the block's. HDFS has no such buffer.
    try (DataOutputStream out =
        fs.createNonRecursive(path, PRIVATE, false, block, copies, block, null)) {
      if (credentials.numberOfTokens() + credentials.numberOfSecretKeys() > 0) {
        credentials.writeTokenStorageToStream(out);
      }
      return true;
    } catch (FileNotFoundException e) {
      return false;
    }
  }

  public synchronized Credentials credentials() throws IOException {
    Credentials credentials = new Credentials();
    try (FSDataInputStream in = fs.open(path(attempt, ending))) {
      if (in.available() > 0) {
        credentials.readTokenStorageStream(new DataInputStream(in));
      }
    }
    return credentials;
  }

  /** Takes the job for a master's attempt. False if another has changed the record first. */
  public synchronized boolean assignTo(int number) throws IOException {
    return renameTo(number, false);
  }

  /** Whether this attempt may commit or abort the job. */
  public synchronized boolean beginEnding() throws IOException {
    return ending || renameTo(attempt, true);
  }

  private boolean renameTo(int number, boolean isEnding) throws IOException {
    boolean renamed = fs.rename(path(attempt, ending), path(number, isEnding));
    if (renamed) {
      attempt = number;
      ending = isEnding;
    }
    return renamed;
  }

  /** False if another has changed the record first. */
  public synchronized boolean delete() throws IOException {
    return fs.delete(path(attempt, ending), false);
  }
}

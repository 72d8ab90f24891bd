package io.memloop.hadoop.hdfs;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsConstants;
import org.apache.hadoop.fs.GlobalStorageStatistics;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.viewfs.ViewFileSystem;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSOpsCountStatistics;
import org.apache.hadoop.hdfs.DFSOpsCountStatistics.OpType;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.ViewDistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.LocatedBlock;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;
import org.apache.hadoop.ipc.RemoteException;

/** Small operations on Hadoop's file systems. */
public final class Hdfs {
  private Hdfs() {}

  /** Whether {@code path} is {@code ancestor} or lies below it. */
  public static boolean isWithin(Path path, Path ancestor) {
    for (Path at = path; at != null; at = at.getParent()) {
      if (at.equals(ancestor)) {
        return true;
      }
    }
    return false;
  }

  /** Whether input formats skip it. */
  public static boolean isHidden(Path path) {
    return path.getName().startsWith("_") || path.getName().startsWith(".");
  }

  /**
   * Whether the file is one split, whatever its block size. An erasure-coded group may be several.
   */
  public static boolean hasOneBlock(LocatedBlocks file) {
    LocatedBlock last = file.getLastLocatedBlock();
    return last == null || last.getStartOffset() == 0 && !last.isStriped();
  }

  /** Counts a call that has been made in place of the file system's own, as that would have. */
  public static void countRead(FileSystem.Statistics statistics, OpType call) {
    statistics.incrementReadOps(1);
    ((DFSOpsCountStatistics) GlobalStorageStatistics.INSTANCE.get(DFSOpsCountStatistics.NAME))
        .incrementOpCounter(call);
  }

  /** The entries of a directory in order; none if it does not exist. */
  public static List<FileStatus> children(FileSystem fs, Path directory) throws IOException {
    try {
      FileStatus[] children = fs.listStatus(directory);
      Arrays.sort(children);
      return Arrays.asList(children);
    } catch (FileNotFoundException e) {
      return new ArrayList<>();
    }
  }

  /** What a glob matches; nothing if it does not exist. */
  public static List<FileStatus> matches(FileSystem fs, Path glob) throws IOException {
    FileStatus[] matches = fs.globStatus(glob);
    return matches == null ? new ArrayList<>() : Arrays.asList(matches);
  }

  /** Every file that {@code glob} matches, or that lies below a directory that it matches. */
  public static List<FileStatus> filesUnder(FileSystem fs, Path glob) throws IOException {
    List<FileStatus> files = new ArrayList<>();
    addFiles(fs, matches(fs, glob), files);
    return files;
  }

  private static void addFiles(FileSystem fs, List<FileStatus> entries, List<FileStatus> files)
      throws IOException {
    for (FileStatus entry : entries) {
      if (entry.isDirectory()) {
        addFiles(fs, children(fs, entry.getPath()), files);
      } else {
        files.add(entry);
      }
    }
  }

  /** A file, and the file system that holds it. */
  public static final class Target {
    public final FileSystem fs;
    public final Path path;

    private Target(FileSystem fs, Path path) {
      this.fs = fs;
      this.path = fs.makeQualified(path);
    }

    /** Null for a file outside HDFS. */
    public DFSClient client() {
      return fs instanceof DistributedFileSystem && !isMountTable(fs)
          ? ((DistributedFileSystem) fs).getClient()
          : null;
    }

    /** The path as {@link #client} takes it. */
    public String name() {
      return path.toUri().getPath();
    }
  }

  /**
   * The file systems below a mount table, or null if there is no table. Hadoop opens every link for
   * this, so there are none if one cannot be opened, as when a client lacks a cloud store's jar.
   */
  public static FileSystem[] linksOf(FileSystem fs) {
    try {
      return fs.getChildFileSystems();
    } catch (RuntimeException e) {
      return new FileSystem[0];
    }
  }

  private static boolean isMountTable(FileSystem fs) {
    return fs instanceof ViewFileSystem
        || fs instanceof ViewDistributedFileSystem && linksOf(fs) != null;
  }

  /** Looks through a mount table, such as that of {@code viewfs://}. The file need not exist. */
  public static Target targetOf(FileSystem fs, Path file) throws IOException {
    if (isMountTable(fs)) {
      Path resolved = resolve(fs, fs.makeQualified(file));
      // Only a table that has taken over the scheme hdfs hides its links' own file systems.
      if (fs.getScheme().equals(FsConstants.VIEWFS_SCHEME)) {
        return new Target(resolved.getFileSystem(fs.getConf()), resolved);
      }
      for (FileSystem child : linksOf(fs)) {
        if (child.getUri().getScheme().equals(resolved.toUri().getScheme())
            && Objects.equals(child.getUri().getAuthority(), resolved.toUri().getAuthority())) {
          return new Target(child, resolved);
        }
      }
    }
    return new Target(fs, file);
  }

  private static Path resolve(FileSystem table, Path file) throws IOException {
    try {
      return table.resolvePath(file);
    } catch (FileNotFoundException e) {
      if (file.isRoot()) {
        throw e;
      }
      return new Path(resolve(table, file.getParent()), new Path(null, null, file.getName()));
    }
  }

  /**
   * Makes this client see what other processes have written near {@code file}. An Observer NameNode
   * otherwise shows it only as much as its own last call has.
   */
  public static void catchUp(FileSystem fs, Path file) throws IOException {
    DFSClient client = targetOf(fs, file).client();
    try {
      if (client != null) {
        client.msync();
      }
    } catch (RemoteException e) {
      // The Router of Hadoop 3.3 refuses the call, and reads from no Observer.
      if (!UnsupportedOperationException.class.getName().equals(e.getClassName())) {
        throw e;
      }
    }
  }

  /** For MemLoop's own small files, which would only blur a job's hit rate. */
  static InputStream openUncached(FileSystem fs, Path file) throws IOException {
    Target target = targetOf(fs, file);
    DFSClient client = target.client();
    return client == null
        ? fs.open(file)
        : client.createWrappedInputStream(client.open(target.name()));
  }

  /** The builder goes past the methods that MemLoop's file system overrides. */
  static OutputStream createUncached(FileSystem fs, Path file) throws IOException {
    Target target = targetOf(fs, file);
    return target.fs.createFile(target.path).recursive().build();
  }

  /** A hidden name beside {@code file} that no other writer has. */
  public static Path partialNameOf(Path file) {
    return new Path(file.getParent(), "_" + file.getName() + "." + UUID.randomUUID());
  }

  /** Both are in one directory. On HDFS there is no moment at which {@code to} is absent. */
  public static void replace(FileSystem fs, Path from, Path to) throws IOException {
    Target source = targetOf(fs, from);
    if (source.client() != null) {
      ((DistributedFileSystem) source.fs)
          .rename(source.path, targetOf(fs, to).path, Options.Rename.OVERWRITE);
    } else if (!fs.rename(from, to) && !(fs.delete(to, false) && fs.rename(from, to))) {
      throw new IOException("cannot rename " + from + " to " + to);
    }
  }
}

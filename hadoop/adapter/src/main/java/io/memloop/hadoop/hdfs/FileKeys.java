package io.memloop.hadoop.hdfs;

import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.protocol.DirectoryListing;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.hdfs.protocol.HdfsLocatedFileStatus;
import org.apache.hadoop.hdfs.protocol.LocatedBlocks;
import org.apache.hadoop.security.AccessControlException;

/**
 * The content keys and block sizes of one job's files. The NameNode is asked once for each, or once
 * for a page of a directory that has several.
 */
public final class FileKeys {
  /** A page of a listing costs the NameNode more than one call for a file does. */
  private static final int LEAST_PER_PAGE = 3;

  private final Configuration conf;
  private final Map<Path, String> keys = new HashMap<>();
  private final Set<Path> readable = new HashSet<>();
  private final Map<Path, Long> blockSizes = new HashMap<>();

  /** By directory, the names that are likely to be asked for. */
  private final Map<Path, Set<String>> expected = new HashMap<>();

  public FileKeys(Configuration conf) {
    this.conf = conf;
  }

  public void expect(Path file) {
    expected.computeIfAbsent(file.getParent(), absent -> new HashSet<>()).add(file.getName());
  }

  /** Null for a file that is never cached. */
  public String of(Path file) throws IOException {
    Set<String> siblings = expected.remove(file.getParent());
    if (siblings != null) {
      list(file.getParent(), siblings);
    }
    return keys.containsKey(file) ? keys.get(file) : ofReadable(file);
  }

  /** The same, but it fails unless the user may read the file, which a listing does not show. */
  public String ofReadable(Path file) throws IOException {
    if (!readable.contains(file)) {
      LocatedBlocks blocks = ContentKeys.firstBlockOf(file.getFileSystem(conf), file);
      keys.put(file, ContentKeys.of(blocks));
      readable.add(file);
      if (blocks != null && Hdfs.hasOneBlock(blocks)) {
        blockSizes.put(file, blocks.getFileLength());
      }
    }
    return keys.get(file);
  }

  /** Of a file that has a key. For one of a single block, any size that gives one split. */
  public long blockSizeOf(Path file) throws IOException {
    if (!blockSizes.containsKey(file)) {
      blockSizes.put(file, file.getFileSystem(conf).getFileStatus(file).getBlockSize());
    }
    return blockSizes.get(file);
  }

  /** Goes through the directory's pages for as long as each has enough of {@code names}. */
  private void list(Path directory, Set<String> names) throws IOException {
    if (names.size() < LEAST_PER_PAGE) {
      return;
    }
    FileSystem fs = directory.getFileSystem(conf);
    Hdfs.Target target = Hdfs.targetOf(fs, directory);
    byte[] after = target.client() == null ? null : HdfsFileStatus.EMPTY_NAME;
    while (after != null) {
      DirectoryListing page;
      try {
        page = target.client().listPaths(target.name(), after, true);
      } catch (AccessControlException thoughItsFilesMayBeRead) {
        return;
      }
      boolean hasPaid = page != null && note(directory, page, names) >= LEAST_PER_PAGE;
      after =
          hasPaid && page.hasMore() && names.size() >= LEAST_PER_PAGE ? page.getLastName() : null;
    }
  }

  /** Takes from {@code names} those that the page has, and returns how many. */
  private int note(Path directory, DirectoryListing page, Set<String> names) {
    int before = names.size();
    for (HdfsFileStatus entry : page.getPartialListing()) {
      if (entry instanceof HdfsLocatedFileStatus && names.remove(entry.getLocalName())) {
        Path file = new Path(directory, new Path(null, null, entry.getLocalName()));
        keys.putIfAbsent(file, ContentKeys.of(((HdfsLocatedFileStatus) entry).getLocatedBlocks()));
        blockSizes.putIfAbsent(file, entry.getBlockSize());
      }
    }
    return before - names.size();
  }
}

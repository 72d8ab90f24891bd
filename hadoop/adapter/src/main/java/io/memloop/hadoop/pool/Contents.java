package io.memloop.hadoop.pool;

import io.memloop.hadoop.codec.Digest;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.MD5MD5CRC32FileChecksum;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.thirdparty.com.google.common.cache.CacheBuilder;
import org.apache.hadoop.yarn.api.records.LocalResource;

/**
 * Names jobs' files by what they hold. Hadoop's client uploads a job's jars anew for each job, and
 * so does Pig, to a directory of its own.
 */
final class Contents {
  private static final long LARGEST_READ = 1 << 20;

  /** By path, length and time, which is how YARN knows a file. */
  private static final Map<String, String> KNOWN =
      CacheBuilder.newBuilder().maximumSize(1024).<String, String>build().asMap();

  private Contents() {}

  /** Equal only for resources with the same bytes. */
  static String of(FileSystem fs, LocalResource resource) throws IOException {
    Path path = JobFile.pathOf(resource);
    String version = path + " " + resource.getSize() + " " + resource.getTimestamp();
    String content = KNOWN.get(version);
    if (content == null) {
      content = fs.getFileStatus(path).isFile() ? read(fs, path, resource.getSize()) : null;
      // One that has changed since it was submitted is left to the fetch, which fails as YARN's.
      FileStatus after = fs.getFileStatus(path);
      if (content == null || after.getModificationTime() != resource.getTimestamp()) {
        content = version;
      }
      KNOWN.put(version, content);
    }
    return content;
  }

  /** A large file is not read. HDFS has a digest of its checksums; elsewhere this gives null. */
  private static String read(FileSystem fs, Path file, long size) throws IOException {
    if (size > LARGEST_READ) {
      FileChecksum checksum = fs.getFileChecksum(file);
      return checksum instanceof MD5MD5CRC32FileChecksum ? size + " " + checksum : null;
    }
    try (InputStream in = fs.open(file)) {
      return Digest.of(in);
    }
  }
}

package io.memloop.hadoop.compare;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.hdfs.OutputFile;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.SequenceFile;

/**
 * Digests of all the records below a path, in their order and regardless of it. A record is a line,
 * or a SequenceFile's key and value. The files' own bytes would not do: each SequenceFile has a
 * random marker.
 */
final class OutputDigest {
  private final Configuration conf;
  private final MessageDigest record = Digest.sha256();
  private final MessageDigest ordered = Digest.sha256();
  private final long[] unordered = new long[2];
  private long files;
  private long bytes;
  private long records;

  private OutputDigest(Configuration site) {
    // A reader insists on the classes of the keys and values, though none is ever decoded here.
    conf =
        new Configuration(site) {
          @Override
          public Class<?> getClassByName(String name) throws ClassNotFoundException {
            boolean isMissing = getClassByNameOrNull(name) == null && !name.endsWith("Codec");
            return isMissing ? BytesWritable.class : super.getClassByName(name);
          }
        };
  }

  /** {@code path} may be a glob. */
  static Json of(Configuration conf, Path path) throws IOException {
    OutputDigest digest = new OutputDigest(conf);
    FileSystem fs = path.getFileSystem(conf);
    for (FileStatus root : Hdfs.matches(fs, path)) {
      digest.add(fs, root, "");
    }
    if (digest.files == 0) {
      throw new FileNotFoundException("the run has written no file at " + fs.makeQualified(path));
    }
    byte[] sum =
        ByteBuffer.allocate(16).putLong(digest.unordered[0]).putLong(digest.unordered[1]).array();
    return Json.of(
        "path",
        path.toString(),
        "files",
        digest.files,
        "bytes",
        digest.bytes,
        "records",
        digest.records,
        "ordered",
        Digest.hex(digest.ordered.digest()),
        "unordered",
        Digest.hex(sum));
  }

  /** {@code directory} is part of each record, since a table's partition is named only there. */
  private void add(FileSystem fs, FileStatus entry, String directory) throws IOException {
    if (entry.isFile()) {
      addFile(entry, directory.getBytes(StandardCharsets.UTF_8));
      return;
    }
    List<FileStatus> children = new ArrayList<>(Hdfs.children(fs, entry.getPath()));
    children.removeIf(child -> Hdfs.isHidden(child.getPath()));
    children.sort(null);
    for (FileStatus child : children) {
      String name = child.getPath().getName();
      ordered.update((name + "/").getBytes(StandardCharsets.UTF_8));
      add(fs, child, child.isFile() ? directory : directory + name + "/");
    }
  }

  private void addFile(FileStatus file, byte[] directory) throws IOException {
    files++;
    bytes += file.getLen();
    try (OutputFile opened = new OutputFile(conf, file.getPath())) {
      if (opened.sequence != null) {
        addPairs(opened.sequence, directory);
      } else {
        addLines(opened.bytes, directory);
      }
    } catch (IOException | RuntimeException e) {
      throw new IOException("cannot read " + file.getPath() + ": " + e.getMessage(), e);
    }
  }

  private void addPairs(SequenceFile.Reader in, byte[] directory) throws IOException {
    DataOutputBuffer pair = new DataOutputBuffer();
    SequenceFile.ValueBytes value = in.createValueBytes();
    while (in.nextRaw(pair.reset(), value) >= 0) {
      int keyLength = pair.getLength();
      value.writeUncompressedBytes(pair);
      pair.writeInt(keyLength);
      record.update(pair.getData(), 0, pair.getLength());
      endRecord(directory);
    }
  }

  /** A line may be of any length, as in a file that is not text at all. */
  private void addLines(InputStream in, byte[] directory) throws IOException {
    byte[] buffer = new byte[1 << 16];
    boolean isInLine = false;
    for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
      int start = 0;
      for (int at = 0; at < count; at++) {
        isInLine = buffer[at] != '\n';
        if (!isInLine) {
          record.update(buffer, start, at + 1 - start);
          endRecord(directory);
          start = at + 1;
        }
      }
      record.update(buffer, start, count - start);
    }
    if (isInLine) {
      endRecord(directory);
    }
  }

  private void endRecord(byte[] directory) {
    records++;
    ByteBuffer digest = ByteBuffer.wrap(record.digest(directory));
    ordered.update(digest.array());
    unordered[0] += digest.getLong();
    unordered[1] += digest.getLong();
  }
}

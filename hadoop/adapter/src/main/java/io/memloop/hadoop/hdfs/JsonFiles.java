package io.memloop.hadoop.hdfs;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** MemLoop's own small files, which go past the cache. */
public final class JsonFiles {
  private JsonFiles() {}

  public static Json read(FileSystem fs, Path file) throws IOException {
    try (InputStream in = Hdfs.openUncached(fs, file)) {
      return Json.read(in);
    }
  }

  /** Replaces {@code file} in one step, so that a reader never sees half of it. */
  public static void write(FileSystem fs, Path file, Json content) throws IOException {
    Path partial = Hdfs.partialNameOf(file);
    try (OutputStream out = Hdfs.createUncached(fs, partial)) {
      out.write(content.toBytes());
    }
    Hdfs.replace(fs, partial, file);
  }
}

package io.memloop.hadoop.coordinator;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.util.LimitInputStream;

/** Reads a local file that a person has named, and that may be any file at all. */
final class SmallFile {
  private SmallFile() {}

  /** Its UTF-8 text without byte order marks. No more than the limit is read. */
  static String text(String file, int mostMebibytes) throws IOException {
    long most = (long) mostMebibytes << 20;
    InputStream in = new LimitInputStream(Files.newInputStream(Paths.get(file)), most + 1);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    IOUtils.copyBytes(in, bytes, 4096, true);
    if (bytes.size() > most) {
      throw new IOException(file + " is larger than the limit of " + mostMebibytes + " MiB");
    }
    return bytes.toString("UTF-8").replace("\uFEFF", "");
  }
}

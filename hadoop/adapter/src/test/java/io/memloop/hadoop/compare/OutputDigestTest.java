package io.memloop.hadoop.compare;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.memloop.hadoop.codec.Json;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.Text;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutputDigestTest {
  @TempDir java.nio.file.Path root;
  private final Configuration conf = new Configuration();

  private Json digest(String directory) throws IOException {
    return OutputDigest.of(conf, new Path(root.resolve(directory).toUri()));
  }

  /** Names and contents alternate. */
  private Json text(String directory, String... files) throws IOException {
    for (int at = 0; at < files.length; at += 2) {
      java.nio.file.Path file = root.resolve(directory).resolve(files[at]);
      Files.createDirectories(file.getParent());
      try (OutputStream plain = Files.newOutputStream(file);
          OutputStream out = files[at].endsWith(".gz") ? new GZIPOutputStream(plain) : plain) {
        out.write(files[at + 1].getBytes(UTF_8));
      }
    }
    return digest(directory);
  }

  private Json pair(String directory, CompressionType type, String key, String value)
      throws IOException {
    java.nio.file.Path file = root.resolve(directory + "/part");
    try (Writer out =
        SequenceFile.createWriter(
            conf,
            Writer.file(new Path(file.toUri())),
            Writer.keyClass(Text.class),
            Writer.valueClass(Text.class),
            Writer.compression(type))) {
      out.append(new Text(key), new Text(value));
    }
    // The classes become ones that only the user's jar would have.
    String bytes = new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1);
    Files.write(file, bytes.replace("io.Text", "my.Type").getBytes(StandardCharsets.ISO_8859_1));
    Files.delete(file.resolveSibling(".part.crc"));
    return digest(directory);
  }

  @Test
  void orderAndFilesChangeOnlyTheOrderedDigestAndAnyRecordChangesBoth() throws IOException {
    Json first = text("a", "part-0", "x\ny\n", "_SUCCESS", "1");
    assertEquals(first.text("ordered"), text("b", "part-0", "x\ny\n").text("ordered"));
    for (Json moved :
        new Json[] {text("c", "part-0", "y\nx\n"), text("d", "0", "x\n", "1.gz", "y\n")}) {
      assertEquals(first.text("unordered"), moved.text("unordered"));
      assertNotEquals(first.text("ordered"), moved.text("ordered"));
    }
    String[][] others = {
      {"p", "x\ny"}, {"p", "x\ny\ny\ny\n"}, {"p", "x\r\ny\n"}, {"day=1/p", "x\ny\n"}
    };
    for (int at = 0; at < others.length; at++) {
      assertNotEquals(first.text("unordered"), text("other" + at, others[at]).text("unordered"));
    }
  }

  @Test
  void sequenceFilesAreComparedByTheirRecordsWithoutTheirClasses() throws IOException {
    String first = pair("a", CompressionType.NONE, "k", "v").text("ordered");
    assertEquals(first, pair("b", CompressionType.BLOCK, "k", "v").text("ordered"));
    assertEquals(first, pair("c", CompressionType.RECORD, "k", "v").text("ordered"));
    assertNotEquals(first, pair("d", CompressionType.NONE, "k", "w").text("ordered"));
  }

  @Test
  void noOutputIsNotTheSameOutput() {
    assertThrows(FileNotFoundException.class, () -> digest("missing"));
    assertThrows(FileNotFoundException.class, () -> text("empty", "_SUCCESS", ""));
  }
}

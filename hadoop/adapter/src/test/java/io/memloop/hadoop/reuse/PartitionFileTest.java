package io.memloop.hadoop.reuse;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.junit.jupiter.api.Test;

class PartitionFileTest {
  /** Version 1 of the format, spelt out. A value's key is its length. */
  private static byte[] fileOf(String... values) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeBytes("MLP1");
    for (String value : values) {
      out.writeInt(Long.BYTES);
      out.writeInt(value.length());
      out.writeLong(value.length());
      out.writeBytes(value);
    }
    out.writeInt(-1);
    return bytes.toByteArray();
  }

  private static PartitionFile open(byte[] file) throws IOException {
    return new PartitionFile(new ByteArrayInputStream(file), file.length);
  }

  private static List<String> valuesOf(RawKeyValueIterator records) throws IOException {
    List<String> values = new ArrayList<>();
    while (records.next()) {
      DataInputBuffer value = records.getValue();
      values.add(
          new String(value.getData(), value.getPosition(), PartitionFile.sizeOf(value), UTF_8));
    }
    return values;
  }

  @Test
  void recordsOfAnySizeAreWrittenAsTheyAreRead() throws IOException {
    byte[] file = fileOf("", "a", String.join("", Collections.nCopies(100_000, "large")), "b");
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    PartitionFile.write(open(file), copy, false, Long.MAX_VALUE, () -> {});
    assertArrayEquals(file, copy.toByteArray());
  }

  private static PartitionFile grouped(String... values) throws IOException {
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    assertTrue(PartitionFile.write(open(fileOf(values)), copy, true, Long.MAX_VALUE, () -> {}));
    return open(copy.toByteArray());
  }

  @Test
  void aKeyThatRepeatsIsStoredOnceAndReadEachTime() throws IOException {
    byte[] file = fileOf("a", "b", "c", "dd");
    long limit = file.length - 2 * Long.BYTES;
    assertFalse(PartitionFile.write(open(file), new ByteArrayOutputStream(), false, limit, null));
    assertTrue(PartitionFile.write(open(file), new ByteArrayOutputStream(), true, limit, null));
    Merged merged =
        new Merged(
            grouped("a", "b", "c", "ddd", "eee"),
            open(fileOf("n", "nn", "nnnn")),
            new LongWritable.Comparator());
    List<Long> keys = new ArrayList<>();
    while (merged.next()) {
      keys.add(merged.getKey().readLong());
    }
    assertEquals(asList(1L, 1L, 1L, 1L, 2L, 3L, 3L, 4L), keys);
  }

  @Test
  void aFileThatIsCutShortOrOfAnotherFormatIsAnError() throws IOException {
    byte[] file = fileOf("a");
    assertThrows(EOFException.class, () -> valuesOf(open(Arrays.copyOf(file, file.length - 4))));
    file[3] = '3';
    assertThrows(IOException.class, () -> open(file));
  }

  @Test
  void aMergeKeepsTheSortOrder() throws IOException {
    Merged merged =
        new Merged(
            open(fileOf("s", "sss", "ssss")),
            open(fileOf("", "nn", "nnnnn")),
            new LongWritable.Comparator());
    assertEquals(asList("", "s", "nn", "sss", "ssss", "nnnnn"), valuesOf(merged));
    assertEquals(
        asList("s"),
        valuesOf(new Merged(open(fileOf("s")), open(fileOf()), new LongWritable.Comparator())));
  }
}

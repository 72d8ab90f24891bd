package io.memloop.hadoop.reuse;

import io.memloop.hadoop.cache.ReadBack;
import io.memloop.hadoop.hdfs.OutputFile;
import java.io.Closeable;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.LineReader;

/** The records of a job's output files, text or SequenceFile, as a key and a value in text. */
final class Records implements Comparison.Source, Closeable {
  private final Configuration conf;
  private final Iterator<Path> files;
  private final String separator;
  private final boolean isReadBack;
  private final Text line = new Text();
  private LineReader lines;
  private SequenceFile.Reader sequence;

  Records(Configuration conf, List<Path> files, boolean isReadBack) {
    this.isReadBack = isReadBack;
    this.conf = conf;
    this.files = files.iterator();
    separator = conf.get("mapreduce.output.textoutputformat.separator", "\t");
  }

  @Override
  public String[] next() throws IOException {
    while (true) {
      if (lines != null && lines.readLine(line) > 0) {
        String text = asText(line);
        int at = text.indexOf(separator);
        return at < 0
            ? new String[] {text, ""}
            : new String[] {text.substring(0, at), text.substring(at + separator.length())};
      }
      Object key = sequence == null ? null : sequence.next((Object) null);
      if (key != null) {
        return new String[] {printed(key), printed(sequence.getCurrentValue((Object) null))};
      }
      close();
      if (!files.hasNext()) {
        return null;
      }
      open(files.next());
    }
  }

  /** Bytes that are not UTF-8 must still differ from one another. */
  private static String asText(Text text) {
    String decoded = text.toString();
    return decoded.indexOf('\ufffd') < 0
        ? decoded
        : new String(text.copyBytes(), StandardCharsets.ISO_8859_1);
  }

  private static String printed(Object field) {
    String text = field instanceof Text ? asText((Text) field) : field.toString();
    if (text.startsWith(field.getClass().getName() + "@")) {
      throw new IllegalArgumentException(
          field.getClass().getName() + " has no toString() to compare");
    }
    return text;
  }

  private void open(Path file) throws IOException {
    OutputFile opened = ReadBack.open(isReadBack, () -> new OutputFile(conf, file));
    sequence = opened.sequence;
    lines = sequence == null ? new LineReader(opened.bytes) : null;
  }

  @Override
  public void close() throws IOException {
    Closeable open = lines != null ? lines : sequence;
    lines = null;
    sequence = null;
    if (open != null) {
      open.close();
    }
  }
}

package io.memloop.hadoop.hdfs;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;

/** One open file of a job's output. Exactly one of its two readers is set. */
public final class OutputFile implements Closeable {
  public final SequenceFile.Reader sequence;

  /** For any other file, decompressed if its name says so. */
  public final InputStream bytes;

  public OutputFile(Configuration conf, Path file) throws IOException {
    FSDataInputStream in = file.getFileSystem(conf).open(file);
    // A version byte follows the magic; a text line that starts with "SEQ" has none.
    if (in.read() == 'S' && in.read() == 'E' && in.read() == 'Q' && in.read() < '\t') {
      in.close();
      sequence = new SequenceFile.Reader(conf, SequenceFile.Reader.file(file));
      bytes = null;
    } else {
      in.seek(0);
      CompressionCodec codec = new CompressionCodecFactory(conf).getCodec(file);
      bytes = codec == null ? in : codec.createInputStream(in);
      sequence = null;
    }
  }

  @Override
  public void close() throws IOException {
    (sequence != null ? sequence : bytes).close();
  }
}

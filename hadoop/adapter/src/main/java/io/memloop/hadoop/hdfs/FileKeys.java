package io.memloop.hadoop.hdfs;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** The content keys of one job's files. The NameNode is asked once for each. */
public final class FileKeys {
  private final Configuration conf;
  private final Map<Path, String> keys = new HashMap<>();

  public FileKeys(Configuration conf) {
    this.conf = conf;
  }

  /** Null for a file that is never cached. */
  public String of(Path file) throws IOException {
    if (!keys.containsKey(file)) {
      keys.put(file, ContentKeys.of(file.getFileSystem(conf), file));
    }
    return keys.get(file);
  }
}

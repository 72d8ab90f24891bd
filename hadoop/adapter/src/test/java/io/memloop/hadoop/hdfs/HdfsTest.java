package io.memloop.hadoop.hdfs;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HdfsTest {
  @Test
  void aMountTableIsSeenThroughEvenForAFileThatIsStillToBeMade(@TempDir File directory)
      throws IOException {
    Configuration conf = new Configuration();
    conf.set("fs.viewfs.mounttable.t.link./data", directory.toURI().toString());
    try (FileSystem table = FileSystem.newInstance(URI.create("viewfs://t/"), conf)) {
      Path file = new Path("/data/new/a%20b");
      Hdfs.Target target = Hdfs.targetOf(table, file);
      assertEquals("file", target.fs.getUri().getScheme());
      assertEquals(directory + "/new/a%20b", target.name());
      assertEquals("is outside HDFS", ContentKeys.whyNone(table, file));
    }
  }
}

package io.memloop.hadoop.submit;

import io.memloop.hadoop.MemLoopFileSystem;
import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;

/** What {@code memloop doctor} needs to know of the way from a job's paths to the adapter. */
final class FileSystemSurvey {
  private FileSystemSurvey() {}

  static Json take(Configuration site) {
    String key = FileSystemChoice.key(site);
    String[] sources = FileSystemChoice.isMemLoop(site) ? site.getPropertySources(key) : null;
    Configuration job = new Configuration(site);
    FileSystemChoice.applyToJob(job);
    URI uri = FileSystem.getDefaultUri(job);
    boolean reached = false;
    String failure = null;
    // This calls no NameNode.
    try (FileSystem fs = FileSystem.newInstance(uri, job)) {
      reached = reachesAdapter(fs);
    } catch (IOException | RuntimeException e) {
      failure = e.toString();
    }
    return Json.of(
        "uri",
        uri.toString(),
        "key",
        key,
        "class",
        job.getTrimmed(key),
        "named_in",
        sources == null ? null : sources[sources.length - 1],
        "reaches_adapter",
        reached,
        "hides_mount_table",
        key.equals(FileSystemChoice.HDFS) && sources != null && hasMountTable(site, uri),
        "error",
        failure);
  }

  private static boolean reachesAdapter(FileSystem fs) {
    FileSystem[] links = Hdfs.linksOf(fs);
    if (links != null && links.length == 0) {
      return FileSystemChoice.isMemLoop(fs.getConf());
    }
    return fs instanceof MemLoopFileSystem
        || (links != null && Arrays.stream(links).anyMatch(MemLoopFileSystem.class::isInstance));
  }

  private static boolean hasMountTable(Configuration site, URI uri) {
    return "hdfs".equals(uri.getScheme())
        && (site.get("fs.viewfs.mounttable.path") != null
            || !site.getPropsWithPrefix("fs.viewfs.mounttable." + uri.getHost() + ".link")
                .isEmpty());
  }
}

package io.memloop.hadoop.pool;

import io.memloop.hadoop.codec.Digest;
import io.memloop.hadoop.hdfs.Hdfs;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;

/** A file or archive that a job's tasks find in their working directory. */
public final class JobFile {
  private static final String WILDCARD = "*";

  /** Its name there. */
  public final String link;

  /** Equal for files that unpack to the same, whichever jobs have staged them. */
  public final String key;

  final LocalResource resource;

  private JobFile(String link, String key, LocalResource resource) {
    this.link = link;
    this.key = key;
    this.resource = resource;
  }

  /** From the resources of a container, by their links. */
  public static List<JobFile> of(Map<String, LocalResource> resources, Configuration conf)
      throws IOException {
    List<JobFile> files = new ArrayList<>();
    for (Map.Entry<String, LocalResource> entry : resources.entrySet()) {
      LocalResource given = entry.getValue();
      Path path = pathOf(given);
      FileSystem fs = path.getFileSystem(conf);
      if (new Path(entry.getKey()).getName().equals(WILDCARD)) {
        for (FileStatus child : Hdfs.children(fs, path)) {
          LocalResource file =
              resource(
                  child.getPath().toUri(),
                  LocalResourceType.FILE,
                  null,
                  child.getLen(),
                  child.getModificationTime());
          files.add(keyed(child.getPath().getName(), file, fs));
        }
      } else {
        files.add(keyed(entry.getKey(), given, fs));
      }
    }
    return files;
  }

  private static JobFile keyed(String link, LocalResource resource, FileSystem fs)
      throws IOException {
    Path path = pathOf(resource);
    String form = path.getName() + " " + resource.getType() + " " + resource.getPattern();
    return new JobFile(
        link,
        Digest.of(form + " " + Contents.of(fs, resource)),
        resource(
            path.toUri(),
            resource.getType(),
            resource.getPattern(),
            resource.getSize(),
            resource.getTimestamp()));
  }

  static Path pathOf(LocalResource resource) throws IOException {
    try {
      return resource.getResource().toPath();
    } catch (URISyntaxException e) {
      throw new IOException(e);
    }
  }

  private static LocalResource resource(
      URI source, LocalResourceType type, String pattern, long size, long timestamp) {
    return LocalResource.newInstance(
        URL.fromURI(source), type, LocalResourceVisibility.APPLICATION, size, timestamp, pattern);
  }

  /** Whether it is a job's jar, of which only some entries are unpacked. */
  boolean isPartlyUnpacked() throws IOException {
    return resource.getType() == LocalResourceType.PATTERN
        && resource.getPattern() != null
        && pathOf(resource).getName().endsWith(".jar");
  }

  LocalResource asPlainFile() throws IOException {
    URI source = pathOf(resource).toUri();
    return resource(
        source, LocalResourceType.FILE, null, resource.getSize(), resource.getTimestamp());
  }

  void write(DataOutput out) throws IOException {
    WritableUtils.writeString(out, link);
    WritableUtils.writeString(out, key);
    WritableUtils.writeString(out, pathOf(resource).toUri().toString());
    WritableUtils.writeEnum(out, resource.getType());
    WritableUtils.writeString(out, resource.getPattern());
    out.writeLong(resource.getSize());
    out.writeLong(resource.getTimestamp());
  }

  static JobFile read(DataInput in) throws IOException {
    return new JobFile(
        WritableUtils.readString(in),
        WritableUtils.readString(in),
        resource(
            URI.create(WritableUtils.readString(in)),
            WritableUtils.readEnum(in, LocalResourceType.class),
            WritableUtils.readString(in),
            in.readLong(),
            in.readLong()));
  }
}

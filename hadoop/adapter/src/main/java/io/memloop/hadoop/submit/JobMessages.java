package io.memloop.hadoop.submit;

import io.memloop.hadoop.common.ContentKeys;
import io.memloop.hadoop.common.Hdfs;
import io.memloop.hadoop.common.Json;
import io.memloop.hadoop.common.Settings;
import io.memloop.hadoop.common.StagedSplit;
import io.memloop.hadoop.reuse.LocalComparison;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.protocol.DirectoryListing;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.hdfs.protocol.HdfsLocatedFileStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * What the coordinator is told of a job: {@code JobSubmission} and {@code JobProgress} of {@code
 * memloop.proto}. Empty files are left out, since they all have one key.
 */
final class JobMessages {
  /** The coordinator looks at no more. */
  private static final int MOST_FILES = 10_000;

  private final Configuration conf;
  private final String job;

  /** Null if the job names none. */
  private final Path output;

  JobMessages(Configuration conf, String job) throws IOException {
    this.conf = conf;
    this.job = job;
    String named = conf.get(FileOutputFormat.OUTDIR, "");
    Path path = named.isEmpty() ? null : new Path(named);
    output = path == null ? null : path.getFileSystem(conf).makeQualified(path);
  }

  Json submission(JobInput input, List<String> workers) throws IOException {
    List<Json> reusable = ReusableInputs.of(conf, input.splits(), input.keys);
    List<String> stored = new ArrayList<>();
    for (List<FileStatus> partition : input.filesOfPartitions()) {
      for (FileStatus file : partition) {
        if (file.getLen() > 0 && input.keys.of(file.getPath()) != null) {
          stored.add(input.keys.of(file.getPath()));
        }
      }
    }
    return Json.of(
        "job",
        job,
        "user",
        conf.get(MRJobConfig.USER_NAME, ""),
        "name",
        conf.get(MRJobConfig.JOB_NAME, ""),
        "step",
        JobDigests.step(conf),
        "inputs",
        directories(input),
        "stored",
        stored,
        "output",
        output == null ? "" : output.toString(),
        "reducers",
        Math.max(0, conf.getInt(MRJobConfig.NUM_REDUCES, 1)),
        "eligible",
        workers,
        "lease_millis",
        Settings.leaseMillis(conf),
        "code",
        reusable.isEmpty() ? "" : JobDigests.code(conf),
        "reusable",
        reusable);
  }

  private static List<Json> directories(JobInput input) throws IOException {
    Set<Path> seen = new HashSet<>();
    Map<Path, List<Json>> files = new LinkedHashMap<>();
    for (StagedSplit split : input.maps()) {
      for (FileSplit piece : split.pieces) {
        Path path = piece.getPath();
        if (piece.getLength() > 0
            && seen.size() < MOST_FILES
            && seen.add(path)
            && input.keys.of(path) != null) {
          files
              .computeIfAbsent(path.getParent(), absent -> new ArrayList<>())
              .add(file(path, input.keys.of(path)));
        }
      }
    }
    List<Json> directories = new ArrayList<>();
    files.forEach((path, its) -> directories.add(Json.of("path", path.toString(), "files", its)));
    return directories;
  }

  private static Json file(Path path, String key) {
    int partition = LocalComparison.partitionOf(path);
    return Json.of("key", key, "partition", partition < 0 ? null : partition);
  }

  Json progress(String state, List<Json> written) {
    return Json.of("job", job, "state", state, "written", written);
  }

  /**
   * As many of the output's files as one call to the NameNode gives. The coordinator learns of any
   * others when a job reads them.
   */
  List<Json> written() throws IOException {
    List<Json> files = new ArrayList<>();
    Hdfs.Target target = output == null ? null : Hdfs.targetOf(output.getFileSystem(conf), output);
    DirectoryListing listing =
        target == null || target.client() == null
            ? null
            : target.client().listPaths(target.name(), HdfsFileStatus.EMPTY_NAME, true);
    if (listing == null) {
      return files;
    }
    for (HdfsFileStatus entry : listing.getPartialListing()) {
      Path path = entry.getFullPath(output);
      if (entry instanceof HdfsLocatedFileStatus && entry.getLen() > 0 && !Hdfs.isHidden(path)) {
        String key = ContentKeys.of(((HdfsLocatedFileStatus) entry).getLocatedBlocks());
        if (key != null) {
          files.add(file(path, key));
        }
      }
    }
    return files;
  }
}

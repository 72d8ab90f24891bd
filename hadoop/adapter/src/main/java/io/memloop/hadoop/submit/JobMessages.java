package io.memloop.hadoop.submit;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.contract.Messages.InputDirectory;
import io.memloop.hadoop.contract.Messages.JobFile;
import io.memloop.hadoop.contract.Messages.JobProgress;
import io.memloop.hadoop.contract.Messages.JobSubmission;
import io.memloop.hadoop.hdfs.ContentKeys;
import io.memloop.hadoop.hdfs.Hdfs;
import io.memloop.hadoop.job.StagedSplit;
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

  private final String name;
  private final String user;
  private final String loopTag;

  /** Null if the job names none, and until its submission has been made. */
  private volatile Path output;

  /** {@code loopTag} is null unless the job is part of a declared loop. */
  JobMessages(Configuration conf, String job, String loopTag) {
    this.conf = conf;
    this.job = job;
    this.loopTag = loopTag == null ? "" : loopTag;
    name = conf.get(MRJobConfig.JOB_NAME, "");
    user = conf.get(MRJobConfig.USER_NAME, "");
  }

  JobSubmission submission(JobInput input, List<String> workers) throws IOException {
    String named = conf.get(FileOutputFormat.OUTDIR, "");
    Path path = named.isEmpty() ? null : new Path(named);
    output = path == null ? null : path.getFileSystem(conf).makeQualified(path);
    JobSubmission submission = new JobSubmission();
    submission.reusable = ReusableInputs.of(conf, input.splits(), input.keys);
    for (List<FileStatus> partition : input.filesOfPartitions()) {
      for (FileStatus file : partition) {
        if (file.getLen() > 0 && input.keys.of(file.getPath()) != null) {
          submission.stored.add(input.keys.of(file.getPath()));
        }
      }
    }
    submission.job = job;
    submission.user = user;
    submission.name = name;
    submission.step = JobDigests.step(conf);
    submission.inputs = directories(input);
    submission.output = output == null ? "" : output.toString();
    submission.reducers = Math.max(0, conf.getInt(MRJobConfig.NUM_REDUCES, 1));
    submission.eligible = workers;
    submission.leaseMillis = Settings.leaseMillis(conf);
    submission.code = submission.reusable.isEmpty() ? "" : JobDigests.code(conf);
    return submission;
  }

  private static List<InputDirectory> directories(JobInput input) throws IOException {
    Set<Path> seen = new HashSet<>();
    Map<Path, InputDirectory> directories = new LinkedHashMap<>();
    for (StagedSplit split : input.maps()) {
      for (FileSplit piece : split.pieces) {
        Path path = piece.getPath();
        if (piece.getLength() > 0
            && seen.size() < MOST_FILES
            && seen.add(path)
            && input.keys.of(path) != null) {
          directories
              .computeIfAbsent(path.getParent(), absent -> new InputDirectory())
              .files
              .add(file(path, input.keys.of(path)));
        }
      }
    }
    directories.forEach((path, directory) -> directory.path = path.toString());
    return new ArrayList<>(directories.values());
  }

  private static JobFile file(Path path, String key) {
    int partition = LocalComparison.partitionOf(path);
    JobFile file = new JobFile();
    file.key = key;
    file.partition = partition < 0 ? null : partition;
    return file;
  }

  JobProgress progress(String state, String pool, List<JobFile> written) {
    JobProgress progress = new JobProgress();
    progress.job = job;
    progress.state = state;
    progress.written = written;
    progress.name = name;
    progress.user = user;
    progress.pool = pool;
    progress.loopTag = loopTag;
    return progress;
  }

  /**
   * As many of the output's files as one call to the NameNode gives. The coordinator learns of any
   * others when a job reads them.
   */
  List<JobFile> written() throws IOException {
    List<JobFile> files = new ArrayList<>();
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

package io.memloop.hadoop.submit;

import io.memloop.hadoop.conf.Recognition;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.conf.StepKeys;
import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.job.Plan;
import io.memloop.hadoop.master.MemLoopAppMaster;
import io.memloop.hadoop.pool.client.JobWatches;
import io.memloop.hadoop.pool.client.Ordinary;
import io.memloop.hadoop.pool.client.PoolAwareYarn;
import io.memloop.hadoop.reuse.ReuseSettings;
import io.memloop.hadoop.reuse.UserCaches;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.YARNRunner;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskTrackerInfo;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Submits to a pool, or to YARN as Hadoop does, with a plan and a master that follows it. */
final class MemLoopRunner extends YARNRunner {
  private static final Logger LOG = LoggerFactory.getLogger(MemLoopRunner.class);

  private final Configuration conf;
  private final PoolAwareYarn yarn;
  private final StagedKeys stagedKeys;

  /** By id, for the jobs that were submitted here and have not been seen to end. */
  private final Map<String, JobReporter> reporters = new ConcurrentHashMap<>();

  /** Null unless the job being submitted is part of a loop. */
  private String loopTag;

  /** Null unless the job being submitted takes the adapter with it. */
  private ShippedJar shipped;

  private MemLoopRunner(Configuration conf, PoolAwareYarn yarn) {
    super(conf, yarn, new JobWatches(conf, yarn));
    this.conf = conf;
    this.yarn = yarn;
    stagedKeys = new StagedKeys(conf);
  }

  /** Typed so that the provider loads without YARN's classes, as it must in every client. */
  static ClientProtocol of(Configuration conf) {
    FileSystemChoice.applyToJob(conf);
    return new MemLoopRunner(conf, new PoolAwareYarn(conf));
  }

  /** Hadoop calls this as it starts to stage a job. */
  @Override
  public JobID getNewJobID() throws IOException, InterruptedException {
    stagedKeys.add();
    return super.getNewJobID();
  }

  @Override
  public JobStatus submitJob(JobID job, String submitDir, Credentials credentials)
      throws IOException, InterruptedException {
    // A bad value is refused here, and not by every task.
    Settings.placementWaitMillis(conf);
    Settings.mountTimeoutMillis(conf);
    Path dir = new Path(submitDir).getFileSystem(conf).makeQualified(new Path(submitDir));
    Map<String, String> stepKeys = StepKeys.fromEnvironment();
    loopTag = stepKeys.getOrDefault(StepKeys.TAG, conf.get(StepKeys.TAG));
    stagedKeys.remove();
    UserCaches.sweepOnce(conf);
    JobInput input = new JobInput(conf, job, dir);
    if (loopTag != null || ReuseSettings.hasFlag(conf)) {
      // Unlike a plan, a half-done rewrite cannot be ignored, so its failure is the job's.
      input.prepare(new LoopJob(conf, dir, stepKeys));
    }
    if (Settings.isOn(conf, Settings.RECOGNISE)) {
      reporters.put(job.toString(), new JobReporter(conf, job, loopTag));
    }
    plan(job, dir, input);
    try {
      shipped = ShippedJar.stage(conf, dir);
      boolean isTaken = isPooled() && yarn.offerToPool(job, dir, credentials, ordinary(submitDir));
      if (reporters.containsKey(job.toString())) {
        reporters.get(job.toString()).noteBegun(isTaken ? yarn.poolOf(job).toString() : "");
      }
      return isTaken ? getJobStatus(job) : super.submitJob(job, submitDir, credentials);
    } catch (IOException | RuntimeException e) {
      noteEnded(job, JobStatus.State.FAILED);
      throw e;
    }
  }

  @Override
  public JobStatus getJobStatus(JobID job) throws IOException, InterruptedException {
    JobStatus status = super.getJobStatus(job);
    JobReporter reporter = reporters.get(job.toString());
    if (status != null && status.isJobComplete()) {
      noteEnded(job, status.getState());
    } else if (reporter != null) {
      reporter.noteRunning();
    }
    return status;
  }

  private void noteEnded(JobID job, JobStatus.State end) {
    JobReporter reporter = reporters.remove(job.toString());
    if (reporter != null) {
      reporter.noteEnded(end);
    }
  }

  private boolean isPooled() {
    return conf.getBoolean(Settings.POOL, false);
  }

  /** It may be needed when this runner has submitted other jobs since. */
  private Ordinary ordinary(String submitDir) {
    ShippedJar jar = shipped;
    String tag = loopTag;
    return credentials -> describe(conf, submitDir, credentials, jar, tag);
  }

  private void plan(JobID job, Path submitDir, JobInput input) throws InterruptedException {
    if (!Settings.isOn(conf, Settings.PLACEMENT) || isUber(conf) && !isPooled()) {
      report(job, input, new ArrayList<>());
      return;
    }
    try {
      List<String> workers = new ArrayList<>();
      for (TaskTrackerInfo worker : getActiveTrackers()) {
        workers.add(worker.getTaskTrackerName().replaceAll("^tracker_|:\\d+$", ""));
      }
      Planner planner = new Planner(conf, job, workers, input.keys);
      List<Placement> maps = planner.placeMaps(input.maps());
      List<Placement> reduces = planner.placeReduces(input.filesOfPartitions());
      // It comes last, so that a dead coordinator has been noticed and costs no second timeout.
      List<Placement> returning = report(job, input, workers);
      boolean hasFiles = input.filesOfPartitions().stream().anyMatch(files -> !files.isEmpty());
      new Plan(maps, hasFiles || returning.isEmpty() ? reduces : returning).write(conf, submitDir);
    } catch (InterruptedException e) {
      throw e;
    } catch (Exception e) {
      LOG.warn("MemLoop leaves the placement of this job to Hadoop: {}", e.toString());
    }
  }

  /** Returns where the reducers should run if the job is of a recognised loop; else nothing. */
  private List<Placement> report(JobID job, JobInput input, List<String> workers) {
    if (loopTag != null || !Recognition.appliesTo(conf)) {
      return new ArrayList<>();
    }
    try {
      return reporters.get(job.toString()).submit(input, workers);
    } catch (IOException | RuntimeException e) {
      LOG.warn("MemLoop cannot tell whether this job is part of a loop: {}", e.toString());
      return new ArrayList<>();
    }
  }

  private static boolean isUber(Configuration conf) {
    return conf.getBoolean(MRJobConfig.JOB_UBERTASK_ENABLE, false);
  }

  @Override
  public ApplicationSubmissionContext createApplicationSubmissionContext(
      Configuration jobConf, String submitDir, Credentials credentials) throws IOException {
    return describe(jobConf, submitDir, credentials, shipped, loopTag);
  }

  private ApplicationSubmissionContext describe(
      Configuration jobConf, String submitDir, Credentials credentials, ShippedJar jar, String tag)
      throws IOException {
    Configuration launch = jar == null ? jobConf : jar.addArchive(new JobConf(jobConf));
    ApplicationSubmissionContext submission =
        super.createApplicationSubmissionContext(launch, submitDir, credentials);
    if (jar != null) {
      jar.addToClassPath(submission.getAMContainerSpec().getEnvironment(), jobConf);
    }
    ContainerLaunchContext master = submission.getAMContainerSpec();
    List<String> commands = new ArrayList<>(master.getCommands());
    commands.replaceAll(
        command ->
            command.replace(
                MRJobConfig.APPLICATION_MASTER_CLASS, MemLoopAppMaster.class.getName()));
    master.setCommands(commands);
    if (tag != null) {
      Set<String> tags = new HashSet<>(submission.getApplicationTags());
      tags.add(tag);
      submission.setApplicationTags(tags);
    }
    return submission;
  }
}

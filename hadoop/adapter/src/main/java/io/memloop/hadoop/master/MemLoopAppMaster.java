package io.memloop.hadoop.master;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.job.Plan;
import io.memloop.hadoop.proxy.Interpose;
import io.memloop.hadoop.reuse.Manifest;
import io.memloop.hadoop.reuse.ReusedMaps;
import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.ipc.CallerContext;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryParser.TaskInfo;
import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.MRAppMaster;
import org.apache.hadoop.mapreduce.v2.app.TaskAttemptListener;
import org.apache.hadoop.mapreduce.v2.app.client.ClientService;
import org.apache.hadoop.mapreduce.v2.app.commit.CommitterEvent;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.JobStateInternal;
import org.apache.hadoop.mapreduce.v2.app.job.impl.JobImpl;
import org.apache.hadoop.mapreduce.v2.app.rm.ContainerAllocator;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.mapreduce.v2.app.speculate.LegacyTaskRuntimeEstimator;
import org.apache.hadoop.mapreduce.v2.app.speculate.Speculator;
import org.apache.hadoop.mapreduce.v2.util.MRWebAppUtil;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.EventHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hadoop's application master, with MemLoop's placement, counters and skipped maps. */
public class MemLoopAppMaster extends MRAppMaster {
  /** Set in the environment of a master that takes over a job from a pool. */
  public static final String AFTER_POOL = "MEMLOOP_AFTER_POOL";

  private static final Logger LOG = LoggerFactory.getLogger(MemLoopAppMaster.class);

  private final Internals internals;
  private final ContainerId container;
  private volatile JobTallies tallies;

  /** Null where Hadoop's own allocator runs. */
  private volatile PlacingAllocator allocator;

  private volatile AMPreemptionPolicy preemption;

  protected MemLoopAppMaster(
      ApplicationAttemptId attempt, ContainerId container, long submitted, Internals internals) {
    super(
        attempt,
        container,
        System.getenv("NM_HOST"),
        Integer.parseInt(System.getenv("NM_PORT")),
        Integer.parseInt(System.getenv("NM_HTTP_PORT")),
        submitted);
    this.internals = internals;
    this.container = container;
  }

  public static void main(String[] arguments) {
    Internals internals;
    try {
      internals = new Internals();
    } catch (ReflectiveOperationException e) {
      LOG.warn("MemLoop does not know this Hadoop's master, so Hadoop places the tasks", e);
      MRAppMaster.main(arguments);
      return;
    }
    try {
      launch(internals);
    } catch (Throwable e) {
      LOG.error("The application master could not start", e);
      ExitUtil.terminate(1, e);
    }
  }

  private static void launch(Internals internals) throws Exception {
    internals.markAsMain();
    Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
    ContainerId container = ContainerId.fromString(System.getenv("CONTAINER_ID"));
    CallerContext.setCurrent(
        new CallerContext.Builder("mr_appmaster_" + container.getApplicationAttemptId()).build());
    long submitted = Long.parseLong(System.getenv(ApplicationConstants.APP_SUBMIT_TIME_ENV));
    MemLoopAppMaster master =
        new MemLoopAppMaster(container.getApplicationAttemptId(), container, submitted, internals);
    Runnable hadoopsHook = internals.shutdownHookOf(master);
    Runnable hook =
        () -> {
          if (master.allocator != null) {
            master.allocator.setSignalled(true);
          }
          hadoopsHook.run();
        };
    ShutdownHookManager.get().addShutdownHook(hook, SHUTDOWN_HOOK_PRIORITY);

    JobConf conf = new JobConf(new YarnConfiguration());
    conf.addResource(new Path(MRJobConfig.JOB_CONF_FILE));
    conf.set(MRJobConfig.USER_NAME, System.getenv("USER"));
    if (System.getenv(AFTER_POOL) != null) {
      // The output of the maps that had finished has gone with the pool.
      conf.setBoolean(MRJobConfig.MR_AM_JOB_RECOVERY_ENABLE, false);
    }
    MRWebAppUtil.initialize(conf);
    initAndStartAppMaster(master, conf, conf.getUser());
  }

  /** Null where YARN itself gives the containers. */
  protected Scheduler scheduler() {
    return null;
  }

  @Override
  protected ContainerAllocator createContainerAllocator(ClientService clients, AppContext context) {
    // With no client service, the master is only reporting an earlier attempt's end. Only Hadoop's
    // allocator can run tasks in the master's own JVM.
    boolean uber = getConfig().getBoolean(MRJobConfig.JOB_UBERTASK_ENABLE, false);
    if (scheduler() == null && (clients == null || uber)) {
      return super.createContainerAllocator(clients, context);
    }
    AMPreemptionPolicy policy = Interpose.later(AMPreemptionPolicy.class, () -> preemption);
    allocator =
        new PlacingAllocator(
            clients,
            context,
            policy,
            internals,
            Plan.read(getConfig()),
            SkippedMaps.numbersIn(getConfig()),
            tallies,
            Settings.placementWaitMillis(getConfig()),
            scheduler());
    return allocator;
  }

  @Override
  protected TaskAttemptListener createTaskAttemptListener(
      AppContext context, AMPreemptionPolicy policy) {
    preemption = policy;
    return newListener(context, policy, internals.spillKeyOf(this), tallies);
  }

  protected CountingListener newListener(
      AppContext context, AMPreemptionPolicy policy, byte[] spillKey, JobTallies counts) {
    return new CountingListener(
        context, jobTokenSecretManager, getRMHeartbeatHandler(), policy, spillKey, counts);
  }

  protected Dispatcher newDispatcher() {
    return super.createDispatcher();
  }

  @Override
  protected Job createJob(Configuration conf, JobStateInternal forcedState, String diagnostic) {
    try {
      Map<TaskId, TaskInfo> skipped =
          new SkippedMaps(container, System.getenv("NM_HOST")).read(conf, getJobId());
      skipped.forEach(getCompletedTaskFromPreviousRun()::putIfAbsent);
      if (!skipped.isEmpty()) {
        tallies.add(MemLoopCounter.MAPS_SKIPPED, skipped.size());
      }
    } catch (IOException e) {
      LOG.warn("MemLoop cannot read the counters of the stored maps, so those maps run", e);
    }
    tallies.recover(getCompletedTaskFromPreviousRun().values());
    return super.createJob(conf, forcedState, diagnostic);
  }

  @Override
  protected Speculator createSpeculator(Configuration conf, AppContext context) {
    String usual = LegacyTaskRuntimeEstimator.class.getName();
    if (SkippedMaps.numbersIn(conf).length == 0
        || !usual.equals(conf.getTrimmed(MRJobConfig.MR_AM_TASK_ESTIMATOR, usual))) {
      return super.createSpeculator(conf, context);
    }
    Configuration own = new JobConf(conf);
    own.set(MRJobConfig.MR_AM_TASK_ESTIMATOR, PatientEstimator.class.getName());
    return super.createSpeculator(own, context);
  }

  @Override
  protected EventHandler<CommitterEvent> createCommitterEventHandler(
      AppContext context, OutputCommitter committer) {
    ReusedMaps verified = ReusedMaps.toVerify(getConfig());
    EventHandler<CommitterEvent> hadoops = super.createCommitterEventHandler(context, committer);
    return verified == null ? hadoops : new VerifyingCommitter(context, hadoops, verified, tallies);
  }

  @Override
  protected Dispatcher createDispatcher() {
    Dispatcher dispatcher = newDispatcher();
    tallies = new JobTallies(new ShownCounters(this, dispatcher, internals));
    return dispatcher;
  }

  /** The client learns of the job's end only within this, so a loop's files are there by then. */
  @Override
  public void shutDownJob() {
    writeLoopReport();
    super.shutDownJob();
  }

  /** Returns whether the job has succeeded. */
  protected final boolean writeLoopReport() {
    Job job = getContext().getJob(getJobId());
    tallies.logUnlessShown(job);
    boolean succeeded =
        job instanceof JobImpl && ((JobImpl) job).getInternalState() == JobStateInternal.SUCCEEDED;
    try {
      if (succeeded) {
        LoopReport.write(getConfig(), job, tallies);
      }
    } catch (IOException | RuntimeException e) {
      LOG.warn("MemLoop cannot write this job's report; no later job will skip its maps", e);
    }
    if (succeeded || hasFailed(job)) {
      deleteUselessPartitions();
    }
    return succeeded;
  }

  private void deleteUselessPartitions() {
    try {
      ReusedMaps reused = ReusedMaps.of(getConfig());
      if (reused != null && reused.stores) {
        Manifest.abandonUnlessPublished(getConfig(), reused.cache);
      }
    } catch (IOException | RuntimeException e) {
      LOG.warn("MemLoop cannot delete the partitions that this job has stored in vain", e);
    }
  }

  /** Then no other master runs it. */
  private static boolean hasFailed(Job job) {
    JobStateInternal state = job instanceof JobImpl ? ((JobImpl) job).getInternalState() : null;
    return state == JobStateInternal.FAILED || state == JobStateInternal.KILLED;
  }

  /** Hadoop's own passes this on only to its own allocator. */
  @Override
  public void notifyIsLastAMRetry(boolean isLast) {
    if (allocator != null) {
      allocator.setShouldUnregister(isLast);
    }
    super.notifyIsLastAMRetry(isLast);
  }
}

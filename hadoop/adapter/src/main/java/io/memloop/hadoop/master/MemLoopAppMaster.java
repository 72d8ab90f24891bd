package io.memloop.hadoop.master;

import io.memloop.hadoop.common.Interpose;
import io.memloop.hadoop.common.Plan;
import io.memloop.hadoop.common.Settings;
import io.memloop.hadoop.common.StepKeys;
import java.io.IOException;
import java.util.ArrayList;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.ipc.CallerContext;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.MRAppMaster;
import org.apache.hadoop.mapreduce.v2.app.TaskAttemptListener;
import org.apache.hadoop.mapreduce.v2.app.client.ClientService;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.JobStateInternal;
import org.apache.hadoop.mapreduce.v2.app.job.impl.JobImpl;
import org.apache.hadoop.mapreduce.v2.app.rm.ContainerAllocator;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.mapreduce.v2.util.MRWebAppUtil;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hadoop's application master, with MemLoop's placement and counters. */
public final class MemLoopAppMaster extends MRAppMaster {
  private static final Logger LOG = LoggerFactory.getLogger(MemLoopAppMaster.class);

  private final Internals internals;
  private volatile PlacingAllocator allocator;
  private volatile AMPreemptionPolicy preemption;

  private MemLoopAppMaster(ContainerId container, Internals internals) {
    super(
        container.getApplicationAttemptId(),
        container,
        System.getenv("NM_HOST"),
        Integer.parseInt(System.getenv("NM_PORT")),
        Integer.parseInt(System.getenv("NM_HTTP_PORT")),
        Long.parseLong(System.getenv(ApplicationConstants.APP_SUBMIT_TIME_ENV)));
    this.internals = internals;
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
    MemLoopAppMaster master = new MemLoopAppMaster(container, internals);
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
    MRWebAppUtil.initialize(conf);
    initAndStartAppMaster(master, conf, conf.getUser());
  }

  @Override
  protected ContainerAllocator createContainerAllocator(ClientService clients, AppContext context) {
    // With no client service, the master is only reporting an earlier attempt's end.
    if (clients == null) {
      return super.createContainerAllocator(null, context);
    }
    AMPreemptionPolicy policy = Interpose.later(AMPreemptionPolicy.class, () -> preemption);
    allocator =
        new PlacingAllocator(
            clients, context, policy, internals, plan(), Settings.placementWaitMillis(getConfig()));
    return allocator;
  }

  private Plan plan() {
    try {
      return Plan.read(getConfig());
    } catch (IOException e) {
      LOG.warn("MemLoop cannot read its plan, so Hadoop places the tasks", e);
      return new Plan(new ArrayList<>(), new ArrayList<>());
    }
  }

  @Override
  protected TaskAttemptListener createTaskAttemptListener(
      AppContext context, AMPreemptionPolicy policy) {
    preemption = policy;
    return new CountingListener(
        context, jobTokenSecretManager, allocator, policy, internals.spillKeyOf(this));
  }

  /** The client learns of the job's end only within this, so a loop's files are there by then. */
  @Override
  public void shutDownJob() {
    Job job = getContext().getJob(getJobId());
    boolean succeeded =
        job instanceof JobImpl && ((JobImpl) job).getInternalState() == JobStateInternal.SUCCEEDED;
    if (succeeded && getConfig().get(StepKeys.REPORTS) != null) {
      try {
        LoopReport.write(getConfig(), job);
      } catch (IOException | RuntimeException e) {
        LOG.warn("MemLoop cannot write this job's report; no later job will skip its maps", e);
      }
    }
    super.shutDownJob();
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

package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.pool.Assignment;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptContainerLaunchedEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptEventType;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptKillEvent;
import org.apache.hadoop.mapreduce.v2.app.launcher.ContainerLauncher;
import org.apache.hadoop.mapreduce.v2.app.launcher.ContainerLauncherEvent;
import org.apache.hadoop.mapreduce.v2.app.launcher.ContainerRemoteLaunchEvent;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The NodeManagers that one job's master sees. It hands attempts to the pool's containers. */
final class JobLauncher implements ContainerLauncher {
  private static final Logger LOG = LoggerFactory.getLogger(JobLauncher.class);
  private static final long STOP_SECONDS = 5;

  /** The nodes that have files of this job. */
  final Set<String> hosts = ConcurrentHashMap.newKeySet();

  private final Pool pool;
  private final StagedJob job;
  private final Tenant tenant;
  private final Warmth warmth;
  private final EventHandler<Event<?>> events;

  /** The attempts that have a container and have not succeeded. */
  private final Map<TaskAttemptId, WorkerContainer> unfinished = new ConcurrentHashMap<>();

  private final Map<TaskAttemptId, Assignment> unannounced = new ConcurrentHashMap<>();

  JobLauncher(
      Pool pool, StagedJob job, Tenant tenant, Warmth warmth, EventHandler<Event<?>> events) {
    this.pool = pool;
    this.job = job;
    this.tenant = tenant;
    this.warmth = warmth;
    this.events = events;
  }

  @Override
  public void handle(ContainerLauncherEvent event) {
    if (event instanceof ContainerRemoteLaunchEvent) {
      launch((ContainerRemoteLaunchEvent) event);
    } else if (event.getType() == EventType.CONTAINER_REMOTE_CLEANUP) {
      cleanUp(event);
    } else {
      unfinished.remove(event.getTaskAttemptID());
    }
  }

  /** If the container has gone, Hadoop's allocator hears of that, and kills the attempt. */
  private void launch(ContainerRemoteLaunchEvent event) {
    TaskAttemptId attempt = event.getTaskAttemptID();
    WorkerContainer held = pool.containers.heldBy(tenant, event.getContainerID());
    if (held == null) {
      return;
    }
    ContainerLaunchContext launch = event.getContainerLaunchContext();
    Runnable launched =
        () -> events.handle(new TaskAttemptContainerLaunchedEvent(attempt, held.shufflePort));
    hosts.add(held.host);
    unfinished.put(attempt, held);
    if (!held.shape.isWarm()) {
      if (pool.containers.run(held, attempt, null)) {
        pool.nodes.start(held, launch, launched);
      }
    } else if (fits(held, launch, attempt.getTaskId().getTaskType())) {
      unannounced.put(attempt, assignmentOf(launch));
      launched.run();
    } else {
      pool.containers.giveBack(tenant, event.getContainerID());
    }
  }

  private boolean fits(WorkerContainer worker, ContainerLaunchContext launch, TaskType type) {
    if (!worker.shape.jvm.equals(new WorkerJvm(launch, job.framework))
        || !launch.getLocalResources().keySet().equals(job.links)) {
      warmth.cool(type, "its launch is not as was foreseen");
    }
    return warmth.jvmOf(type) != null;
  }

  private Assignment assignmentOf(ContainerLaunchContext launch) {
    Assignment task = new Assignment();
    task.arguments = WorkerJvm.argumentsOf(launch);
    task.logProperties = WorkerJvm.logPropertiesOf(launch);
    ByteBuffer tokens = launch.getTokens().duplicate();
    task.tokens = new byte[tokens.remaining()];
    tokens.get(task.tokens);
    task.settings = job.settings;
    task.files = job.files;
    return task;
  }

  /** Hadoop has noted the launch. A task that asked for its work sooner would sleep for 500 ms. */
  void announce(TaskAttemptId attempt) {
    Assignment task = unannounced.remove(attempt);
    WorkerContainer held = unfinished.get(attempt);
    if (task != null && held != null) {
      pool.containers.run(held, attempt, task);
    }
  }

  void succeeded(TaskAttemptId attempt) {
    WorkerContainer held = unfinished.remove(attempt);
    if (held != null) {
      pool.containers.succeeded(held, attempt);
    }
  }

  /** A thread cannot be killed safely, so a worker ends with an attempt that is killed. */
  private void cleanUp(ContainerLauncherEvent event) {
    TaskAttemptId attempt = event.getTaskAttemptID();
    TaskAttemptEvent cleaned =
        new TaskAttemptEvent(attempt, TaskAttemptEventType.TA_CONTAINER_CLEANED);
    boolean wasWaiting = unannounced.remove(attempt) != null;
    WorkerContainer held = unfinished.remove(attempt);
    if (held != null && pool.containers.stop(held, attempt)) {
      Future<?> stopping = pool.nodes.stop(held);
      Runnable report =
          () -> {
            await(stopping);
            events.handle(cleaned);
          };
      new Thread(report, "stop-" + attempt).start();
    } else {
      if (wasWaiting) {
        pool.containers.giveBack(tenant, event.getContainerID());
      }
      events.handle(cleaned);
    }
  }

  private static void await(Future<?> stopping) {
    try {
      stopping.get(STOP_SECONDS, TimeUnit.SECONDS);
    } catch (ExecutionException | TimeoutException | InterruptedException e) {
      LOG.info("The ResourceManager will stop a container: {}", e.toString());
    }
  }

  /** Turns a failure in a warm JVM into a kill, which Hadoop does not count as an attempt. */
  TaskAttemptEvent excuse(TaskAttemptEvent event) {
    TaskAttemptId attempt = event.getTaskAttemptID();
    WorkerContainer held = unfinished.get(attempt);
    TaskAttemptEventType type = event.getType();
    if (held == null
        || !held.shape.isWarm()
        || type != TaskAttemptEventType.TA_FAILMSG
            && type != TaskAttemptEventType.TA_TIMED_OUT
            && type != TaskAttemptEventType.TA_CONTAINER_COMPLETED) {
      return event;
    }
    warmth.cool(attempt.getTaskId().getTaskType(), attempt + " has failed in a warm one");
    return new TaskAttemptKillEvent(
        attempt, "MemLoop runs this task again in a new JVM, since it has failed in a warm one.");
  }
}

package io.memloop.hadoop.master;

import io.memloop.hadoop.MemLoopCounter;
import io.memloop.hadoop.contract.Messages.Placement;
import io.memloop.hadoop.job.Plan;
import io.memloop.hadoop.proxy.Interpose;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.client.ClientService;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptContainerAssignedEvent;
import org.apache.hadoop.mapreduce.v2.app.rm.ContainerAllocatorEvent;
import org.apache.hadoop.mapreduce.v2.app.rm.ContainerRequestEvent;
import org.apache.hadoop.mapreduce.v2.app.rm.RMContainerAllocator;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.RackResolver;

/**
 * Hadoop's allocator, following a {@link Plan}: it asks for each task's planned hosts, waits a
 * bounded time for them, and gives each container to a task that wanted its host.
 */
final class PlacingAllocator extends RMContainerAllocator {
  // Hadoop's own priorities.
  private static final int MAP_PRIORITY = 20;
  private static final int REDUCE_PRIORITY = 10;

  private final Internals internals;
  private final Plan plan;
  private final JobTallies tallies;
  private final int skippedMaps;
  private final LocalityWait<TaskAttemptId> maps;
  private final LocalityWait<TaskAttemptId> reduces;
  private final Set<TaskId> tried = new HashSet<>();
  private final Map<TaskAttemptId, List<String>> wantedHosts = new HashMap<>();

  /** Null where YARN itself gives the containers. */
  private final Scheduler inPlaceOfYarn;

  PlacingAllocator(
      ClientService clients,
      AppContext context,
      AMPreemptionPolicy preemption,
      Internals internals,
      Plan plan,
      int[] skippedMaps,
      JobTallies tallies,
      long waitMillis,
      Scheduler inPlaceOfYarn) {
    super(clients, context, preemption);
    this.inPlaceOfYarn = inPlaceOfYarn;
    this.internals = internals;
    this.plan = plan.around(skippedMaps);
    this.skippedMaps = skippedMaps.length;
    this.tallies = tallies;
    maps = new LocalityWait<>(waitMillis);
    reduces = new LocalityWait<>(waitMillis);
    EventHandler<Event<?>> observer = this::observe;
    eventHandler = observer;
  }

  private static boolean isMap(TaskAttemptId attempt) {
    return attempt.getTaskId().getTaskType() == TaskType.MAP;
  }

  private LocalityWait<TaskAttemptId> waitOf(TaskAttemptId attempt) {
    return isMap(attempt) ? maps : reduces;
  }

  private Placement placementOf(TaskAttemptId attempt) {
    return plan.placementOf(isMap(attempt), attempt.getTaskId().getId());
  }

  @Override
  protected synchronized void handleEvent(ContainerAllocatorEvent event) {
    if (event.getType() == EventType.CONTAINER_DEALLOCATE) {
      waitOf(event.getAttemptID()).remove(event.getAttemptID(), false, Time.monotonicNow());
    }
    super.handleEvent(
        event instanceof ContainerRequestEvent ? planned((ContainerRequestEvent) event) : event);
    if (inPlaceOfYarn != null) {
      inPlaceOfYarn.wake();
    }
  }

  @Override
  protected void heartbeat() throws Exception {
    if (inPlaceOfYarn != null) {
      try {
        inPlaceOfYarn.awaitNews();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        return;
      }
    }
    super.heartbeat();
  }

  @Override
  public long getLastHeartbeatTime() {
    long own = super.getLastHeartbeatTime();
    return inPlaceOfYarn == null ? own : Math.min(own, inPlaceOfYarn.lastContactMillis());
  }

  private ContainerRequestEvent planned(ContainerRequestEvent request) {
    TaskAttemptId attempt = request.getAttemptID();
    Placement placement = placementOf(attempt);
    if (!tried.add(attempt.getTaskId()) || placement.node.isEmpty()) {
      waitOf(attempt).add(attempt, LocalityWait.Wish.NONE);
      return request;
    }
    List<String> cachedOn = placement.cachedOn;
    List<String> hosts = cachedOn.isEmpty() ? Collections.singletonList(placement.node) : cachedOn;
    waitOf(attempt)
        .add(attempt, cachedOn.isEmpty() ? LocalityWait.Wish.SPREAD : LocalityWait.Wish.CACHED);
    wantedHosts.put(attempt, hosts);
    String[] racks =
        hosts.stream()
            .map(host -> RackResolver.resolve(host).getNetworkLocation())
            .distinct()
            .toArray(String[]::new);
    return new ContainerRequestEvent(
        attempt, request.getCapability(), hosts.toArray(new String[0]), racks);
  }

  @Override
  protected ApplicationMasterProtocol createSchedulerProxy() {
    LocalityRequests mapAsks = new LocalityRequests(MAP_PRIORITY, maps);
    LocalityRequests reduceAsks = new LocalityRequests(REDUCE_PRIORITY, reduces);
    return Interpose.on(
        ApplicationMasterProtocol.class,
        inPlaceOfYarn == null ? super.createSchedulerProxy() : inPlaceOfYarn.protocol(),
        (method, arguments, proceed) -> {
          if (method.equals("allocate")) {
            AllocateRequest request = (AllocateRequest) arguments[0];
            List<ResourceRequest> asks = new ArrayList<>(request.getAskList());
            mapAsks.rewrite(asks, Time.monotonicNow());
            reduceAsks.rewrite(asks, Time.monotonicNow());
            request.setAskList(asks);
          }
          return proceed.call();
        });
  }

  /** Hadoop gives a reduce container to the first reduce in line, so this arranges the line. */
  @Override
  protected AllocateResponse makeRemoteRequest() throws YarnException, IOException {
    AllocateResponse response = super.makeRemoteRequest();
    List<String> hosts = new ArrayList<>();
    for (Container container : response.getAllocatedContainers()) {
      if (container.getPriority().getPriority() == REDUCE_PRIORITY) {
        hosts.add(container.getNodeId().getHost());
      }
    }
    if (!hosts.isEmpty()) {
      Map<TaskAttemptId, Object> line = internals.waitingReducesOf(this);
      Map<TaskAttemptId, Object> before = new LinkedHashMap<>(line);
      line.clear();
      for (TaskAttemptId attempt : ContainerOrder.arrange(before.keySet(), hosts, wantedHosts)) {
        line.put(attempt, before.get(attempt));
      }
    }
    return response;
  }

  /** Skipped maps are no progress: reduces that started for them would only hold containers. */
  @Override
  public void scheduleReduces(
      int totalMaps,
      int completedMaps,
      int scheduledMaps,
      int scheduledReduces,
      int assignedMaps,
      int assignedReduces,
      Resource perMap,
      Resource perReduce,
      int pendingReduces,
      float rampUpLimit,
      float slowStart) {
    super.scheduleReduces(
        totalMaps - skippedMaps,
        Math.max(0, completedMaps - skippedMaps),
        scheduledMaps,
        scheduledReduces,
        assignedMaps,
        assignedReduces,
        perMap,
        perReduce,
        pendingReduces,
        rampUpLimit,
        slowStart);
    // The reduces that this has scheduled are asked for only by the next heartbeat.
    if (inPlaceOfYarn != null
        && pendingReduces > 0
        && internals.waitingReducesOf(this).size() > scheduledReduces) {
      inPlaceOfYarn.wake();
    }
  }

  /** Sees every event that Hadoop's allocator sends. */
  private void observe(Event<?> event) {
    if (event instanceof TaskAttemptContainerAssignedEvent) {
      TaskAttemptContainerAssignedEvent assigned = (TaskAttemptContainerAssignedEvent) event;
      count(assigned.getTaskAttemptID(), assigned.getContainer().getNodeId().getHost());
    }
    getContext().getEventHandler().handle(event);
  }

  private void count(TaskAttemptId attempt, String host) {
    List<String> wanted = wantedHosts.remove(attempt);
    boolean asPlanned = wanted != null && wanted.contains(host);
    waitOf(attempt).remove(attempt, asPlanned, Time.monotonicNow());
    if (wanted != null && !placementOf(attempt).cachedOn.isEmpty()) {
      tallies.add(
          isMap(attempt)
              ? MemLoopCounter.MAPS_WITH_CACHED_INPUT
              : MemLoopCounter.REDUCES_WITH_CACHED_INPUT,
          1);
      tallies.add(
          isMap(attempt)
              ? MemLoopCounter.MAPS_ON_CACHED_NODE
              : MemLoopCounter.REDUCES_ON_CACHED_NODE,
          asPlanned ? 1 : 0);
    }
  }
}

package io.memloop.hadoop.pool.master;

import io.memloop.hadoop.codec.Json;
import io.memloop.hadoop.pool.Assignment;
import io.memloop.hadoop.pool.Order;
import io.memloop.hadoop.pool.policy.Demand;
import io.memloop.hadoop.pool.policy.Roster;
import io.memloop.hadoop.pool.policy.Shape;
import io.memloop.hadoop.pool.policy.Slot.State;
import io.memloop.hadoop.pool.policy.Want;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Resource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The pool's containers, between YARN, the jobs and the workers. Its lock guards the roster and the
 * demands in it, and nothing waits under it.
 */
final class Containers {
  private static final Logger LOG = LoggerFactory.getLogger(Containers.class);

  /** A container's files may take long to localise. */
  private static final int TIMEOUTS_TO_START = 4;

  final Roster<WorkerContainer> roster;
  final Leftovers leftovers = new Leftovers();
  final Signal changed = new Signal();

  private final Map<ContainerId, WorkerContainer> byId = new HashMap<>();
  private final Set<Tenant> tenants = new LinkedHashSet<>();
  private final List<ContainerId> toRelease = new ArrayList<>();
  private final long timeoutMillis;
  private long jobsBegun;
  private long started;
  private long replaced;

  Containers(long idleMillis, long timeoutMillis) {
    roster = new Roster<>(idleMillis);
    this.timeoutMillis = timeoutMillis;
  }

  /** How often a worker is heard from. */
  long heartbeatMillis() {
    return Math.min(2000, timeoutMillis / 4);
  }

  synchronized boolean isEmpty() {
    return byId.isEmpty();
  }

  synchronized void join(Tenant tenant) {
    tenants.add(tenant);
    jobsBegun += tenant instanceof JobScheduler ? 1 : 0;
  }

  /** Ends what the tenant is still running, and takes back the rest. */
  synchronized void leave(Tenant tenant) {
    tenants.remove(tenant);
    roster.demands.removeIf(demand -> demand.owner == tenant);
    for (WorkerContainer held : new ArrayList<>(roster.slots)) {
      if (held.owner() == tenant && held.state() == State.RUNNING) {
        drop(held, ContainerExitStatus.ABORTED, "its job has ended");
      } else if (held.owner() == tenant && held.state() == State.GRANTED) {
        free(held, ContainerExitStatus.ABORTED);
      }
    }
    announce();
  }

  /** Null unless the tenant has that container. */
  synchronized WorkerContainer heldBy(Tenant tenant, ContainerId id) {
    WorkerContainer held = byId.get(id);
    return held != null && held.owner() == tenant ? held : null;
  }

  /** Takes back a container in which nothing was launched. */
  synchronized void giveBack(Tenant tenant, ContainerId id) {
    WorkerContainer held = heldBy(tenant, id);
    if (held != null && held.state() == State.GRANTED) {
      free(held, ContainerExitStatus.ABORTED);
    }
  }

  /** False if the container has gone meanwhile. {@code task} is null for a plain one. */
  synchronized boolean run(WorkerContainer held, Object attempt, Assignment task) {
    if (!byId.containsValue(held) || held.state() != State.GRANTED) {
      return false;
    }
    held.become(State.RUNNING, Time.monotonicNow());
    held.attempt = attempt;
    held.assignment = task;
    held.ring();
    return true;
  }

  synchronized void succeeded(WorkerContainer held, Object attempt) {
    if (attempt.equals(held.attempt)) {
      held.become(State.FINISHING, Time.monotonicNow());
    }
  }

  /** Gives the container back to YARN if it still runs that attempt, and says whether it did. */
  synchronized boolean stop(WorkerContainer held, Object attempt) {
    boolean runs = attempt.equals(held.attempt) && byId.containsValue(held);
    if (runs) {
      drop(held, ContainerExitStatus.ABORTED, "its attempt was killed");
    }
    return runs;
  }

  private void free(WorkerContainer held, int status) {
    tell(held, status, "");
    held.attempt = null;
    held.become(State.IDLE, Time.monotonicNow());
    announce();
  }

  private void drop(WorkerContainer held, int status, String why) {
    LOG.info("Giving back {} on {}: {}", held.container.getId(), held.host, why);
    byId.remove(held.container.getId());
    roster.slots.remove(held);
    toRelease.add(held.container.getId());
    held.ring();
    // To report a loss after the task has succeeded would make Hadoop run it again.
    boolean done = held.state() == State.FINISHING;
    tell(held, done ? 0 : status, done ? "" : why);
    announce();
  }

  private static void tell(WorkerContainer held, int status, String why) {
    if (held.tenant() != null) {
      ContainerId id = held.container.getId();
      held.tenant().ended(ContainerStatus.newInstance(id, ContainerState.COMPLETE, why, status));
    }
  }

  private void announce() {
    tenants.forEach(Tenant::wake);
    changed.raise();
  }

  // What workers say.

  private WorkerContainer caller(String container) throws IOException {
    WorkerContainer held = byId.get(ContainerId.fromString(container));
    if (held == null) {
      throw new IOException("the pool has given this worker back");
    }
    held.heard = Time.monotonicNow();
    return held;
  }

  synchronized Order next(String container) throws IOException {
    WorkerContainer held = caller(container);
    if (held.state() == State.STARTING && held.shufflePort >= 0) {
      free(held, 0);
    }
    Order order = new Order();
    order.endedJobs = leftovers.take(held.host);
    order.assignment = held.assignment;
    held.assignment = null;
    return order;
  }

  synchronized void await(String container) throws IOException {
    WorkerContainer held = caller(container);
    if (held.assignment == null && !leftovers.areOn(held.host)) {
      held.keepWaiting();
    }
  }

  synchronized void finished(String container, String dirt) throws IOException {
    WorkerContainer held = caller(container);
    if (held.state() != State.FINISHING) {
      replaced++;
      drop(held, 1, "its task has ended without succeeding");
    } else if (dirt.isEmpty()) {
      free(held, 0);
    } else {
      replaced++;
      held.tenant().spoiled(held.shape, dirt);
      drop(held, 0, dirt);
    }
  }

  // What YARN says.

  synchronized WorkerContainer add(Container container, Shape shape) {
    WorkerContainer held = new WorkerContainer(container, shape, Time.monotonicNow());
    byId.put(container.getId(), held);
    roster.slots.add(held);
    started += shape.isWarm() ? 1 : 0;
    announce();
    return held;
  }

  synchronized void completed(ContainerId id, int status, String why) {
    WorkerContainer held = byId.get(id);
    if (held == null) {
      return;
    }
    boolean taken =
        status == ContainerExitStatus.ABORTED || status == ContainerExitStatus.PREEMPTED;
    if (held.state() == State.STARTING && !taken) {
      tenants.forEach(tenant -> tenant.cannotStart(held.shape, why));
    }
    replaced += held.shape.isWarm() && !taken ? 1 : 0;
    // A task that has not been launched is not to blame.
    drop(held, held.state() == State.GRANTED ? ContainerExitStatus.ABORTED : status, why);
  }

  synchronized void preempt(ContainerId id) {
    if (byId.containsKey(id)) {
      byId.get(id).leaving = true;
    }
  }

  synchronized void nodesChanged(List<NodeReport> nodes) {
    tenants.forEach(tenant -> tenant.nodesChanged(nodes));
  }

  /** Gives up silent and surplus workers, and returns all that YARN is to take back. */
  synchronized List<ContainerId> review(Resource headroom, boolean contended) {
    long now = Time.monotonicNow();
    for (WorkerContainer held : new ArrayList<>(roster.slots)) {
      long patience = timeoutMillis * (held.state() == State.STARTING ? TIMEOUTS_TO_START : 1);
      if (held.shape.isWarm() && now - held.heard > patience) {
        completed(held.container.getId(), 1, "its worker was silent for " + patience + " ms");
      } else if (held.isWaiting()
          && (now - held.heard > heartbeatMillis() || leftovers.areOn(held.host))) {
        held.ring();
      }
    }
    if (jobsBegun > 1 && tenants.stream().anyMatch(JobScheduler.class::isInstance)) {
      roster.noteLoop(now);
    }
    for (WorkerContainer held : roster.surplus(headroom, contended, now)) {
      drop(held, ContainerExitStatus.ABORTED, held.leaving ? "others need it" : "it is idle");
    }
    List<ContainerId> released = new ArrayList<>(toRelease);
    toRelease.clear();
    return released;
  }

  synchronized Map<Want, Integer> wants() {
    return roster.wants(Time.monotonicNow());
  }

  synchronized Set<String> blacklist() {
    Set<String> hosts = new HashSet<>();
    for (Demand demand : roster.demands) {
      hosts.addAll(demand.blacklist);
    }
    return hosts;
  }

  /** Whether YARN's next answer could let a job go on. */
  synchronized boolean awaitsYarn() {
    return roster.isAnyoneWaiting() || roster.slots.stream().anyMatch(held -> !held.shape.isWarm());
  }

  synchronized Json figures() {
    long warm = roster.slots.stream().filter(held -> held.shape.isWarm()).count();
    long busy = roster.slots.stream().filter(h -> h.shape.isWarm() && h.owner() != null).count();
    return Json.of(
        "workers",
        warm,
        "workers_busy",
        busy,
        "workers_started",
        started,
        "workers_replaced",
        replaced);
  }
}

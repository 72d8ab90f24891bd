package io.memloop.hadoop.pool.policy;

import io.memloop.hadoop.pool.policy.Slot.State;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.util.resource.Resources;

/** Decides which job gets which container, what to ask YARN for, and what to give back. No I/O. */
public final class Roster<S extends Slot> {
  /** A worker that is busy now may be free sooner than a new one could start. */
  static final long GRACE_MILLIS = 200;

  /** Waiting longer than this for YARN, a task is taken to lack room, whatever YARN says. */
  static final long PATIENCE_MILLIS = 3000;

  /** While others wait for the cluster, an idle worker is kept only until the job's next task. */
  static final long CONTENDED_IDLE_MILLIS = 1000;

  /** While others wait, a worker that is older than this takes no more tasks. */
  static final long CONTENDED_LIFE_MILLIS = 10_000;

  /**
   * A loop's next job needs the workers that this one leaves idle. So while a job runs that is not
   * the pool's first, an idle worker is kept for this many times the usual time.
   */
  static final int IDLE_TIMES_IN_A_LOOP = 6;

  private static final int MOST_WANTS_OF_A_DEMAND = 2000;

  public final Set<S> slots = new LinkedHashSet<>();
  public final Set<Demand> demands = new LinkedHashSet<>();
  private final long idleMillis;
  private long loopSeen = Long.MIN_VALUE;

  public Roster(long idleMillis) {
    this.idleMillis = idleMillis;
  }

  /**
   * Grants an idle container: one on a host that the tasks like if there is one, and then the one
   * that was used last, whose code is the best compiled. Null if there is none for this demand.
   */
  public S take(Demand demand, long now) {
    S best = null;
    Map<Object, Integer> holdings = new HashMap<>();
    slots.forEach(slot -> holdings.merge(slot.owner, 1, Integer::sum));
    for (S slot : slots) {
      if (slot.state == State.IDLE
          && !slot.leaving
          && demand.accepts(slot)
          && !isOwedToAnother(slot, demand, holdings)
          && (best == null || isBetter(slot, best, demand))) {
        best = slot;
      }
    }
    if (best != null) {
      best.become(State.GRANTED, now);
      best.owner = demand.owner;
      demand.count--;
      demand.hosts.computeIfPresent(best.host, (host, count) -> Math.max(0, count - 1));
    }
    return best;
  }

  private boolean isOwedToAnother(Slot slot, Demand demand, Map<Object, Integer> holdings) {
    int own = holdings.getOrDefault(demand.owner, 0);
    return demands.stream()
        .anyMatch(other -> other.accepts(slot) && holdings.getOrDefault(other.owner, 0) < own);
  }

  private static boolean isBetter(Slot slot, Slot best, Demand demand) {
    boolean liked = demand.likes(slot.host);
    return liked == demand.likes(best.host) ? slot.since > best.since : liked;
  }

  /** For each kind of container, how many the waiting tasks need beyond the spare ones. */
  public Map<Want, Integer> wants(long now) {
    demands.removeIf(demand -> now > demand.expires);
    List<Slot> spare = new ArrayList<>();
    slots.stream().filter(Slot::isSpare).forEach(spare::add);
    Map<Want, Integer> wants = new LinkedHashMap<>();
    for (Demand demand : demands) {
      int lacking = Math.min(demand.count, MOST_WANTS_OF_A_DEMAND);
      Map<String, Integer> hosts = new LinkedHashMap<>(demand.hosts);
      hosts.keySet().removeAll(demand.blacklist);
      for (Iterator<Slot> each = spare.iterator(); each.hasNext() && lacking > 0; ) {
        Slot slot = each.next();
        if (demand.accepts(slot) && (!demand.held || hosts.get(slot.host) > 0)) {
          each.remove();
          hosts.computeIfPresent(slot.host, (host, count) -> count - 1);
          lacking--;
        }
      }
      boolean mayComeFree =
          lacking > 0
              && demand.shape.isWarm()
              && slots.stream().anyMatch(slot -> slot.shape.equals(demand.shape));
      if (!mayComeFree || now - demand.since >= GRACE_MILLIS) {
        spread(demand, lacking, hosts, wants);
      }
    }
    return wants;
  }

  /** Goes round the hosts, since a task that likes three needs only one. */
  private static void spread(
      Demand demand, int containers, Map<String, Integer> hosts, Map<Want, Integer> wants) {
    int left = containers;
    for (int round = 0, before = -1; left > 0 && left != before; round++) {
      before = left;
      for (Map.Entry<String, Integer> host : hosts.entrySet()) {
        if (left > 0 && host.getValue() > round) {
          wants.merge(new Want(demand.shape, host.getKey(), demand.held), 1, Integer::sum);
          left--;
        }
      }
    }
    if (left > 0 && !demand.held) {
      wants.merge(new Want(demand.shape, null, false), left, Integer::sum);
    }
  }

  /** Call again and again while a job runs that is not the pool's first. */
  public void noteLoop(long now) {
    loopSeen = now;
  }

  private boolean hasIdledEnough(Slot slot, boolean contended, long now) {
    if (contended) {
      return now - slot.since >= Math.min(idleMillis, CONTENDED_IDLE_MILLIS);
    }
    return now - Math.max(slot.since, loopSeen) >= idleMillis
        || (now - slot.since) / IDLE_TIMES_IN_A_LOOP >= idleMillis;
  }

  /**
   * The idle containers to give back. {@code headroom} is what YARN would still give, and {@code
   * contended} is whether other applications are waiting for it.
   */
  public List<S> surplus(Resource headroom, boolean contended, long now) {
    Predicate<Demand> lacksRoom =
        demand ->
            demand.count > 0
                && demand.urgent
                && now - demand.since >= GRACE_MILLIS
                && (now - demand.since >= PATIENCE_MILLIS
                    || !Resources.fitsIn(demand.shape.size, headroom))
                && slots.stream().noneMatch(slot -> slot.isSpare() && demand.accepts(slot));
    List<S> surplus = new ArrayList<>();
    for (S slot : slots) {
      slot.leaving |= contended && now - slot.born > CONTENDED_LIFE_MILLIS && slot.shape.isWarm();
      if (slot.state == State.IDLE
          && (slot.leaving
              || demands.stream().noneMatch(demand -> demand.accepts(slot))
                  && (hasIdledEnough(slot, contended, now) || isInTheWay(slot, lacksRoom)))) {
        surplus.add(slot);
      }
    }
    return surplus;
  }

  /** One of the right shape on the wrong host is not: the hold will end, and it will serve. */
  private boolean isInTheWay(Slot slot, Predicate<Demand> lacksRoom) {
    return demands.stream()
        .anyMatch(
            demand ->
                lacksRoom.test(demand)
                    && (!demand.shape.equals(slot.shape) || demand.blacklist.contains(slot.host)));
  }

  /** What a job could have without YARN's giving the pool any more. */
  public Resource spare() {
    Resource sum = Resources.createResource(0, 0);
    slots.stream().filter(Slot::isSpare).forEach(slot -> Resources.addTo(sum, slot.shape.size));
    return sum;
  }

  public boolean isAnyoneWaiting() {
    return demands.stream().anyMatch(demand -> demand.count > 0);
  }
}

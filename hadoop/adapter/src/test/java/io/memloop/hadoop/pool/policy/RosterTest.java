package io.memloop.hadoop.pool.policy;

import static java.util.Collections.emptyList;
import static java.util.Collections.emptyMap;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.memloop.hadoop.pool.policy.Slot.State;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;
import org.junit.jupiter.api.Test;

class RosterTest {
  private static final long IDLE = 10_000;
  private static final Resource ROOM = Resource.newInstance(8192, 8);
  private static final Resource FULL = Resource.newInstance(0, 0);
  private static final Shape SMALL = new Shape(Resource.newInstance(1024, 1), null, "jvm");
  private static final Shape LARGE = new Shape(Resource.newInstance(2048, 1), null, "jvm");

  private final Roster<Slot> roster = new Roster<>(IDLE);

  private Slot worker(String host, State state, long since) {
    Slot slot = new Slot(host, SMALL, 0);
    slot.become(state, since);
    roster.slots.add(slot);
    return slot;
  }

  private Demand demand(Shape shape, int count, String... hosts) {
    Demand demand = new Demand(new Object());
    demand.shape = shape;
    demand.setCount(count, 0);
    for (String host : hosts) {
      demand.hosts.merge(host, 1, Integer::sum);
    }
    roster.demands.add(demand);
    return demand;
  }

  @Test
  void grantsALikedHostFirstAndThenTheLastUsedWorker() {
    Slot liked = worker("a", State.IDLE, 1);
    worker("b", State.IDLE, 2);
    Slot last = worker("b", State.IDLE, 3);
    Demand demand = demand(SMALL, 2, "a");
    assertSame(liked, roster.take(demand, 4));
    assertSame(last, roster.take(demand, 4));
    assertNull(roster.take(demand, 4));
  }

  @Test
  void grantsNoWorkerOfAnotherShapeOrOnAnUnwantedHost() {
    worker("a", State.IDLE, 0);
    assertNull(roster.take(demand(LARGE, 1), 0));
    assertNull(roster.take(demand(new Shape(SMALL.size, null, "other options"), 1), 0));
    Demand held = demand(SMALL, 1, "b");
    held.held = true;
    assertNull(roster.take(held, 0));
    Demand shunning = demand(SMALL, 1);
    shunning.blacklist.add("a");
    assertNull(roster.take(shunning, 0));
  }

  @Test
  void sharesWorkersEvenlyAmongJobs() {
    worker("a", State.IDLE, 1);
    worker("a", State.IDLE, 2);
    Demand first = demand(SMALL, 9);
    Demand second = demand(SMALL, 9);
    assertSame(first.owner, roster.take(first, 3).owner());
    assertNull(roster.take(first, 3));
    assertSame(second.owner, roster.take(second, 3).owner());
  }

  @Test
  void asksForWhatSpareWorkersDoNotCover() {
    worker("a", State.STARTING, 0);
    worker("a", State.FINISHING, 0);
    worker("a", State.RUNNING, 0);
    demand(SMALL, 5);
    assertEquals(emptyMap(), roster.wants(Roster.GRACE_MILLIS - 1));
    assertEquals(singletonMap(new Want(SMALL, null, false), 3), roster.wants(Roster.GRACE_MILLIS));
  }

  @Test
  void asksAtOnceForTheHostsThatTasksLike() {
    demand(SMALL, 3, "a", "a", "a", "b").held = true;
    Map<Want, Integer> wants = roster.wants(0);
    assertEquals(2, wants.size());
    assertEquals(2, wants.get(new Want(SMALL, "a", true)));
    assertEquals(1, wants.get(new Want(SMALL, "b", true)));
  }

  @Test
  void stopsAskingWhenADemandExpires() {
    demand(SMALL, 1, "a").expires = 5;
    assertEquals(singletonMap(new Want(SMALL, "a", false), 1), roster.wants(5));
    assertEquals(emptyMap(), roster.wants(6));
  }

  @Test
  void givesBackOnlyIdleWorkersAndSoonerWhenOthersWait() {
    worker("a", State.RUNNING, 0);
    Slot idle = worker("a", State.IDLE, 0);
    assertEquals(emptyList(), roster.surplus(ROOM, false, IDLE - 1));
    assertEquals(singletonList(idle), roster.surplus(ROOM, false, IDLE));
    assertEquals(singletonList(idle), roster.surplus(ROOM, true, Roster.CONTENDED_IDLE_MILLIS));
  }

  @Test
  void keepsAnIdleWorkerLongerInALoopUnlessOthersWait() {
    Slot idle = worker("a", State.IDLE, 0);
    roster.noteLoop(2 * IDLE);
    assertEquals(emptyList(), roster.surplus(ROOM, false, 3 * IDLE - 1));
    assertEquals(singletonList(idle), roster.surplus(ROOM, false, 3 * IDLE));
    long most = Roster.IDLE_TIMES_IN_A_LOOP * IDLE;
    roster.noteLoop(most - 1);
    assertEquals(emptyList(), roster.surplus(ROOM, false, most - 1));
    assertEquals(singletonList(idle), roster.surplus(ROOM, false, most));
    assertEquals(singletonList(idle), roster.surplus(ROOM, true, most - 1));
  }

  @Test
  void takesNoMoreTasksInAnOldWorkerWhileOthersWait() {
    long now = Roster.CONTENDED_LIFE_MILLIS + 1;
    Slot busy = worker("a", State.RUNNING, 0);
    Demand demand = demand(SMALL, 9);
    assertEquals(emptyList(), roster.surplus(FULL, true, now));
    busy.become(State.IDLE, now);
    assertNull(roster.take(demand, now));
    assertEquals(singletonList(busy), roster.surplus(FULL, true, now));
  }

  @Test
  void givesBackAnIdleWorkerThatKeepsALargerOneOut() {
    Slot idle = worker("a", State.IDLE, 0);
    demand(LARGE, 1);
    assertEquals(emptyList(), roster.surplus(ROOM, false, Roster.GRACE_MILLIS));
    assertEquals(singletonList(idle), roster.surplus(FULL, false, Roster.GRACE_MILLIS));
    assertEquals(singletonList(idle), roster.surplus(ROOM, false, Roster.PATIENCE_MILLIS));
  }
}

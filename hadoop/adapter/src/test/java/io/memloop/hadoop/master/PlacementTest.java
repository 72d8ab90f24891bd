package io.memloop.hadoop.master;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PlacementTest {
  private final Hold<String> hold = new Hold<>(5000);

  @Test
  void theWaitStartsWithTheAskingAndEnds() {
    hold.add("a", Hold.Wish.CACHED);
    hold.asking(1, 100_000);
    assertTrue(hold.isHeld(104_999));
    assertFalse(hold.isHeld(105_000));
  }

  @Test
  void onlyATaskPlacedAsPlannedRenewsTheWait() {
    asList("a", "b", "c").forEach(task -> hold.add(task, Hold.Wish.CACHED));
    hold.asking(3, 0);
    hold.remove("a", true, 4000);
    hold.remove("b", false, 8000);
    assertTrue(hold.isHeld(8999));
    assertFalse(hold.isHeld(9000));
  }

  @Test
  void aRetryIsNeverHeld() {
    hold.add("a", Hold.Wish.CACHED);
    hold.add("retry", Hold.Wish.NONE);
    hold.asking(2, 0);
    assertFalse(hold.isHeld(1));
  }

  @Test
  void eachContainerGoesToATaskThatWantsItsHost() {
    Map<String, List<String>> wanted = new HashMap<>();
    wanted.put("either", asList("x", "y"));
    wanted.put("onlyX", asList("x"));
    List<String> tasks = asList("free", "either", "onlyX", "last");
    assertEquals(
        asList("onlyX", "free", "either", "last"),
        Line.arrange(tasks, asList("x", "z", "y"), wanted));
  }
}

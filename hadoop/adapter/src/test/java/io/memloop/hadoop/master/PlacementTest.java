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
  private final LocalityWait<String> locality = new LocalityWait<>(5000);

  @Test
  void theWaitStartsWithTheAskingAndEnds() {
    locality.add("a", LocalityWait.Wish.CACHED);
    locality.asking(1, 100_000);
    assertTrue(locality.isHeld(104_999));
    assertFalse(locality.isHeld(105_000));
  }

  @Test
  void onlyATaskPlacedAsPlannedRenewsTheWait() {
    asList("a", "b", "c").forEach(task -> locality.add(task, LocalityWait.Wish.CACHED));
    locality.asking(3, 0);
    locality.remove("a", true, 4000);
    locality.remove("b", false, 8000);
    assertTrue(locality.isHeld(8999));
    assertFalse(locality.isHeld(9000));
  }

  @Test
  void aRetryIsNeverHeld() {
    locality.add("a", LocalityWait.Wish.CACHED);
    locality.add("retry", LocalityWait.Wish.NONE);
    locality.asking(2, 0);
    assertFalse(locality.isHeld(1));
  }

  @Test
  void eachContainerGoesToATaskThatWantsItsHost() {
    Map<String, List<String>> wanted = new HashMap<>();
    wanted.put("either", asList("x", "y"));
    wanted.put("onlyX", asList("x"));
    List<String> tasks = asList("free", "either", "onlyX", "last");
    assertEquals(
        asList("onlyX", "free", "either", "last"),
        ContainerOrder.arrange(tasks, asList("x", "z", "y"), wanted));
  }
}

package io.memloop.hadoop.common;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class PlanTest {
  @Test
  void placementsPassOverSkippedMaps() {
    List<Json> placed = Arrays.asList(Json.of("node", "a"), Json.of("node", "b"));
    Plan plan = new Plan(placed, new ArrayList<>()).around(new int[] {0, 2, 3, 5});
    List<String> nodes = new ArrayList<>();
    for (int map = 0; map < 6; map++) {
      nodes.add(plan.placementOf(true, map).text("node"));
    }
    assertEquals(Arrays.asList("", "a", "", "", "b", ""), nodes);
  }
}

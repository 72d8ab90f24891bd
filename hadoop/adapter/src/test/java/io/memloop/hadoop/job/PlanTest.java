package io.memloop.hadoop.job;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.memloop.hadoop.contract.Messages.Placement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class PlanTest {
  @Test
  void placementsPassOverSkippedMaps() {
    List<Placement> placed = Arrays.asList(new Placement(), new Placement());
    placed.get(0).node = "a";
    placed.get(1).node = "b";
    Plan plan = new Plan(placed, new ArrayList<>()).around(new int[] {0, 2, 3, 5});
    List<String> nodes = new ArrayList<>();
    for (int map = 0; map < 6; map++) {
      nodes.add(plan.placementOf(true, map).node);
    }
    assertEquals(Arrays.asList("", "a", "", "", "b", ""), nodes);
  }
}

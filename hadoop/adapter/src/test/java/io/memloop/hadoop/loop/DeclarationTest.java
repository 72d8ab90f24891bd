package io.memloop.hadoop.loop;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeclarationTest {
  @TempDir Path home;
  private Declaration loop;
  private FakeStep join;
  private FakeStep sum;

  @BeforeEach
  void declarePageRank() {
    loop = FakeStep.loopIn(home, 5);
    join = new FakeStep(loop, "join", "shares/{iteration}").reading("ranks/{previous}");
    sum = new FakeStep(loop, "sum", "ranks/{iteration}", join).reading("shares/{iteration}");
  }

  private static void assertRefused(String part, Executable check) {
    String message = assertThrows(LoopRefusedException.class, check).getMessage();
    assertTrue(message.contains(part), message);
  }

  @Test
  void aCycleIsRefusedWithItsStepsAlone() {
    new FakeStep(loop, "report", "report/{iteration}", sum);
    join.after.add(sum);
    assertEquals(
        "join: these steps wait for each other in a cycle: join, sum",
        assertThrows(LoopRefusedException.class, loop::checkShape).getMessage());
  }

  @ParameterizedTest
  @CsvSource({
    "report, must hold {iteration}",
    "report/{iteration}/{previous}, and not {previous}",
    "ranks/{iteration}/report, that of step 'sum'"
  })
  void anOutputMustBeOneIterationsAndOneStepsOwn(String output, String why) {
    new FakeStep(loop, "report", output, sum);
    assertRefused(why, loop::checkShape);
  }

  @Test
  void anInputMustExistOrComeFromAnEarlierStep() throws IOException {
    assertRefused("ranks/0 does not exist", () -> loop.checkInputs(1));
    Files.createDirectories(home.resolve("ranks/0"));
    loop.checkInputs(1);
    sum.after.clear();
    assertRefused("'sum' is not declared to run after it", () -> loop.checkInputs(1));
  }

  @Test
  void anOutputLivesUntilItsLastReader() throws IOException {
    Step idle = new FakeStep(loop, "idle", "idle/{iteration}", sum);
    Step late = new FakeStep(loop, "late", "late/{iteration}", idle).reading("shares/{iteration}");
    assertEquals(asList(sum, late), loop.lifetimes().consumersOf(join));
    assertTrue(loop.lifetimes().isCarried(sum));
    assertFalse(loop.lifetimes().isCarried(join));
  }
}

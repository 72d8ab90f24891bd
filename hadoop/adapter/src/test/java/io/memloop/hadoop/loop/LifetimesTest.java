package io.memloop.hadoop.loop;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Paths;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;

class LifetimesTest {
  private static boolean isCarried(String output, String argument) {
    Declaration loop = FakeStep.loopIn(Paths.get("/user/ada"), 3);
    FakeStep step = new FakeStep(loop, "step", output);
    step.arguments.add(argument);
    return new Lifetimes(loop, new Path("hdfs://nn/user/ada")).isCarried(step);
  }

  @Test
  void anArgumentNamesAnOutputInAnyWayThatHadoopWouldRead() {
    for (String argument :
        new String[] {
          "/user/ada/ranks/{previous}",
          "ranks/{previous}/part-*",
          "hdfs://other-name:8020/user//ada/ranks/{previous}/",
          "-Dinputs=/edges,ranks/{previous}",
          "hadoop fs -cat 'ranks/{previous}/*' | wc",
          "ranks/{previous}#link"
        }) {
      assertTrue(isCarried("ranks/{iteration}", argument), argument);
    }
    assertTrue(isCarried("a b/i={iteration}", "-Dx=/user/ada/a b/i={previous}"));
    assertTrue(isCarried("a b/{iteration}", "/user/ada/a%20b/{previous}"));
  }

  @Test
  void aPathThatOnlyHoldsItsTextIsAnother() {
    for (String argument :
        new String[] {
          "/backup/user/ada/ranks/{previous}",
          "/user/ada/ranks/{previous}.log",
          "/user/ada/ranks/{iteration}",
          "{previous}: :// #"
        }) {
      assertFalse(isCarried("ranks/{iteration}", argument), argument);
    }
  }
}

package io.memloop.hadoop.submit;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;

class ReusableInputsTest {
  @Test
  void aJobThatTheFlagCannotHelpGetsNoAdvice() {
    assertTrue(ReusableInputs.allowsReuse(new Configuration(false)));
    for (String setting :
        new String[] {
          "mapreduce.job.reduces=0",
          "mapreduce.job.encrypted-intermediate-data=true",
          "memloop.reuse.enabled=false",
          "pig.script.id=1",
          "pig.mapPlan=plan",
          "hive.exec.plan=/plan"
        }) {
      Configuration job = new Configuration(false);
      job.set(setting.split("=")[0], setting.split("=")[1]);
      assertFalse(ReusableInputs.allowsReuse(job), setting);
    }
  }
}

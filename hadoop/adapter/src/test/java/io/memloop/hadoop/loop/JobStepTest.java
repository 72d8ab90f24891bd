package io.memloop.hadoop.loop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.security.token.Token;
import org.junit.jupiter.api.Test;

class JobStepTest {
  @Test
  void eachIterationGetsItsOwnTokens() throws IOException {
    JobStep step = new JobStep("job", Job.getInstance());
    Job.getInstance(step.settingsAt(1)).getCredentials().addToken(new Text("hdfs"), new Token<>());
    JobConf second = step.settingsAt(2);
    assertEquals(0, Job.getInstance(second).getCredentials().numberOfTokens());
    assertTrue(second.getBoolean(MRJobConfig.JOB_CANCEL_DELEGATION_TOKEN, true));
  }

  @Test
  void theTemplatesOwnTokensOutliveAnIteration() throws IOException {
    Job template = Job.getInstance();
    template.getCredentials().addToken(new Text("hbase"), new Token<>());
    JobConf first = new JobStep("job", template).settingsAt(1);
    assertEquals(1, first.getCredentials().numberOfTokens());
    assertFalse(first.getBoolean(MRJobConfig.JOB_CANCEL_DELEGATION_TOKEN, true));
  }

  @Test
  void placeholdersAreFilledInAUri() throws IOException {
    Job template = Job.getInstance();
    template.addCacheFile(new Path("/a b/{previous}").toUri());
    template.addCacheArchive(new Path("/{iteration}/{other}").toUri());
    JobStep step = new JobStep("job", template);
    Job third = Job.getInstance(step.settingsAt(3));
    assertEquals(new Path("/a b/2").toUri(), third.getCacheFiles()[0]);
    assertEquals(new Path("/3/{other}").toUri(), third.getCacheArchives()[0]);
    assertTrue(step.arguments().contains("/a%20b/{previous}"));
  }
}

package io.memloop.hadoop.pool.client;

import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.master.MemLoopAppMaster;
import io.memloop.hadoop.pool.PoolLayout;
import io.memloop.hadoop.pool.master.PoolMaster;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.Master;
import org.apache.hadoop.mapreduce.JobSubmissionFiles;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Submits a pool: the application that its first job would have been, without the job. */
final class PoolStarter {
  private static final Logger LOG = LoggerFactory.getLogger(PoolStarter.class);

  private final YarnClient yarn;
  private final Configuration conf;

  PoolStarter(YarnClient yarn, Configuration conf) {
    this.yarn = yarn;
    this.conf = conf;
  }

  ApplicationId start(String key, Ordinary job, Path submitDir, Credentials credentials)
      throws IOException, YarnException {
    ApplicationSubmissionContext pool = job.describe(tokensFor(credentials));
    ApplicationId id = yarn.createApplication().getNewApplicationResponse().getApplicationId();
    pool.setApplicationId(id);
    pool.setApplicationName("MemLoop pool");
    pool.setApplicationType(PoolLayout.APPLICATION_TYPE);
    pool.setApplicationTags(Collections.singleton(key));
    pool.setMaxAppAttempts(2);
    ContainerLaunchContext master = pool.getAMContainerSpec();
    List<String> commands = new ArrayList<>(master.getCommands());
    commands.replaceAll(
        command ->
            command
                .replace(MemLoopAppMaster.class.getName(), PoolMaster.class.getName())
                .replaceAll("(-Dlog4j\\.configuration=)\\S+", "$1container-log4j.properties"));
    master.setCommands(commands);
    Path directory = PoolLayout.stagingOf(id, conf);
    FileSystem fs = directory.getFileSystem(conf);
    try {
      master.setLocalResources(stage(master.getLocalResources(), fs, directory, submitDir));
      return yarn.submitApplication(pool);
    } catch (IOException | YarnException e) {
      fs.delete(directory, true);
      throw e;
    }
  }

  /** With one for the ResourceManager, so that the pool can see who else is waiting. */
  private Credentials tokensFor(Credentials job) throws IOException {
    Credentials tokens = PoolKey.renewable(job);
    Text service = ClientRMProxy.getRMDelegationTokenService(conf);
    if (UserGroupInformation.isSecurityEnabled()
        && tokens.getAllTokens().stream().noneMatch(t -> t.getService().equals(service))) {
      try {
        Text renewer = new Text(Master.getMasterPrincipal(conf));
        tokens.addToken(
            service, ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(renewer), service));
      } catch (IOException | YarnException e) {
        LOG.info("The pool gets no token for the ResourceManager: {}", e.toString());
      }
    }
    return tokens;
  }

  /** The pool outlives the job's staging directory, so it gets copies of what it needs there. */
  private Map<String, LocalResource> stage(
      Map<String, LocalResource> jobs, FileSystem fs, Path directory, Path submitDir)
      throws IOException {
    Map<String, LocalResource> own = new HashMap<>(jobs);
    own.keySet().retainAll(PoolLayout.frameworkLinks(conf));
    FileSystem.mkdirs(fs, directory, JobSubmissionFiles.JOB_DIR_PERMISSION);
    if (own.containsKey(PoolLayout.ADAPTER_LINK)) {
      Path jar = new Path(directory, PoolLayout.ADAPTER_JAR);
      FileUtil.copy(fs, new Path(submitDir, PoolLayout.ADAPTER_JAR), fs, jar, false, conf);
      own.put(PoolLayout.ADAPTER_LINK, resource(fs, jar, LocalResourceType.ARCHIVE));
    }
    Configuration settings = new Configuration(conf);
    settings.setBoolean(Settings.PLACEMENT, false);
    Path file = JobSubmissionFiles.getJobConfPath(directory);
    try (OutputStream out = fs.create(file)) {
      settings.writeXml(out);
    }
    own.put(MRJobConfig.JOB_CONF_FILE, resource(fs, file, LocalResourceType.FILE));
    return own;
  }

  private static LocalResource resource(FileSystem fs, Path file, LocalResourceType type)
      throws IOException {
    FileStatus status = fs.getFileStatus(file);
    return LocalResource.newInstance(
        URL.fromPath(fs.resolvePath(file)),
        type,
        LocalResourceVisibility.APPLICATION,
        status.getLen(),
        status.getModificationTime());
  }
}

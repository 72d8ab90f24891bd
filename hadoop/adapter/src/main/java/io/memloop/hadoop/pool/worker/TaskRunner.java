package io.memloop.hadoop.pool.worker;

import io.memloop.hadoop.cache.TaskScope;
import io.memloop.hadoop.conf.Settings;
import io.memloop.hadoop.pool.Assignment;
import io.memloop.hadoop.pool.ClassPath;
import io.memloop.hadoop.pool.FileCache;
import io.memloop.hadoop.pool.JobClassLoader;
import io.memloop.hadoop.pool.Private;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;

/** Runs Hadoop's own {@code YarnChild} as if in a new JVM, and then puts the JVM back. */
final class TaskRunner {
  private static final String MAIN = "org.apache.hadoop.mapred.YarnChild";

  private final Configuration site;
  private final LocalDirs localDirs;
  private final WorkingDirectory directory;
  private final String classPath = System.getenv("CLASSPATH");
  private final Set<String> framework =
      new HashSet<>(Arrays.asList(System.getenv(Worker.FRAMEWORK_LINKS).split("/")));
  private final Statics statics;
  private final JvmDefaults defaults;
  private final Leaks leaks;
  private final Loaders loaders = new Loaders();
  private Configuration forFetching;

  TaskRunner(Configuration site, LocalDirs localDirs, String container) throws Exception {
    this.site = site;
    this.localDirs = localDirs;
    directory = new WorkingDirectory(new FileCache(localDirs.fileCacheOf(container)));
    // Java opens the entries of its class path when a search first gets to them. After this one it
    // has passed over those of jobs, which are not there yet, for good.
    ClassLoader.getSystemResource("memloop-no-such-resource");
    statics = new Statics();
    defaults = new JvmDefaults();
    leaks = new Leaks();
  }

  /** Returns why the JVM can run no more tasks, or nothing if it can. */
  String run(Assignment task) throws Exception {
    loaders.stopLoading();
    forFetching = null;
    logIn(task);
    directory.fill(task, this::forFetching);
    if (forFetching != null) {
      // The task's counters and settings must not show the fetching.
      FileSystem.closeAll();
      statics.restore();
    }
    String dirt = runInNewLoader(task);
    UserGroupInformation.setConfiguration(site);
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(System.getenv("USER")));
    dirt = first(dirt, defaults.restore());
    dirt = first(dirt, statics.restore());
    dirt = first(dirt, leaks.find());
    dirt = first(dirt, directory.empty(task) ? "" : "a task has left files that cannot be removed");
    loaders.startLoading();
    return dirt;
  }

  /** A method of its own, so that no frame holds the task's classes when the heap is measured. */
  private String runInNewLoader(Assignment task) throws Exception {
    ClassPath path = new ClassPath(classPath, directory.path, framework);
    try (JobClassLoader loader = loaders.take(path);
        TaskLogs logs = new TaskLogs(task, loader)) {
      pose(task, path, loader, logs);
      inNewThread(loader, () -> Private.TASK_MAIN.call(null, (Object) task.arguments));
      TaskScope.begin("");
      leaks.awaitUserThreads();
      inNewThread(loader, defaults::runShutdownHooks);
      FileSystem.closeAll();
      loaders.learnFrom(loader);
      return loader.lastingUse().isEmpty() ? "" : "a task has used " + loader.lastingUse();
    }
  }

  private static String first(String dirt, String more) {
    return dirt.isEmpty() ? more : dirt;
  }

  private static void logIn(Assignment task) throws IOException {
    Credentials credentials = new Credentials();
    credentials.readTokenStorageStream(new DataInputStream(new ByteArrayInputStream(task.tokens)));
    UserGroupInformation user = UserGroupInformation.createRemoteUser(System.getenv("USER"));
    user.addCredentials(credentials);
    UserGroupInformation.setLoginUser(user);
  }

  private Configuration forFetching() {
    if (forFetching == null) {
      forFetching = new JobConf(MRJobConfig.JOB_CONF_FILE);
      forFetching.setBoolean(Settings.READ, false);
      UserGroupInformation.setConfiguration(forFetching);
      SecurityUtil.setConfiguration(forFetching);
    }
    return forFetching;
  }

  /** Makes the JVM look as if it had been started for this task. */
  private void pose(Assignment task, ClassPath path, ClassLoader loader, TaskLogs logs)
      throws IOException, ReflectiveOperationException {
    String command = MAIN + " " + String.join(" ", task.arguments);
    System.setProperty("sun.java.command", command);
    String own = path.jobEntries.stream().map(File::getPath).collect(Collectors.joining(":"));
    String installed = System.getProperty("java.class.path");
    System.setProperty(
        "java.class.path", path.jobFirst ? own + ":" + installed : installed + ":" + own);
    defaults.setVariable("LOCAL_DIRS", localDirs.of(task.attempt().getJobID().toString()));
    defaults.setVariable(MRJobConfig.STDOUT_LOGFILE_ENV, logs.stdout.getPath());
    defaults.setVariable(MRJobConfig.STDERR_LOGFILE_ENV, logs.stderr.getPath());
    defaults.setSystemClassLoader(loader);
    statics.findServicesWith(loader);
    leaks.lendThreadsTo(loader);
    TaskScope.begin(command);
  }

  private static void inNewThread(ClassLoader loader, Runnable work)
      throws InterruptedException, ExecutionException {
    FutureTask<Void> result = new FutureTask<>(work, null);
    Thread thread = new Thread(result, "main");
    thread.setContextClassLoader(loader);
    thread.start();
    thread.join();
    result.get();
  }
}

package io.memloop.hadoop.reuse;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Collection;
import java.util.Enumeration;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A task's settings, which note the keys that are looked up. Hadoop clones this object for each
 * copy of the configuration, and the clones share the notes. To list the settings is to read them
 * all.
 */
public final class SettingsWatch extends Properties {
  private static final long serialVersionUID = 1;
  private static final Logger LOG = LoggerFactory.getLogger(SettingsWatch.class);

  /** Bounds the notes of a map that makes its keys of its records. */
  private static final int MOST_KEYS = 10_000;

  private static final Pattern FRAMEWORK =
      Pattern.compile(
          "(java|javax|jdk|sun|com\\.sun|io\\.memloop\\.hadoop|org\\.apache\\.hadoop"
              + "\\.(conf|fs|hdfs|io|ipc|mapred|mapreduce|security|streaming|util|yarn))\\..*");

  private static final Pattern READERS =
      Pattern.compile(
          "org\\.apache\\.hadoop\\.(mapred|mapreduce\\.lib\\.input)"
              + "\\.(LineRecordReader|FixedLengthRecordReader|NLineInputFormat)");

  final transient Set<String> read;

  /** Those of {@link Relevance#ASKABLE} that the job's own code has wanted. */
  final transient Set<String> asked;

  final transient AtomicBoolean isListed;

  private SettingsWatch(Set<String> read, Set<String> asked, AtomicBoolean isListed) {
    this.read = read;
    this.asked = asked;
    this.isListed = isListed;
  }

  /** Does nothing unless this is a task of a job that stores, and none of its code has run yet. */
  public static void start(Configuration task) {
    ReusedMaps reused = ReusedMaps.of(task);
    if (reused != null
        && reused.stores
        && isOnStack("org.apache.hadoop.mapred.YarnChild")
        && !isOnStack("org.apache.hadoop.mapred.MapTask")
        && !isOnStack("org.apache.hadoop.mapred.ReduceTask")) {
      watch(task);
    }
  }

  private static boolean isOnStack(String type) {
    return Arrays.stream(new Throwable().getStackTrace())
        .anyMatch(frame -> frame.getClassName().equals(type));
  }

  static void watch(Configuration task) {
    SettingsWatch watch =
        new SettingsWatch(
            ConcurrentHashMap.newKeySet(), ConcurrentHashMap.newKeySet(), new AtomicBoolean());
    try {
      // A copy that is reloaded drops its clone, but must then list this empty resource.
      Configuration resource = new Configuration(false);
      field().set(resource, new SettingsWatch(watch.read, watch.asked, watch.isListed));
      task.addResource(resource);
      task.size(); // loads the settings, where adding a resource has dropped them
      watch.putAll((Properties) field().get(task));
      watch.isListed.set(false);
      field().set(task, watch);
    } catch (ReflectiveOperationException e) {
      LOG.warn("MemLoop cannot see which settings this map reads, so all of them count", e);
    }
  }

  /** Null unless the settings have been watched from the start until now. */
  static SettingsWatch of(Configuration task) {
    try {
      Object settings = field().get(task);
      return settings instanceof SettingsWatch ? (SettingsWatch) settings : null;
    } catch (ReflectiveOperationException e) {
      return null;
    }
  }

  /** The wanted keys that have been read so far; null if all may have been. */
  Set<String> keys(Predicate<String> wanted) {
    return isListed.get() ? null : read.stream().filter(wanted).collect(Collectors.toSet());
  }

  private static Field field() throws NoSuchFieldException {
    Field field = Configuration.class.getDeclaredField("properties");
    field.setAccessible(true);
    return field;
  }

  private <T> T noting(Object key, T answer) {
    String name = String.valueOf(key);
    if (read.size() >= MOST_KEYS) {
      isListed.set(true);
    } else if (!read.contains(name)) {
      read.add(name);
    }
    if (Relevance.ASKABLE.contains(name)
        && !asked.contains(name)
        && !Arrays.stream(new Throwable().getStackTrace())
            .allMatch(frame -> FRAMEWORK.matcher(frame.getClassName()).matches())) {
      asked.add(name);
    }
    return answer;
  }

  private <T> T listing(T answer) {
    if (!isListed.get() && !isListedByHadoopsReader()) {
      isListed.set(true);
    }
    return answer;
  }

  /**
   * These readers only look for keys below {@code mapreduce.job.input.file}, which always count.
   */
  private static boolean isListedByHadoopsReader() {
    StackTraceElement[] frames = new Throwable().getStackTrace();
    for (int i = 1; i < frames.length; i++) {
      if (frames[i - 1].getMethodName().equals("propagateOptions")
          && READERS.matcher(frames[i].getClassName()).matches()) {
        return true;
      }
    }
    return false;
  }

  @Override
  public String getProperty(String key) {
    return noting(key, super.getProperty(key));
  }

  @Override
  public Object get(Object key) {
    return noting(key, super.get(key));
  }

  @Override
  public boolean containsKey(Object key) {
    return noting(key, super.containsKey(key));
  }

  @Override
  public Set<Object> keySet() {
    return listing(super.keySet());
  }

  @Override
  public Enumeration<Object> keys() {
    return listing(super.keys());
  }

  @Override
  public Set<Map.Entry<Object, Object>> entrySet() {
    return listing(super.entrySet());
  }

  @Override
  public Collection<Object> values() {
    return listing(super.values());
  }

  @Override
  public Enumeration<?> propertyNames() {
    return listing(super.propertyNames());
  }

  @Override
  public Set<String> stringPropertyNames() {
    return listing(super.stringPropertyNames());
  }

  @Override
  public void forEach(BiConsumer<? super Object, ? super Object> action) {
    super.forEach(listing(action));
  }

  @Override
  public String toString() {
    return listing(super.toString());
  }
}

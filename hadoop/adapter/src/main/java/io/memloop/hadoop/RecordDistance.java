package io.memloop.hadoop;

/**
 * A measure of how far one record has moved in one iteration. The loop's distance is the sum over
 * all keys. The class needs a constructor without arguments, and must be in the job's jar.
 */
public interface RecordDistance {
  /**
   * A value is null in the iteration that lacks the key. Keys and values are in their text form.
   */
  double between(String key, String previous, String current);
}

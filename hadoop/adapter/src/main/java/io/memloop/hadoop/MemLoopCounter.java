package io.memloop.hadoop;

/** The job counters of the group "MemLoop". */
public enum MemLoopCounter {
  BYTES_FROM_MEMORY,
  BYTES_FROM_DISK,
  /** Read directly, or while the cache was fetching them. */
  BYTES_FROM_HDFS,
  /** The part of the memory and disk bytes that an earlier job had left in the Variant region. */
  BYTES_FROM_VARIANT,
  BYTES_CACHED_ON_WRITE,
  /** Distinct HDFS files that each task opened, apart from the job's staging files. */
  FILES_OPENED,
  /** Streams that left the cache because of a fault. */
  FALLBACKS,
  MAPS_WITH_CACHED_INPUT,
  MAPS_ON_CACHED_NODE,
  REDUCES_WITH_CACHED_INPUT,
  REDUCES_ON_CACHED_NODE,
  /** Maps whose output came from the reduce input cache. */
  MAPS_SKIPPED
}

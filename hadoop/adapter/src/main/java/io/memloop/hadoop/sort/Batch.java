package io.memloop.hadoop.sort;

/** A few records whose keys are about to be looked up together. */
final class Batch {
  static final int RECORDS = 32;

  final byte[] bytes = new byte[2 * Arena.LARGEST_SHARED];

  /** Each record ends where the next starts. */
  final int[] starts = new int[RECORDS + 1];

  final int[] hashes = new int[RECORDS];
  final int[] partitions = new int[RECORDS];
  int count;

  /** Returns whether there is room for another. */
  boolean add(Serialized<?, ?> record) {
    System.arraycopy(record.bytes, 0, bytes, starts[count], record.length);
    hashes[count] = record.keyHash;
    partitions[count] = record.partition;
    starts[count + 1] = starts[count] + record.length;
    return ++count < RECORDS && starts[count] <= Arena.LARGEST_SHARED;
  }
}

package io.memloop.hadoop.sort;

import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;

/** A job's comparator, and whether it is one of Hadoop's that order keys by their bytes. */
final class KeyOrder {
  final RawComparator<?> comparator;
  final boolean isByBytes;

  /** Whether the first of the bytes that count has a sign. */
  final boolean isSigned;

  private final boolean isText;
  private final int fixedPrefix;

  /** A subclass may compare in any way, so only the very classes count. */
  KeyOrder(RawComparator<?> comparator) {
    this.comparator = comparator;
    Class<?> type = comparator.getClass();
    isText = type == Text.Comparator.class;
    isSigned = type == IntWritable.Comparator.class || type == LongWritable.Comparator.class;
    fixedPrefix = type == BytesWritable.Comparator.class ? Integer.BYTES : 0;
    isByBytes = isText || isSigned || fixedPrefix > 0;
  }

  /** How many bytes at a key's start hold its length, and do not count. */
  int prefixOf(byte[] bytes, int start) {
    return isText ? WritableUtils.decodeVIntSize(bytes[start]) : fixedPrefix;
  }
}

package io.memloop.hadoop.sort;

import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.IndexedSorter;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.QuickSort;

/** Hadoop's sort, under the name that a client of version 0.1.0 gives its loops' jobs. */
public final class GroupingSort implements IndexedSorter {
  @Override
  public void sort(IndexedSortable records, int first, int end) {
    sort(records, first, end, null);
  }

  @Override
  public void sort(IndexedSortable records, int first, int end, Progressable alive) {
    new QuickSort().sort(records, first, end, alive);
  }
}

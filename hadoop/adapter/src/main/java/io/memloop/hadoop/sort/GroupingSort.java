package io.memloop.hadoop.sort;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.MapTask.MapOutputBuffer;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.IndexedSorter;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.QuickSort;

/**
 * Sorts a map's output by comparing only its distinct keys. The jobs of graph loops repeat each key
 * many times, and Hadoop's quicksort is then most of a map's work.
 *
 * <p>Records whose keys have the same bytes form a group. The job's own comparator orders the
 * groups, so the result is one that Hadoop's sort could have given. Where keys repeat little, or
 * memory is short, Hadoop's sort does the work.
 */
public final class GroupingSort implements IndexedSorter {
  /** Only in place of Hadoop's sort in Hadoop's buffer: the native collector refuses any other. */
  public static void install(Configuration job) {
    String stock = QuickSort.class.getName();
    if (stock.equals(job.getTrimmed(MRJobConfig.MAP_SORT_CLASS, stock))
        && MapOutputBuffer.class.getName().equals(MapBuffer.collectorsOf(job))) {
      job.set(MRJobConfig.MAP_SORT_CLASS, GroupingSort.class.getName());
    }
  }

  @Override
  public void sort(IndexedSortable records, int first, int end) {
    sort(records, first, end, null);
  }

  @Override
  public void sort(IndexedSortable records, int first, int end, Progressable alive) {
    BufferKeys keys = BufferKeys.of(records);
    Groups groups = keys == null ? null : Groups.of(keys, first, end);
    if (groups == null) {
      new QuickSort().sort(records, first, end, alive);
      return;
    }
    int[] places = groups.places(inOrder(records, groups, alive));
    for (int at = 0; at < places.length; at++) {
      for (int to = places[at]; to != at; to = places[at]) {
        records.swap(first + at, first + to);
        places[at] = places[to];
        places[to] = to;
      }
    }
  }

  private static int[] inOrder(IndexedSortable records, Groups groups, Progressable alive) {
    int[] order = groups.firstRecords();
    IndexedSortable distinct =
        new IndexedSortable() {
          @Override
          public int compare(int a, int b) {
            return records.compare(order[a], order[b]);
          }

          @Override
          public void swap(int a, int b) {
            int record = order[a];
            order[a] = order[b];
            order[b] = record;
          }
        };
    new QuickSort().sort(distinct, 0, order.length, alive);
    return order;
  }
}

package io.memloop.hadoop.reuse;

import java.io.IOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** Two sorted streams as one. It needs only the sort order: the reducer does the grouping. */
final class Merged implements RawKeyValueIterator {
  private final PartitionFile stored;
  private final RawKeyValueIterator shuffled;
  private final RawComparator<?> order;
  private DataInputBuffer storedKey;
  private DataInputBuffer shuffledKey;
  private RawKeyValueIterator current;

  Merged(PartitionFile stored, RawKeyValueIterator shuffled, RawComparator<?> order)
      throws IOException {
    this.stored = stored;
    this.shuffled = shuffled;
    this.order = order;
    storedKey = advance(stored);
    shuffledKey = advance(shuffled);
  }

  private static DataInputBuffer advance(RawKeyValueIterator records) throws IOException {
    return records.next() ? records.getKey() : null;
  }

  @Override
  public boolean next() throws IOException {
    if (current == stored) {
      storedKey = advance(stored);
      if (storedKey != null && !stored.hasNewKey()) {
        return true;
      }
    } else if (current == shuffled) {
      shuffledKey = advance(shuffled);
    }
    if (storedKey == null || shuffledKey == null) {
      current = storedKey != null ? stored : shuffledKey != null ? shuffled : null;
    } else {
      int sign =
          order.compare(
              storedKey.getData(),
              storedKey.getPosition(),
              PartitionFile.sizeOf(storedKey),
              shuffledKey.getData(),
              shuffledKey.getPosition(),
              PartitionFile.sizeOf(shuffledKey));
      current = sign < 0 ? stored : shuffled;
    }
    return current != null;
  }

  @Override
  public DataInputBuffer getKey() {
    return current == stored ? storedKey : shuffledKey;
  }

  @Override
  public DataInputBuffer getValue() throws IOException {
    return current.getValue();
  }

  @Override
  public Progress getProgress() {
    return storedKey != null ? stored.getProgress() : shuffled.getProgress();
  }

  @Override
  public void close() throws IOException {
    try {
      stored.close();
    } finally {
      shuffled.close();
    }
  }
}

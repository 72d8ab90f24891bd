package io.memloop.hadoop.sort;

import java.util.Arrays;

/**
 * Serialized records in chunks of memory that are taken only as they are needed.
 *
 * <p>A key's entry is its length, its bytes and then its first value's entry. A value's entry is
 * the address of another value of that key, its length and its bytes. An address is a chunk's
 * number and an offset in it.
 */
final class Arena {
  static final int KEY_HEADER = Integer.BYTES;
  static final int VALUE_HEADER = 2 * Integer.BYTES;
  static final int NONE = -1;

  private static final int OFFSET_BITS = 18;

  /** Four fill one region of the G1 collector, with their objects' headers. */
  static final int CHUNK_BYTES = (1 << OFFSET_BITS) - 64;

  /** A larger entry gets a chunk of its own, so that little is lost at a chunk's end. */
  static final int LARGEST_SHARED = CHUNK_BYTES / 8;

  private static final int MOST_CHUNKS = 1 << (Integer.SIZE - 1 - OFFSET_BITS);

  private byte[][] chunks = new byte[16][];
  private int count;
  private long bytes;
  private int filling;
  private int filled = CHUNK_BYTES;

  static int getInt(byte[] from, int at) {
    return from[at] << 24
        | (from[at + 1] & 0xff) << 16
        | (from[at + 2] & 0xff) << 8
        | from[at + 3] & 0xff;
  }

  static void putInt(byte[] into, int at, int value) {
    into[at] = (byte) (value >>> 24);
    into[at + 1] = (byte) (value >>> 16);
    into[at + 2] = (byte) (value >>> 8);
    into[at + 3] = (byte) value;
  }

  /** G1 gives a large array whole regions, which can be nearly twice its size. */
  static long footprintOf(long length) {
    return length > CHUNK_BYTES ? 2 * length : length;
  }

  static int offsetOf(int address) {
    return address & (1 << OFFSET_BITS) - 1;
  }

  byte[] chunkOf(int address) {
    return chunks[address >>> OFFSET_BITS];
  }

  /** The number at the start of an entry: a key's length, or a value's link. */
  int headOf(int address) {
    return getInt(chunkOf(address), offsetOf(address));
  }

  long bytes() {
    return bytes;
  }

  boolean isOutOfAddresses() {
    return count >= MOST_CHUNKS - 2;
  }

  /** Copies an entry of at most {@link #CHUNK_BYTES}, and returns its address. */
  int add(byte[] from, int start, int length) {
    if (length > CHUNK_BYTES - filled) {
      filling = adopt(new byte[CHUNK_BYTES]);
      filled = 0;
    }
    System.arraycopy(from, start, chunkOf(filling), filled, length);
    filled += length;
    return filling + filled - length;
  }

  /** Keeps an array that starts with an entry, and returns that entry's address. */
  int adopt(byte[] chunk) {
    if (count == chunks.length) {
      chunks = Arrays.copyOf(chunks, 2 * count);
    }
    chunks[count] = chunk;
    bytes += footprintOf(chunk.length);
    return count++ << OFFSET_BITS;
  }
}

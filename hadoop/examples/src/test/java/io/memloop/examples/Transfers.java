package io.memloop.examples;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The benchmark's Hadoop client. For each line of stdin, {@code read|write BYTES PATH...}, it moves
 * that much of each file in 1 MiB calls, and prints the seconds. With {@code pread-THREADS}, that
 * many threads share one stream and the work, and read at positions. One JVM serves all lines, so
 * that its code is compiled.
 */
public final class Transfers {
  private static final int CALL_BYTES = 1 << 20;
  private static final int PREAD_BYTES = 256 << 10;
  private static final int PASSES = 8;

  private final FileSystem fs;
  // HDFS's client is at its fastest with a direct buffer.
  private final ByteBuffer buffer = ByteBuffer.allocateDirect(CALL_BYTES);
  private final byte[] noise = new byte[CALL_BYTES];

  private Transfers(FileSystem fs) {
    this.fs = fs;
    new Random(1).nextBytes(noise);
  }

  public static void main(String[] arguments) throws Exception {
    Transfers transfers = new Transfers(FileSystem.get(new Configuration()));
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] words = line.split(" ");
      long began = System.nanoTime();
      for (int i = 2; i < words.length; i++) {
        if (words[0].equals("read")) {
          transfers.read(new Path(words[i]), Long.parseLong(words[1]));
        } else if (words[0].startsWith("pread-")) {
          int threads = Integer.parseInt(words[0].substring("pread-".length()));
          transfers.pread(new Path(words[i]), Long.parseLong(words[1]), threads);
        } else {
          transfers.write(new Path(words[i]), Long.parseLong(words[1]));
        }
      }
      System.out.println((System.nanoTime() - began) / 1e9);
    }
  }

  private void read(Path file, long bytes) throws IOException {
    try (FSDataInputStream in = fs.open(file)) {
      for (long left = bytes; left > 0; left -= buffer.position()) {
        buffer.clear();
        buffer.limit((int) Math.min(left, CALL_BYTES));
        if (in.read(buffer) < 0) {
          throw new IOException(file + " ends early");
        }
      }
    }
  }

  /** Goes through the file {@link #PASSES} times. */
  private void pread(Path file, long bytes, int threads) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    try (FSDataInputStream in = fs.open(file)) {
      List<Future<?>> shares = new ArrayList<>();
      for (int thread = 0; thread < threads; thread++) {
        long start = bytes / threads * thread;
        shares.add(pool.submit(() -> preadShare(in, start, bytes / threads)));
      }
      for (Future<?> share : shares) {
        share.get();
      }
    } finally {
      pool.shutdown();
    }
  }

  private static byte[] preadShare(FSDataInputStream in, long start, long bytes)
      throws IOException {
    byte[] piece = new byte[PREAD_BYTES];
    for (long done = 0; done < PASSES * bytes; done += piece.length) {
      in.readFully(start + done % bytes, piece);
    }
    return piece;
  }

  private void write(Path file, long bytes) throws IOException {
    try (OutputStream out = fs.create(file)) {
      for (long left = bytes; left > 0; left -= CALL_BYTES) {
        out.write(noise, 0, (int) Math.min(left, CALL_BYTES));
      }
    }
  }
}

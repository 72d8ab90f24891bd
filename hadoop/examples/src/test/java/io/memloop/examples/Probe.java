package io.memloop.examples;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileRange;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSInputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.client.HdfsDataInputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.io.ElasticByteBufferPool;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Lets a test hold Hadoop's streams open. Each line of input is a verb and a value in Base64, and
 * is answered by {@code ok} or {@code error} and a value.
 */
public final class Probe {
  private static final int PIECE_BYTES = 100_000;

  private final List<Closeable> held = new ArrayList<>();
  private FileSystem fs;
  private FSDataInputStream in;
  private FSDataOutputStream out;

  private Probe(FileSystem fs) {
    this.fs = fs;
  }

  private byte[] obey(String verb, byte[] value) throws IOException {
    String text = new String(value, StandardCharsets.UTF_8);
    switch (verb) {
      case "open":
        in = fs.open(new Path(null, null, text));
        break;
      case "read":
        return read(new byte[Integer.parseInt(text)]);
      case "pread":
        byte[] start = new byte[Integer.parseInt(text)];
        in.readFully(0, start);
        return start;
      case "pread-in-threads":
        return preadInThreads(new byte[Integer.parseInt(text)]);
      case "vectored":
        return readVectored(ByteBuffer.allocate(Integer.parseInt(text)));
      case "skip-checksums":
        fs.setVerifyChecksum(false);
        break;
      case "close":
        in.close();
        break;
      case "create":
        out = fs.create(new Path(null, null, text));
        break;
      case "write":
        out.write(value);
        out.hsync();
        break;
      case "finish":
        out.close();
        break;
      case "opens":
        long calls =
            FileSystem.getGlobalStorageStatistics().get("DFSOpsCountStatistics").getLong("op_open");
        return Long.toString(calls).getBytes(StandardCharsets.UTF_8);
      case "stock":
        DistributedFileSystem stock = new DistributedFileSystem();
        stock.initialize(fs.getUri(), fs.getConf());
        fs = stock;
        break;
      case "hold-writer":
        FSDataOutputStream writer = fs.create(new Path(text.split(" ")[0]));
        held.add(writer);
        writer.write(text.split(" ")[1].getBytes(StandardCharsets.UTF_8));
        break;
      case "hold-reader":
        held.add(in);
        break;
      case "close-held":
        for (Closeable stream : held) {
          stream.close();
        }
        held.clear();
        break;
      default:
        return String.valueOf(ask(verb, text)).getBytes(StandardCharsets.UTF_8);
    }
    return new byte[0];
  }

  /** The rarer methods of HDFS's input stream. */
  private Object ask(String verb, String text) throws IOException {
    HdfsDataInputStream hdfs = (HdfsDataInputStream) in;
    int number = text.isEmpty() ? 0 : Integer.parseInt(text);
    switch (verb) {
      case "seek":
        in.seek(number);
        return in.getPos();
      case "skip":
        return in.skip(number);
      case "byte":
        return in.read();
      case "position":
        return in.getPos() + " " + in.available();
      case "new-source":
        return in.seekToNewSource(number);
      case "block":
        return hdfs.getCurrentBlock();
      case "datanode":
        DatanodeInfo node = hdfs.getCurrentDatanode();
        return node == null ? null : node.getXferAddr() + " " + node.getDatanodeUuid();
      case "clear-statistics":
        hdfs.clearReadStatistics();
        return hdfs.getReadStatistics().getTotalBytesRead();
      case "own-bytes":
        return hdfs.getReadStatistics().getTotalBytesRead();
      case "pooled":
        ByteBuffer buffer = in.read(new ElasticByteBufferPool(), number);
        if (buffer == null) {
          return null;
        }
        int hash = buffer.hashCode();
        in.releaseBuffer(buffer);
        return hash;
      case "wrapped-seek":
        ((DFSInputStream) in.getWrappedStream()).seek(number);
        return in.getPos();
      case "wrapped-byte":
        return in.getWrappedStream().read();
      case "wrapped-position":
        return ((DFSInputStream) in.getWrappedStream()).getPos();
      default:
        throw new IllegalArgumentException(verb);
    }
  }

  private byte[] read(byte[] buffer) throws IOException {
    int done = 0;
    for (int count = 0; count >= 0 && done < buffer.length; done += Math.max(0, count)) {
      count = in.read(buffer, done, buffer.length - done);
    }
    return Arrays.copyOf(buffer, done);
  }

  /** In pieces that straddle blocks, each read by whichever of four threads is free. */
  private byte[] preadInThreads(byte[] all) {
    ExecutorService threads = Executors.newFixedThreadPool(4);
    List<CompletableFuture<?>> reads = new ArrayList<>();
    for (int start = 0; start < all.length; start += PIECE_BYTES) {
      int at = start;
      Runnable read =
          () -> {
            try {
              in.readFully(at, all, at, Math.min(PIECE_BYTES, all.length - at));
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          };
      reads.add(CompletableFuture.runAsync(read, threads));
    }
    threads.shutdown();
    reads.forEach(CompletableFuture::join);
    return all;
  }

  private byte[] readVectored(ByteBuffer all) throws IOException {
    List<FileRange> ranges = new ArrayList<>();
    for (int at = 0; at < all.limit(); at += PIECE_BYTES) {
      ranges.add(FileRange.createFileRange(at, Math.min(PIECE_BYTES, all.limit() - at)));
    }
    in.readVectored(ranges, ByteBuffer::allocateDirect);
    ranges.forEach(range -> all.put(range.getData().join()));
    return all.array();
  }

  public static void main(String[] arguments) throws IOException {
    Configuration conf = new GenericOptionsParser(arguments).getConfiguration();
    Probe probe = new Probe(FileSystem.get(conf));
    BufferedReader orders =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = orders.readLine(); line != null; line = orders.readLine()) {
      String[] words = line.split(" ", 2);
      try {
        byte[] answer = probe.obey(words[0], Base64.getDecoder().decode(words[1]));
        System.out.println("ok " + Base64.getEncoder().encodeToString(answer));
      } catch (IOException | RuntimeException e) {
        byte[] why = e.toString().getBytes(StandardCharsets.UTF_8);
        System.out.println("error " + Base64.getEncoder().encodeToString(why));
      }
    }
  }
}

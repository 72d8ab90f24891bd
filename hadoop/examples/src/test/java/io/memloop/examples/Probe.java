package io.memloop.examples;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Lets a test hold Hadoop's streams open. Each line of input is a verb and a value in Base64, and
 * is answered by {@code ok} or {@code error} and a value.
 */
public final class Probe {
  private final FileSystem fs;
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
      default:
        throw new IllegalArgumentException(verb);
    }
    return new byte[0];
  }

  private byte[] read(byte[] buffer) throws IOException {
    int done = 0;
    for (int count = 0; count >= 0 && done < buffer.length; done += Math.max(0, count)) {
      count = in.read(buffer, done, buffer.length - done);
    }
    return Arrays.copyOf(buffer, done);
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
      } catch (IOException e) {
        byte[] why = e.toString().getBytes(StandardCharsets.UTF_8);
        System.out.println("error " + Base64.getEncoder().encodeToString(why));
      }
    }
  }
}

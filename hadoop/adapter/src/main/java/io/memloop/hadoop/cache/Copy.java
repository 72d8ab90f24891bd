package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.contract.Messages.Moved;
import io.memloop.hadoop.contract.Messages.OpenCopy;
import io.memloop.hadoop.contract.Messages.PublishCopy;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.CompletableFuture;

/**
 * The mount's copy of a file that is being written to HDFS. One buffer is filled while a helper
 * sends the other. A fault only ends the copy.
 */
final class Copy {
  /** Names the finished file to the daemon; null if it is not to be cached. */
  interface Finished {
    FileRef reference() throws IOException;
  }

  private final Mount mount;
  private final long blockSize;
  private final Finished finished;
  private Mount.Reply ticket;

  /** Null once the copy has ended. */
  private ByteBuffer filling = ByteBuffer.allocate(0);

  private ByteBuffer spare = ByteBuffer.allocate(0);

  /** Ends when {@link #spare} is empty again. */
  private CompletableFuture<?> sending;

  Copy(Mount mount, long blockSize, Finished finished) {
    this.mount = mount;
    this.blockSize = blockSize;
    this.finished = finished;
  }

  void add(byte[] bytes, int offset, int count) {
    try {
      for (int done = 0; filling != null && done < count; ) {
        if (filling.hasRemaining() || grow()) {
          int piece = Math.min(count - done, filling.remaining());
          filling.put(bytes, offset + done, piece);
          done += piece;
        } else {
          send();
        }
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  /** A file that stays small never takes a large buffer. */
  private boolean grow() {
    ByteBuffer full = filling;
    filling =
        Buffers.atLeast(full.capacity() == 0 ? Buffers.SMALL_BYTES : Buffers.LARGEST_BYTES, full);
    if (filling != full) {
      filling.put(full.array());
    }
    return filling != full;
  }

  private void send() throws IOException {
    if (ticket == null) {
      OpenCopy request = new OpenCopy();
      request.blockSize = blockSize;
      ticket = mount.call(call -> call.openCopy = request, StandardOpenOption.WRITE);
    }
    if (ticket.channel == null) {
      abandon();
      return;
    }
    if (sending != null) {
      mount.await(sending);
    }
    ByteBuffer full = filling;
    filling = spare;
    spare = full;
    Mount.Reply held = ticket;
    sending =
        mount.start(
            () -> {
              full.flip();
              while (full.hasRemaining()) {
                held.channel.write(full);
              }
              full.clear();
              return full;
            });
  }

  /** Call only once HDFS has closed the file. */
  void publish() {
    try {
      if (filling != null && filling.position() > 0) {
        send();
      }
      FileRef file = filling == null || sending == null ? null : finished.reference();
      if (file != null) {
        mount.await(sending);
        PublishCopy request = new PublishCopy();
        request.ticket = ticket.answer.ticket.name;
        request.file = file;
        Moved published = mount.call(call -> call.publishCopy = request, null).answer.moved;
        Tally.WRITTEN.add(published == null ? 0 : published.bytes);
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  private void fail(IOException cause) {
    mount.fault(cause);
    abandon();
  }

  void abandon() {
    if (ticket != null) {
      ticket.close();
    }
    if (filling != null) {
      Buffers.giveBack(filling);
      Buffers.giveBack(spare);
    }
    ticket = null;
    filling = null;
    spare = null;
    sending = null;
  }
}

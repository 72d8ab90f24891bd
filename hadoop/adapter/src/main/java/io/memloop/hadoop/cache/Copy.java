package io.memloop.hadoop.cache;

import io.memloop.hadoop.contract.Messages.FileRef;
import io.memloop.hadoop.contract.Messages.Moved;
import io.memloop.hadoop.contract.Messages.OpenCopy;
import io.memloop.hadoop.contract.Messages.PublishCopy;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.StandardOpenOption;

/** The mount's copy of a file that is being written to HDFS. A fault only ends the copy. */
final class Copy {
  /** Names the finished file to the daemon; null if it is not to be cached. */
  interface Finished {
    FileRef reference() throws IOException;
  }

  private final Mount mount;
  private final long blockSize;
  private final FileRef begun;
  private final Finished finished;

  /** Until it is full, the file takes neither a ticket nor a large buffer. Null from then on. */
  private ByteBuffer start = ByteBuffer.allocate(Buffers.SMALL_BYTES);

  private String ticket;

  /** Null before the ticket is open, and once the copy has ended. */
  private Sender sender;

  Copy(Mount mount, long blockSize, FileRef begun, Finished finished) {
    this.mount = mount;
    this.blockSize = blockSize;
    this.begun = begun;
    this.finished = finished;
  }

  void add(byte[] bytes, int offset, int count) {
    if (start != null && count <= start.remaining()) {
      start.put(bytes, offset, count);
      return;
    }
    try {
      if (begin()) {
        check(sender.add(ByteBuffer.wrap(bytes, offset, count)));
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  /** Returns whether the copy goes on. */
  private boolean begin() throws IOException {
    ByteBuffer first = start;
    start = null;
    if (first != null) {
      OpenCopy request = new OpenCopy();
      request.blockSize = blockSize;
      request.file = begun;
      Mount.Reply reply = mount.call(call -> call.openCopy = request, StandardOpenOption.WRITE);
      if (reply.channel != null) {
        ticket = reply.answer.ticket.name;
        sender = new Sender(mount, reply);
        first.flip();
        check(sender.add(first));
      }
    }
    return sender != null;
  }

  private static void check(boolean isTaken) throws IOException {
    if (!isTaken) {
      throw new IOException("it has refused the copy of a file");
    }
  }

  /** Call only once HDFS has closed the file. */
  void publish() {
    try {
      boolean isEmpty = start != null && start.position() == 0;
      FileRef file = !isEmpty && begin() ? finished.reference() : null;
      if (file != null) {
        check(sender.flush());
        PublishCopy request = new PublishCopy();
        request.ticket = ticket;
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
    if (sender != null) {
      sender.close();
    }
    start = null;
    sender = null;
  }
}

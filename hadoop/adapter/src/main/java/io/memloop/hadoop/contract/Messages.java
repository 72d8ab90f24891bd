package io.memloop.hadoop.contract;

import java.util.ArrayList;
import java.util.List;

/**
 * The messages of {@code memloop.proto} that the adapter sends or reads, with the fields that it
 * needs. That file says what each means, and a test holds these to it. A message or an optional
 * field that is absent is null.
 */
public final class Messages {
  private Messages() {}

  public static final class Split {
    public String key = "";
    public int index;
  }

  public static final class FileRef {
    public String path = "";
    public String key = "";
    public String user = "";
    public String store = "";
  }

  public static final class Call {
    public CallKind kind;
  }

  /** Set one field alone. */
  public static final class CallKind {
    public OpenFile openFile;
    public OpenSplit openSplit;
    public OpenCopy openCopy;
    public PublishCopy publishCopy;
    public Reads account;
    public MapReport reportMap;
  }

  public static final class OpenFile {
    public FileRef file;
    public long listedBytes;
  }

  public static final class OpenedFile {
    public String key = "";
    public String store = "";
    public String blocks = "";
  }

  public static final class OpenSplit {
    public FileRef file;
    public long offset;
    public boolean fill;
    public String job = "";
    public Boolean sought;
    public boolean isOpened;
    public boolean handsIn;
  }

  public static final class OpenCopy {
    public long blockSize;
    public FileRef file;
  }

  public static final class PublishCopy {
    public String ticket = "";
    public FileRef file;
  }

  public static final class Reads {
    public List<Read> reads = new ArrayList<>();
  }

  public static final class Read {
    public String job = "";
    public Split split;
    public String outcome = "";
    public long bytes;
    public long splitBytes;
    public String user = "";
  }

  public static final class MapReport {
    public String job = "";
    public int map;
    public long digest;
    public long millis;
    public int openedFiles;
  }

  public static final class Answer {
    public AnswerKind kind;
  }

  /** The node sets one field alone. */
  public static final class AnswerKind {
    public String error = "";
    public Moved moved;
    public Ticket ticket;
    public OpenedFile opened;
  }

  public static final class Moved {
    public long bytes;
  }

  public static final class Ticket {
    public String name = "";
    public long start;
    public long end;
    public String source = "";
    public boolean variant;
    public boolean passthrough;
    public Split split;
    public String outcome = "";
    public long uncachedBytes;
    public boolean handIn;
  }

  public static final class PlaceRequest {
    public List<Work> work = new ArrayList<>();
    public List<String> eligible = new ArrayList<>();
    public String job = "";
  }

  public static final class Work {
    public List<Portion> portions = new ArrayList<>();
    public List<String> replicaHosts = new ArrayList<>();
  }

  public static final class Portion {
    public Split split;
    public long bytes;
  }

  public static final class PlaceAnswer {
    public List<Placement> placements = new ArrayList<>();
  }

  public static final class Placement {
    public String node = "";
    public String reason = "";
    public List<String> cachedOn = new ArrayList<>();
  }

  public static final class LoopDeclaration {
    public String id = "";
    public String name = "";
    public int iteration;
    public long leaseMillis;
    public List<String> invariant = new ArrayList<>();
    public List<String> dependent = new ArrayList<>();
    public List<String> keep = new ArrayList<>();
    public List<IterationStatus> iterations = new ArrayList<>();
    public Double threshold;
    public String user = "";
    public String tag = "";
    public int maxIterations;
    public String output = "";
    public String outcome = "";
    public String fault = "";
  }

  public static final class IterationStatus {
    public int number;
    public double seconds;
    public Double distance;
  }

  public static final class JobSubmission {
    public String job = "";
    public String user = "";
    public String name = "";
    public String step = "";
    public List<InputDirectory> inputs = new ArrayList<>();
    public List<String> stored = new ArrayList<>();
    public String output = "";
    public int reducers;
    public List<String> eligible = new ArrayList<>();
    public long leaseMillis;
    public String code = "";
    public List<ReusableInput> reusable = new ArrayList<>();
  }

  public static final class InputDirectory {
    public String path = "";
    public List<JobFile> files = new ArrayList<>();
  }

  public static final class JobFile {
    public String key = "";
    public Integer partition;
  }

  public static final class ReusableInput {
    public String path = "";
    public List<MapInput> maps = new ArrayList<>();
  }

  public static final class MapInput {
    public int map;
    public String digest = "";
    public int files;
  }

  public static final class JobProgress {
    public String job = "";
    public String state = "";
    public List<JobFile> written = new ArrayList<>();
    public String name = "";
    public String user = "";
    public String pool = "";
    public String loopTag = "";
  }

  public static final class JobRef {
    public String job = "";
  }

  public static final class JobReport {
    public long bytes;
    public Double hitShare;
    public Double locality;
  }

  public static final class JobAdvice {
    public List<Placement> reduces = new ArrayList<>();
    public ReuseAdvice reuse;
  }

  public static final class ReuseAdvice {
    public List<String> paths = new ArrayList<>();
    public String flag = "";
    public double mapSeconds;
  }

  public static final class Empty {}

  public static final class LoopOrder {
    public int version;
    public String name = "";
    public int maxIterations;
    public List<LoopPath> invariant = new ArrayList<>();
    public List<CounterName> showCounters = new ArrayList<>();
    public List<LoopStep> steps = new ArrayList<>();
    public LoopStop stop;
    public String directory = "";
    public List<Variable> userEnvironment = new ArrayList<>();
    public boolean resume;
    public boolean dryRun;
    public boolean json;
    public LoopStep setupStep;
    public LoopStep finalStep;
    public boolean mustConverge;
    public String logDir = "";
    public long logLimit;
    public boolean follow;
    public String summary = "";
  }

  public static final class LoopStep {
    public String name = "";
    public String origin = "";
    public List<String> command = new ArrayList<>();
    public List<LoopPath> inputs = new ArrayList<>();
    public LoopPath output;
    public List<LoopPath> reuseMapOutput = new ArrayList<>();
    public List<String> after = new ArrayList<>();
    public boolean keep;
  }

  public static final class LoopPath {
    public String path = "";
    public String origin = "";
  }

  public static final class LoopStop {
    public String step = "";
    public String distance;
    public CounterName counter;
    public List<String> command = new ArrayList<>();
    public double threshold;
  }

  public static final class CounterName {
    public String group = "";
    public String name = "";
  }

  public static final class Variable {
    public String name = "";
    public String value;
  }
}

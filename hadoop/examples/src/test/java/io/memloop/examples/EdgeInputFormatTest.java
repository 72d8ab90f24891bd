package io.memloop.examples;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class EdgeInputFormatTest {
  @TempDir File directory;
  private Counters counters;

  private String read(String text, int splitBytes, String... flags) throws Exception {
    File file = new File(directory, "edges");
    Files.write(file.toPath(), text.getBytes(StandardCharsets.UTF_8));
    Configuration conf = new Configuration(false);
    for (String flag : flags) {
      conf.set("edges." + flag.split("=")[0], flag.split("=")[1]);
    }
    counters = new Counters();
    TaskAttemptContext task =
        new TaskAttemptContextImpl(conf, new TaskAttemptID()) {
          @Override
          public Counter getCounter(Enum<?> name) {
            return counters.findCounter(name);
          }
        };
    List<String> edges = new ArrayList<>();
    for (long start = 0; start < file.length(); start += splitBytes) {
      FileSplit split = new FileSplit(new Path(file.toURI()), start, splitBytes, null);
      try (RecordReader<Text, Text> reader =
          new EdgeInputFormat().createRecordReader(split, task)) {
        reader.initialize(split, task);
        while (reader.nextKeyValue()) {
          edges.add(reader.getCurrentKey() + ">" + reader.getCurrentValue());
        }
      }
    }
    return String.join("|", edges);
  }

  /** The edges, which must be the same wherever the file is split. */
  private String edges(String text, String... flags) throws Exception {
    String whole = read(text, Integer.MAX_VALUE, flags);
    Counters ofWhole = counters;
    assertEquals(whole, read(text, Math.max(5, text.length() / 7), flags));
    assertEquals(ofWhole, counters);
    return whole;
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "a\tb\nc\td",
        "  a   b \nc d\n\n",
        "a\tb\nc d",
        "a,b\r\nc, d\r\n",
        "a;b\n;;\nc;d",
        "a,\tb\nc,\td",
        "\"a\",\"b\"\n\"c\",\"d\"",
        "a\t\tb\nc\td",
        "a,b,,\nc,d,,",
        "% what\na b # why\n  # how\nc\u00a0d",
        "\ufeffa b\nc d",
        "a;b;0,5\nc;d;1,5",
        "a b 0,5\nc d 1,5",
        "a,b,x;y\nc,d,1 May",
        "source;target;weight\na;b;0,5\nc;d;1",
        "id,source,target\n1,a,b\n2,c,d",
        "id,source,target,\n1,a,b,\n2,c,d,",
        "Weekly report\n\na\tb\nc\td",
        "Target,Source\nb,a\nd,c",
        ",from,to\n0,a,b\n1,c,d",
        "\tfrom\tto\n0\ta\tb\n1\tc\td",
        "id\tlabel\tsrc\tdst\n1\t\ta\tb\n2\t\tc\td",
        "start,end,source,target\n1,2,a,b\n3,4,c,d",
        "id,person,friend,weight\n1,a,b,5\n2,c,d,6",
        "id,friend_id,since\na,b,2019\nc,d,2020",
        "edge_id,follower,followee\ne1,a,b\ne2,c,d",
        "# edge_id follower followee\ne1 a b\ne2 c d",
        "id,type,from,to\n1,x,a,b\n2,y,c,d",
        "id,start,destination\n1,a,b\n2,c,d",
        "from,to,start,end\na,b,1,2\nc,d,3,4",
        "start_node,end_node,source\na,b,web\nc,d,web",
        "source,target,\na,b,x\nc,d,y",
        "source\t\ttarget\na\t\t\tb\nc\td",
        "a,b,type\nc,d,type",
        "FromNodeId ToNodeId\na b\nc d",
        "# a graph\n# id source target\n1 a b\n2 c d",
        "# links from one page to another\na b\nc d",
        "sep=;\nWeekly report, final\n\nto;from\nb;a\nd;c",
        "Flights from here to there\nfrom to\na b\nc d",
        "source,target\na,b\nsource,target\nc,d"
      })
  void everySpellingOfAGraphIsTheSame(String text) throws Exception {
    assertEquals("a>b|c>d", edges(text));
  }

  static Stream<Arguments> punctuated() {
    return Stream.of(
        arguments("\"Smith, A\";\"Jones, B\"", "Smith, A>Jones, B"),
        arguments("from;to\nSmith, A;Jones, B", "Smith, A>Jones, B"),
        arguments("a;b\nc;d\nSmith, A;e", "a>b|c>d|Smith, A>e"),
        arguments("a b\nc d\ne,f g", "a>b|c>d|e,f>g"),
        arguments("http://a/x,y#z http://b", "http://a/x,y#z>http://b"),
        arguments("New York\ta,b", "New York>a,b"),
        arguments("New York,Los Angeles", "New York>Los Angeles"),
        arguments("\"say \"\"x\"\"\",\"Flat #4\"", "say \"x\">Flat #4"),
        arguments("\"Weird Al\" Y\tb", "\"Weird Al\" Y>b"),
        arguments("id,friend_id,since\n1,2,2019", "1>2"),
        arguments("id,parent_id,name\n2,1,Books", "2>1"),
        arguments("citing cited\n1 2", "1>2"),
        arguments("ann bob\nbob cy", "ann>bob|bob>cy"));
  }

  @ParameterizedTest
  @MethodSource("punctuated")
  void namesAreKeptWhole(String text, String wanted) throws Exception {
    assertEquals(wanted, edges(text));
  }

  static Stream<Arguments> ambiguous() {
    return Stream.of(
        arguments("#\nSmith, A;Jones, B", 2, "separator=semicolon", "Smith, A>Jones, B"),
        arguments("0,0 0,1\n0,1 1,1", 1, "separator=space", "0,0>0,1|0,1>1,1"),
        arguments("Salt Lake City,Reno", 1, "separator=comma", "Salt Lake City>Reno"),
        arguments("a,b\nc,d\ne;f", 3, "separator=comma", "a>b|c>d"),
        arguments("a b\nc d\ne, f", 3, "separator=space", "a>b|c>d|e,>f"),
        arguments("a,b,\"one\ntwo\"\nc,d,x", 1, "separator=comma", "a>b|c>d"),
        arguments("case,citing,cited\n1,2,3", 1, "columns=citing,cited", "2>3"),
        arguments("src,src_id,dst,dst_id\na,1,b,2", 1, "columns=2,4", "1>2"),
        arguments("from to\n\"1\" a b\n\"2\" c d", 1, "columns=2,3", "a>b|c>d"),
        arguments("from id to id w\n1 2 3\n4 5 6", 1, "columns=1,2", "1>2|4>5"),
        arguments("caller,callee,start,end\na,b,1,2", 1, "columns=caller,callee", "a>b"),
        arguments("u,v,from,to\n1,2,1990,1995", 1, "columns=u,v", "1>2"),
        arguments("source,sink,start,end\na,b,1,2", 1, "columns=1,2", "a>b"),
        arguments("id,friend_id,from,to\n1,2,1990,1995", 1, "columns=1,2", "1>2"),
        arguments("id,boss,city,weight\n1,2,Reno,5", 1, "columns=id,boss", "1>2"),
        arguments("id,tag,note\n1,java,new", 1, "columns=id,tag", "1>java"),
        arguments("row,col,value\n1,2,5", 1, "columns=row,col", "1>2"),
        arguments("source,target\na,b,5\nc,d,6", 1, "columns=1,2", "a>b|c>d"),
        arguments("follower,followee,type\na,b,close", 1, "header=1", "a>b"),
        arguments("user_id,friend_id\na,b", 1, "header=1", "a>b"),
        arguments("a start\n\nstart end", 3, "header=none", "a>start|start>end"),
        arguments("Report,May\nfrom,to\na,b", 2, "header=2", "a>b"));
  }

  @ParameterizedTest
  @MethodSource("ambiguous")
  void whatIsAmbiguousNamesItsLineAndTheFlagThatSettlesIt(
      String text, int line, String flag, String wanted) throws Exception {
    for (int splitBytes : new int[] {5, 1000}) {
      String message = assertThrows(IOException.class, () -> read(text, splitBytes)).getMessage();
      assertTrue(message.contains("edges, line " + line + ": "), message);
      assertTrue(message.contains("--" + flag.split("=")[0]), message);
    }
    assertEquals(wanted, edges(text, flag));
  }

  @Test
  void aSplitFarFromTheHeaderReadsTheSameColumns() throws Exception {
    String text = "id;target;source\n" + String.join("", Collections.nCopies(500, "1;b;a,x\n"));
    assertEquals(String.join("|", Collections.nCopies(500, "a,x>b")), edges(text));
    IOException error = assertThrows(IOException.class, () -> read(text + "1\tb\ta", 1000));
    assertTrue(error.getMessage().contains("line 502: a tab"), error.getMessage());
  }

  @ParameterizedTest
  @ValueSource(strings = {"\tb\t1", "a\t\t1", "-\t-\t1", "#N/A\tb\t1", "a\t#DIV/0!\t1", "alone"})
  void aLineWithAMissingValueIsSkippedAndCounted(String line) throws Exception {
    assertEquals("a>b|c>d", edges("a\tb\t1\n" + line + "\nc\td\t1"));
    assertEquals(1, counters.findCounter(EdgeInputFormat.Lines.MALFORMED).getValue());
  }

  static Stream<Arguments> misfits() {
    return Stream.of(
        arguments("source\ttarget\tweight\tnote\na\tb\t1\tx\nb\t\t2", "a>b", 1),
        arguments("source\ttarget\tweight\tnote\nb\t\t2", "", 1),
        arguments("1\t2\t0.5\n2\t\t0.7", "1>2", 1),
        arguments("1\t2\t0.5\n2\t\t0.7\n3\t\t0.9", "1>2", 2),
        arguments("1\t2\t0.5\n2\t\t0.7\t\n3\t4\n4\t5", "1>2|3>4|4>5", 1),
        arguments("source target weight\nNew York Boston 3", "", 1),
        arguments("source target weight\na b 1\nNew York Boston 3", "a>b", 1),
        arguments("source,target\na,b\nSmith, A,c", "a>b", 1));
  }

  @ParameterizedTest
  @MethodSource("misfits")
  void aRowThatDoesNotFitTheColumnsIsSkippedAndCounted(String text, String wanted, int malformed)
      throws Exception {
    assertEquals(wanted, edges(text));
    assertEquals(malformed, counters.findCounter(EdgeInputFormat.Lines.MALFORMED).getValue());
  }

  private void checkParts(Configuration conf, List<String> parts) throws IOException {
    for (int at = 0; at < parts.size(); at++) {
      File file = new File(directory, String.format("part-%02d", at));
      Files.write(file.toPath(), parts.get(at).getBytes(StandardCharsets.UTF_8));
    }
    EdgeInputFormat.check(conf, new Path(directory.toURI()));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 25})
  void aPartWithoutTheHeaderThatMovesTheColumnsIsRefused(int headed) throws Exception {
    List<String> parts = new ArrayList<>(Collections.nCopies(headed, "id,source,target\n1,a,b"));
    parts.add("# more\n3,c,d");
    Configuration conf = new Configuration(false);
    String message = assertThrows(IOException.class, () -> checkParts(conf, parts)).getMessage();
    assertTrue(message.contains(headed + ", line 2: "), message);
    assertTrue(message.contains("part-00 chooses others; give --columns 2,3"), message);
    conf.set("edges.columns", "2,3");
    checkParts(conf, parts);
    assertEquals("a>b", edges(parts.get(0), "columns=2,3"));
    assertEquals("c>d", edges(parts.get(headed), "columns=2,3"));
  }

  @Test
  void partsMayDifferWhereEachIsClear() {
    Configuration conf = new Configuration(false);
    assertDoesNotThrow(() -> checkParts(conf, Arrays.asList("source,target,w\na,b,1", "c,d,2")));
    assertDoesNotThrow(
        () -> checkParts(conf, Arrays.asList("id,from,to\n1,a,b", "to,from\nd,c", "e f", "")));
  }

  @Test
  void anAdjacencyListHasOneSeparatorToo() throws Exception {
    assertEquals("1>2|1>3|2>|3>1", edges("node links\n1 2 3\n2\n3 1", "adjacency=true"));
    assertThrows(IOException.class, () -> edges("1\t2 3\n2\t1", "adjacency=true"));
    assertEquals("1>2|1>3|2>1", edges("1\t2 3\n2\t1", "adjacency=true", "separator=space"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"separator=tabs", "header=0", "columns=1", "columns=0,1", "columns=a,A"})
  void aBadValueNamesItsFlag(String flag) {
    Exception error = assertThrows(IllegalArgumentException.class, () -> edges("a b", flag));
    assertTrue(error.getMessage().startsWith("--" + flag.split("=")[0]));
  }
}

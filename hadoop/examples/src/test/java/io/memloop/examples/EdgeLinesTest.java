package io.memloop.examples;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EdgeLinesTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "a\tb",
        "a b",
        "  a   b ",
        "a,b",
        "a, b",
        "a;b",
        "\"a\",\"b\"",
        "a\t\tb",
        "a,b,,",
        "a b # why",
        "a\u00a0b",
        "a b\r",
        "\ufeffa b"
      })
  void everySpellingOfAnEdgeIsTheSame(String line) {
    assertEquals(asList("a", "b"), EdgeLines.fields(line));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "  ", "# a b", "  # a b", "% a b", ",,"})
  void blankLinesAndCommentsHaveNoFields(String line) {
    assertTrue(EdgeLines.fields(line).isEmpty());
  }

  @Test
  void punctuationInsideANameIsKept() {
    assertEquals(asList("http://a/x,y#z", "http://b"), EdgeLines.fields("http://a/x,y#z http://b"));
    assertEquals(asList("New York", "a,b"), EdgeLines.fields("New York\ta,b"));
    assertEquals(asList("a,b", "c"), EdgeLines.fields("\"a,b\",c"));
    assertEquals(asList("say \"x\"", "c"), EdgeLines.fields("\"say \"\"x\"\"\",c"));
  }

  private static int headerOf(String... lines) {
    return EdgeLines.headerOf(Stream.of(lines).map(EdgeLines::fields).collect(Collectors.toList()));
  }

  @Test
  void aHeaderIsKnownByItsNamesOrByTheNumbersBelowIt() {
    assertEquals(0, headerOf("FromNodeId ToNodeId", "a b"));
    assertEquals(0, headerOf("citing cited", "1 2"));
    assertEquals(2, headerOf("sep=,", "Weekly report", "source,target", "1,2"));
    assertEquals(-1, headerOf("ann bob", "bob cy"));
    assertEquals(-1, headerOf("1 2", "2 3"));
    assertTrue(EdgeLines.namesTargetFirst(asList("Target", "Source")));
    assertFalse(EdgeLines.namesTargetFirst(asList("topic", "page")));
  }

  @ParameterizedTest
  @ValueSource(strings = {",b", "-,-", "#N/A,b", "a #DIV/0!"})
  void whatStandsForAMissingValueIsNoName(String line) {
    assertFalse(EdgeLines.areNames(EdgeLines.fields(line)));
  }
}

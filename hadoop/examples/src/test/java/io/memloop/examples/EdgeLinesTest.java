package io.memloop.examples;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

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

  @Test
  void aHeaderIsKnownByItsNamesOrByTheNumbersBelowIt() {
    assertTrue(EdgeLines.isHeader(asList("FromNodeId", "ToNodeId"), asList("a", "b")));
    assertTrue(EdgeLines.isHeader(asList("citing", "cited"), asList("1", "2")));
    assertFalse(EdgeLines.isHeader(asList("ann", "bob"), asList("bob", "cy")));
    assertFalse(EdgeLines.isHeader(asList("1", "2"), asList("2", "3")));
  }
}

package io.memloop.hadoop.contract;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.memloop.hadoop.codec.Json;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class MessagesTest {
  private static final Pattern OPENING = Pattern.compile("(message|oneof) (\\w+) \\{");
  private static final Pattern FIELD =
      Pattern.compile("(repeated |optional )?(\\w+) (\\w+) = \\d+;");

  /** By {@code Message.field}, the Java type that each field of the contract calls for. */
  private static Map<String, String> contract() throws IOException {
    Map<String, String> types = new HashMap<>();
    String message = "";
    for (String line : Files.readAllLines(Paths.get("../../proto/memloop.proto"))) {
      Matcher opening = OPENING.matcher(line.trim());
      Matcher field = FIELD.matcher(line.trim());
      if (opening.matches() && opening.group(1).equals("message")) {
        message = opening.group(2);
      } else if (opening.matches()) {
        types.put(message + "." + opening.group(2), message + "Kind");
        message += "Kind";
      } else if (line.equals("  }")) {
        message = message.replaceFirst("Kind$", "");
      } else if (field.matches()) {
        types.put(message + "." + field.group(3), javaType(field.group(1), field.group(2)));
      }
    }
    return types;
  }

  private static String javaType(String label, String type) {
    String plain =
        type.replaceAll("^string$", "String")
            .replaceAll("^bool$", "boolean")
            .replaceAll("^uint32$", "int")
            .replaceAll("^(uint64|sfixed64)$", "long");
    String boxed =
        plain.equals("int")
            ? "Integer"
            : Character.toUpperCase(plain.charAt(0)) + plain.substring(1);
    return label == null ? plain : label.equals("optional ") ? boxed : "List<" + boxed + ">";
  }

  @Test
  void everyFieldHasItsNameAndTypeInTheContract() throws IOException {
    Map<String, String> contract = contract();
    int checked = 0;
    for (Class<?> message : Messages.class.getClasses()) {
      for (Field field : message.getFields()) {
        String name = message.getSimpleName() + "." + Binder.nameOf(field);
        String type = field.getGenericType().getTypeName().replaceAll("\\w+[.$]", "");
        assertEquals(contract.get(name), type, name);
        checked++;
      }
    }
    assertTrue(checked > 0);
  }

  private static <T> T parse(String json, Class<T> type) throws IOException {
    return Binder.fromJson(Json.parse(json.replace('\'', '"').getBytes(UTF_8)), type);
  }

  @Test
  void aCallLeavesOutWhatIsNotSet() throws IOException {
    Messages.Call call = new Messages.Call();
    call.kind = new Messages.CallKind();
    call.kind.openCopy = new Messages.OpenCopy();
    call.kind.openCopy.blockSize = 1L << 40;
    assertEquals(
        "{\"kind\":{\"open_copy\":{\"block_size\":1099511627776}}}", Binder.toJson(call).toAscii());
  }

  @Test
  void anAnswerMayHaveFieldsMoreOrLessButNoneOfAnotherType() throws IOException {
    Messages.JobAdvice advice =
        parse("{'reduces':[{'cached_on':['a'],'later':1}],'reuse':null}", Messages.JobAdvice.class);
    assertEquals("a", advice.reduces.get(0).cachedOn.get(0));
    assertEquals("", advice.reduces.get(0).node);
    assertNull(advice.reuse);
    assertThrows(IOException.class, () -> parse("{'end':'7'}", Messages.Ticket.class));
  }
}

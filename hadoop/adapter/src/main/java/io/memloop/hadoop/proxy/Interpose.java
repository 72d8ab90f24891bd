package io.memloop.hadoop.proxy;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;

/**
 * Stands between Hadoop and one of its own interfaces. A class that implemented the interface would
 * break whenever a release of Hadoop added a method.
 */
public final class Interpose {
  /** The call as it was made. */
  public interface Proceed {
    Object call() throws Throwable;
  }

  /** Runs in place of every method. */
  public interface Around {
    Object call(String method, Object[] arguments, Proceed proceed) throws Throwable;
  }

  private Interpose() {}

  public static <T> T on(Class<T> type, T target, Around around) {
    return proxy(type, () -> target, around);
  }

  /** For a target that does not exist yet. */
  public static <T> T later(Class<T> type, Supplier<T> target) {
    return proxy(type, target, (method, arguments, proceed) -> proceed.call());
  }

  private static <T> T proxy(Class<T> type, Supplier<T> target, Around around) {
    InvocationHandler handler =
        (self, method, arguments) ->
            around.call(
                method.getName(),
                arguments,
                () -> {
                  try {
                    return method.invoke(target.get(), arguments);
                  } catch (InvocationTargetException e) {
                    throw e.getCause();
                  }
                });
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
  }
}

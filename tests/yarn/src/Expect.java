package io.bobbin.yarn.tests;

import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** Assertions. */
final class Expect {
  /** Marks that moment in the ResourceManager's log, which a test's clearing up goes on to fill. */
  static final String GAVE_UP = "A test has given up waiting";
  /** Only ends a test that hangs. The VM is emulated, and many times slower. */
  private static final long PATIENCE_SECONDS = System.getenv("BOBBIN_TEST_VM") == null ? 180 : 900;

  private Expect() {}

  static void that(String claim, boolean holds) {
    if (!holds) {
      throw new AssertionError("expected that " + claim);
    }
  }

  static void equal(String what, Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError(what + ": expected <" + expected + ">, got <" + actual + ">");
    }
  }

  static void contains(String what, String part, String text) {
    if (!text.contains(part)) {
      throw new AssertionError(what + ": expected <" + part + "> in <" + text + ">");
    }
  }

  static void eventually(String claim, Callable<Boolean> holds) throws Exception {
    eventually(claim, PATIENCE_SECONDS, holds);
  }

  static void eventually(String claim, long seconds, Callable<Boolean> holds) throws Exception {
    long start = System.nanoTime();
    while (!holds.call()) {
      if (System.nanoTime() - start > TimeUnit.SECONDS.toNanos(seconds)) {
        System.err.println(GAVE_UP);
        throw new AssertionError("gave up waiting until " + claim);
      }
      Thread.sleep(100);
    }
  }
}

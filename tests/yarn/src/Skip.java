package io.bobbin.yarn.tests;

/** Thrown by a test that has no meaning for this pair of kernel and Hadoop release. */
final class Skip extends Exception {
  private static final long serialVersionUID = 1;

  Skip(String reason) {
    super(reason);
  }
}

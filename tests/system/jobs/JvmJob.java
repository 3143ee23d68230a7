import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.stream.LongStream;

/** Uses the parts of the kernel that Hadoop's jobs use, then waits for the end of its input. */
public final class JvmJob {
  private JvmJob() {}

  /** Prints one line for each thing that worked. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    System.out.println("threads " + LongStream.rangeClosed(1, 1000).parallel().sum());
    System.out.println("child " + new ProcessBuilder("/bin/sh", "-c", "exit 3").start().waitFor());
    System.out.println("socket " + throughSocket((byte) 4));
    System.out.println("mapping " + throughMapping((byte) 5));
    System.gc();
    System.out.println("timed " + (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() > 0));
    System.out.println("pid " + ProcessHandle.current().pid());
    System.out.println("ready");
    System.in.readAllBytes();
    System.gc();
  }

  private static byte throughSocket(byte value) throws IOException {
    InetSocketAddress loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    try (ServerSocketChannel server = ServerSocketChannel.open().bind(loopback);
        SocketChannel client = SocketChannel.open(server.getLocalAddress());
        SocketChannel accepted = server.accept()) {
      client.write(ByteBuffer.wrap(new byte[] {value}));
      ByteBuffer received = ByteBuffer.allocate(1);
      accepted.read(received);
      return received.get(0);
    }
  }

  private static byte throughMapping(byte value) throws IOException {
    try (FileChannel file =
        FileChannel.open(
            Path.of("mapped"), StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      file.map(FileChannel.MapMode.READ_WRITE, 0, 1).put(value);
      return file.map(FileChannel.MapMode.READ_ONLY, 0, 1).get();
    }
  }
}

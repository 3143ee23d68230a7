import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Sends itself numbers over one connection, until there is a file "finish". */
public final class JvmTalk {
  private JvmTalk() {}

  /** Prints "right" if each came, once and in order. One is always in flight. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket server = new ServerSocket(0, 1, loopback);
        Socket client = new Socket(loopback, server.getLocalPort());
        Socket accepted = server.accept()) {
      DataOutputStream output = new DataOutputStream(client.getOutputStream());
      DataInputStream input = new DataInputStream(accepted.getInputStream());
      System.out.println("ready");
      for (int number = 0; !new File("finish").exists(); number++) {
        output.writeInt(number);
        Thread.sleep(200);
        if (input.readInt() != number) {
          throw new IOException("lost " + number);
        }
      }
    }
    System.out.println("right");
  }
}

package io.bobbin.yarn.tests;

import static io.bobbin.yarn.tests.Setup.KERBEROS;
import static io.bobbin.yarn.tests.Setup.STOCK;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** Bobbin's own localizer, against a real NameNode and DataNode. */
final class HdfsTests {
  private static final Path FILE = new Path("/shared/a file");
  private static final StateChangeRequestInfo BY_HAND =
      new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);

  private HdfsTests() {}

  @Scenario(STOCK)
  static void webhdfsSourceIsReadAsItsUserAndNeverStale(Cluster cluster) throws Exception {
    Configuration conf = configuration();
    NameNode nameNode = startNameNode(conf);
    DataNode dataNode = DataNode.createDataNode(new String[0], conf);
    try (FileSystem hdfs = FileSystem.newInstance(conf)) {
      Expect.eventually("the DataNode has joined",
          () -> nameNode.getNamesystem().getNumLiveDataNodes() == 1);
      for (String version : new String[] {"one", "two"}) {
        writeAlicesFile(hdfs, version);
        Expect.equal("a first read", version, read("alice", FILE));
        Expect.equal("a cached read", version, read("alice", FILE));
      }
      Expect.contains("another user", "Permission denied: user=bob", read("bob", FILE));
      Expect.contains("a missing file", "FileNotFoundException", read("alice", new Path("/none")));
      Expect.contains("a directory", "not a file", read("alice", FILE.getParent()));
    } finally {
      dataNode.shutdown();
      nameNode.stop();
    }
  }

  @Scenario(STOCK)
  static void downloadFromANameServiceOutlastsAFailOver(Cluster cluster) throws Exception {
    Configuration conf = nameService();
    NameNode first = startNameNode(asNameNode(conf, "a"));
    Lab.run("cp", "-a", Lab.ROOT + "/name-a", Lab.ROOT + "/name-b");
    Lab.run("rm", Lab.ROOT + "/name-b/in_use.lock");
    NameNode second = NameNode.createNameNode(new String[0], asNameNode(conf, "b"));
    DataNode dataNode = DataNode.createDataNode(new String[0], conf);
    java.nio.file.Path site = Lab.PREFIX.resolve("etc/hadoop/hdfs-site.xml");
    try (FileSystem hdfs = FileSystem.newInstance(conf);
        OutputStream out = Files.newOutputStream(site)) {
      conf.writeXml(out);
      first.getRpcServer().transitionToActive(BY_HAND);
      Expect.eventually("the DataNode has joined",
          () -> first.getNamesystem().getNumLiveDataNodes() == 1);
      writeAlicesFile(hdfs, "kept");
      first.stop();
      Future<String> download =
          Executors.newSingleThreadExecutor().submit(() -> fetch("alice", "hdfs://lab" + FILE));
      Thread.sleep(2000);
      Expect.that("it waits while there is only a standby", !download.isDone());
      second.getRpcServer().transitionToActive(BY_HAND);
      Expect.equal("the download", "kept", download.get());
      Expect.equal("with no authority", "kept", fetch("alice", "hdfs://" + FILE));
    } finally {
      Files.delete(site);
      dataNode.shutdown();
      second.stop();
    }
  }

  @Scenario(KERBEROS)
  static void secureHdfsIsReadWithTheUsersOwnTicket(Cluster cluster) throws Exception {
    Configuration conf = configuration();
    Kerberos kerberos = cluster.kerberos();
    SecureHdfs.describe(new Settings(conf), kerberos);
    conf.set("hadoop.http.authentication.type", "kerberos");
    conf.set("hadoop.http.authentication.kerberos.principal",
        kerberos.principalOf("HTTP/localhost"));
    conf.set("hadoop.http.authentication.kerberos.keytab",
        kerberos.keytab("root", "HTTP/localhost").toString());
    NameNode nameNode = startNameNode(conf);
    DataNode dataNode = DataNode.createDataNode(new String[0], conf);
    try (FileSystem hdfs = FileSystem.newInstance(conf)) {
      Expect.eventually("the DataNode has joined",
          () -> nameNode.getNamesystem().getNumLiveDataNodes() == 1);
      writeAlicesFile(hdfs, "secret");
      Files.copy(Lab.CONF.resolve("krb5.conf"), Paths.get("/etc/krb5.conf"), REPLACE_EXISTING);
      Expect.contains("with no ticket", "run `kinit`", read("alice", FILE));
      for (String user : new String[] {"alice", "bob"}) {
        Lab.run("setpriv", "--reuid", user, "kinit", "-kt", kerberos.keytab(user, user).toString(),
            user);
      }
      Expect.equal("with her ticket", "secret", read("alice", FILE));
      Expect.contains("with his", "Permission denied: user=bob", read("bob", FILE));
    } finally {
      dataNode.shutdown();
      nameNode.stop();
    }
  }

  private static void writeAlicesFile(FileSystem hdfs, String content) throws Exception {
    try (OutputStream file = hdfs.create(FILE)) {
      file.write(content.getBytes(UTF_8));
    }
    hdfs.setOwner(FILE, "alice", "alice");
    hdfs.setPermission(FILE, new FsPermission("600"));
  }

  private static Configuration nameService() {
    Configuration conf = configuration();
    conf.set("hadoop.tmp.dir", Lab.ROOT.resolve("hdfs-pair").toString());
    conf.set("fs.defaultFS", "hdfs://lab");
    conf.set("dfs.nameservices", "lab");
    conf.set("dfs.ha.namenodes.lab", "a,b");
    conf.set("dfs.namenode.rpc-address.lab.a", "localhost:8021");
    conf.set("dfs.namenode.rpc-address.lab.b", "localhost:8022");
    conf.set("dfs.namenode.http-address.lab.a", "localhost:9871");
    conf.set("dfs.namenode.http-address.lab.b", "localhost:9872");
    conf.set("dfs.client.failover.proxy.provider.lab",
        ConfiguredFailoverProxyProvider.class.getName());
    conf.set("dfs.namenode.shared.edits.dir", "file://" + Lab.ROOT.resolve("edits"));
    conf.setInt("dfs.heartbeat.interval", 1);
    return conf;
  }

  private static Configuration asNameNode(Configuration service, String name) {
    Configuration conf = new Configuration(service);
    conf.set("dfs.ha.namenode.id", name);
    conf.set("dfs.namenode.name.dir", "file://" + Lab.ROOT.resolve("name-" + name));
    return conf;
  }

  static NameNode startNameNode(Configuration conf) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    // The jars on Maven Central lack the web pages, without which WebHDFS does not start.
    for (String pages : new String[] {"hdfs", "datanode", "static"}) {
      Files.createDirectories(Lab.CONF.resolve("webapps/" + pages));
    }
    NameNode.format(conf);
    return NameNode.createNameNode(new String[0], conf);
  }

  private static Configuration configuration() {
    Configuration conf = new HdfsConfiguration();
    conf.set("fs.defaultFS", "hdfs://localhost:8020");
    conf.set("hadoop.tmp.dir", Lab.ROOT.resolve("hdfs").toString());
    conf.setInt("dfs.replication", 1);
    conf.setLong("dfs.namenode.resource.du.reserved", 0);
    return conf;
  }

  /** The content, or Bobbin's message. */
  private static String read(String user, Path file) throws Exception {
    return fetch(user, "webhdfs://localhost" + file);
  }

  private static String fetch(String user, String url) throws Exception {
    return Lab.run("sh", "-c", "bobbin run --user $0 --resource \"x=$1\" -- cat x || true", user,
        url);
  }
}

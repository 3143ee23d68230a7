package io.bobbin.yarn.tests;

import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;

/** A NameNode and a DataNode under Kerberos, in this JVM, with a home for alice. */
final class SecureHdfs {
  private SecureHdfs() {}

  static void describe(Settings settings, Kerberos kerberos) throws Exception {
    settings.set("fs.defaultFS", "hdfs://localhost:8020");
    for (String daemon : Arrays.asList("dfs.namenode.", "dfs.datanode.")) {
      kerberos.describeDaemon(settings, daemon + "kerberos.principal", daemon + "keytab.file");
    }
    kerberos.describeDaemon(settings, "dfs.web.authentication.kerberos.principal",
        "dfs.web.authentication.kerberos.keytab");
    settings.set("dfs.block.access.token.enable", true);
    settings.set("dfs.replication", 1);
    settings.set("dfs.namenode.resource.du.reserved", 0);
    // Otherwise a DataNode needs certificates, or to be started by jsvc.
    settings.set("ignore.secure.ports.for.testing", true);
  }

  static void start() throws Exception {
    Configuration conf = new HdfsConfiguration();
    NameNode nameNode = HdfsTests.startNameNode(conf);
    DataNode.createDataNode(new String[0], conf);
    Expect.eventually("the DataNode has joined",
        () -> nameNode.getNamesystem().getNumLiveDataNodes() == 1);
    Path home = new Path("/user/alice");
    FileSystem.get(conf).mkdirs(home);
    FileSystem.get(conf).setOwner(home, "alice", "alice");
  }
}

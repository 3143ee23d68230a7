package io.bobbin.yarn.tests;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/** A KDC in this JVM, with a keytab for the daemons and one for each user. */
final class Kerberos {
  private final MiniKdc kdc;

  Kerberos(Settings settings) throws Exception {
    kdc = new MiniKdc(MiniKdc.createConf(), Lab.directory(Lab.ROOT.resolve("kdc"), "root", "755")
        .toFile());
    kdc.start();
    Files.copy(kdc.getKrb5conf().toPath(), Lab.CONF.resolve("krb5.conf"));
    settings.set("hadoop.security.authentication", "kerberos");
    for (String daemon : Arrays.asList("yarn.resourcemanager.", Settings.NM)) {
      describeDaemon(settings, daemon + "principal", daemon + "keytab");
    }
  }

  void describeDaemon(Settings settings, String principalKey, String keytabKey) throws Exception {
    String principal = Lab.SERVICE_USER + "/localhost";
    settings.set(principalKey, principalOf(principal));
    settings.set(keytabKey, keytab(Lab.SERVICE_USER, principal));
  }

  String principalOf(String name) {
    return name + "@" + kdc.getRealm();
  }

  UserGroupInformation logIn(String user) throws Exception {
    return UserGroupInformation.loginUserFromKeytabAndReturnUGI(
        principalOf(user), keytab(user, user).toString());
  }

  Path keytab(String owner, String principal) throws Exception {
    Path keytab = Lab.ROOT.resolve("kdc/" + owner + ".keytab");
    if (!Files.exists(keytab)) {
      kdc.createPrincipal(keytab.toFile(), principal);
      Lab.run("chown", owner, keytab.toString());
    }
    return keytab;
  }
}

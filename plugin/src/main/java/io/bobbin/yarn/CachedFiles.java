package io.bobbin.yarn;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import org.apache.hadoop.yarn.api.records.NodeAttribute;
import org.apache.hadoop.yarn.api.records.NodeAttributeKey;
import org.apache.hadoop.yarn.api.records.NodeToAttributeValue;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** For an ApplicationMaster: which nodes hold a public resource or image layout already. */
public final class CachedFiles {
  private static final long FNV_OFFSET = 0xcbf29ce484222325L;
  private static final long FNV_PRIME = 0x100000001b3L;

  private CachedFiles() {}

  /** The node attribute that {@code bobbin cache attributes} prints for a URL or a path. */
  public static NodeAttributeKey attributeFor(String url) {
    long hash = FNV_OFFSET;
    String plain = url.split("#", 2)[0].replaceFirst("/?(/index[.]json)?$", "");
    for (byte each : plain.getBytes(StandardCharsets.UTF_8)) {
      hash = (hash ^ Byte.toUnsignedInt(each)) * FNV_PRIME;
    }
    return NodeAttributeKey.newInstance(
        NodeAttribute.PREFIX_DISTRIBUTED, "bobbin-" + Long.toUnsignedString(hash));
  }

  /** The hosts to name in a ContainerRequest. With relaxed locality they are only preferred. */
  public static String[] hostsWith(YarnClient client, String url)
      throws IOException, YarnException {
    NodeAttributeKey key = attributeFor(url);
    return client.getAttributesToNodes(Collections.singleton(key))
        .getOrDefault(key, Collections.emptyList()).stream()
        .map(NodeToAttributeValue::getHostname).toArray(String[]::new);
  }
}

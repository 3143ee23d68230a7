#include "executor/localizer/image_rewrite.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <map>
#include <set>

#include "common/docker.h"
#include "executor/archives/digest.h"
#include "executor/archives/tar_writer.h"
#include "executor/localizer/archive_reader.h"
#include "executor/localizer/pulse.h"

namespace bobbin::localizer {
namespace {

std::string layer_name(uint32_t member) { return text("layer-", member, ".tar"); }

std::string manifest_of(const ArchivedImage& image) {
  std::vector<std::string> layers(image.left_out, "\"left-out\"");
  for (const uint32_t member : image.layer_members) layers.push_back(text("\"", layer_name(member), "\""));
  return text(R"([{"Config":"config.json","Layers":[)", join(layers, ","), "]}]");
}

Result<std::string> descriptor_of(std::string_view type, const std::string& digest, uint64_t size) {
  if (!is_image_id(digest)) return fail("invalid digest ", quote(digest));
  return text(R"({"mediaType":"application/vnd.oci.image.)", type, R"(","digest":")", digest, R"(","size":)",
              size, "}");
}

// An engine that keeps its images in containerd finds a layer that was left out only by the digest of its
// blob.
Result<> add_oci_documents(TarWriter& out, const ArchivedImage& image, const std::string& config) {
  std::vector<std::string> layers;
  for (const Blob& each : image.blobs) {
    const char* type = each.compression == "gzip"   ? "layer.v1.tar+gzip"
                       : each.compression == "zstd" ? "layer.v1.tar+zstd"
                                                    : "layer.v1.tar";
    layers.push_back(TRY(descriptor_of(type, each.digest, each.size)));
  }
  const std::string described = TRY(descriptor_of("config.v1+json", image.digest, config.size()));
  const std::string manifest =
      text(R"({"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":)",
           described, R"(,"layers":[)", join(layers, ","), "]}");
  const std::string listed =
      TRY(descriptor_of("manifest.v1+json", "sha256:" + TRY(sha256_of(manifest)), manifest.size()));
  TRY(out.add("oci-manifest.json", manifest));
  TRY(out.add("oci-layout", R"({"imageLayoutVersion":"1.0.0"})"));
  return out.add("index.json", text(R"({"schemaVersion":2,"manifests":[)", listed, "]}"));
}

Result<std::string> read_config(ArchiveReader& reader) {
  std::string config;
  while (const auto block = TRY(reader.next_block())) {
    if (config.append(block->bytes).size() > task::kMaxDocumentBytes)
      return fail("the image's configuration is too large");
  }
  return config;
}

// Copies the present entry, and meanwhile has libarchive undo its compression, if it has any.
class LayerCopy {
 public:
  LayerCopy(ArchiveReader& reader, TarWriter& out, Pulse& pulse)
      : reader_(reader), out_(out), pulse_(pulse) {}

  Result<> run(const Take& take) {
    const std::unique_ptr<archive, decltype(&archive_read_free)> layer(archive_read_new(), archive_read_free);
    for (auto* support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_format_raw})
      support(layer.get());
    archive_entry* entry = nullptr;
    int status = archive_read_open(layer.get(), this, nullptr, feed, nullptr);
    if (status == ARCHIVE_OK) status = archive_read_next_header(layer.get(), &entry);
    const void* bytes = nullptr;
    size_t size = 0;
    for (la_int64_t offset = 0;
         status == ARCHIVE_OK &&
         (status = archive_read_data_block(layer.get(), &bytes, &size, &offset)) == ARCHIVE_OK;)
      TRY(take({static_cast<const char*>(bytes), size}).and_then([&] { return pulse_.beat(); }));
    TRY(copied_);
    while (!TRY(copy_block()).empty()) continue;
    return {};
  }

 private:
  Result<std::string_view> copy_block() {
    const auto block =
        is_over_ ? std::nullopt : TRY(context(reader_.next_block(), "the archive is damaged or cut short"));
    is_over_ = !block;
    if (is_over_) return "";
    TRY(out_.write(block->bytes));
    pulse_.transfer.bytes += block->bytes.size();
    return pulse_.beat().map([&] { return block->bytes; });
  }

  static la_ssize_t feed(archive* /*layer*/, void* self, const void** bytes) {
    auto& copy = *static_cast<LayerCopy*>(self);
    const auto block = copy.copy_block();
    if (!block) copy.copied_ = Failure(block.error());
    *bytes = block ? block->data() : nullptr;
    return block ? static_cast<la_ssize_t>(block->size()) : -1;
  }

  ArchiveReader& reader_;
  TarWriter& out_;
  Pulse& pulse_;
  Result<> copied_;
  bool is_over_ = false;
};

// The engine does not look at a layer that it has already, perhaps from another user's image.
Result<> check_layers(const std::string& config, const ArchivedImage& image,
                      std::map<uint32_t, std::string> digests) {
  std::vector<std::string> found = image.layers;
  found.resize(image.left_out);
  for (const uint32_t member : image.layer_members) found.push_back("sha256:" + digests[member]);
  if (json::to<std::vector<std::string>>(TRY(json::parse(config))["rootfs"]["diff_ids"])
          .value_or(std::vector<std::string>()) == found)
    return {};
  return fail("the archive is damaged: its layers are not those that the image's configuration names");
}

}  // namespace

// The layers are checked against the configuration, and that against the digest. Until
// then there is no manifest, and so nothing for the engine to load.
Result<> rewrite_image(const Fd& archive, const Fd& output, const ArchivedImage& image, const Fd& daemon) {
  ArchiveReader reader = TRY(ArchiveReader::open(archive));
  Pulse pulse(daemon);
  if (image.left_out > std::min(image.layers.size(), image.blobs.size()))
    return fail("too many layers are left out");
  pulse.transfer.total_bytes = image.bytes;
  for (uint32_t index = 0; index < image.left_out; ++index) pulse.transfer.bytes += image.blobs[index].size;
  TarWriter out;
  TRY(out.open(output.get()));
  std::set<uint32_t> layers(image.layer_members.begin(), image.layer_members.end());
  std::map<uint32_t, std::string> digests;
  std::string config;
  for (uint32_t index = 0; config.empty() || !layers.empty(); ++index) {
    const auto entry = TRY(reader.next_entry());
    if (!entry) return fail("the archive is cut short");
    if (index == image.config_member) config = TRY(read_config(reader));
    if (layers.erase(index) == 0) continue;
    TRY(out.begin(layer_name(index), entry->size));
    digests[index] =
        TRY(sha256_of_blocks([&](const Take& take) { return LayerCopy(reader, out, pulse).run(take); }));
  }
  if ("sha256:" + TRY(sha256_of(config)) != image.digest)
    return fail("the archive changed while it was loaded");
  TRY(check_layers(config, image, std::move(digests)));
  TRY(out.add("config.json", config));
  if (!image.blobs.empty()) TRY(add_oci_documents(out, image, config));
  TRY(out.add("manifest.json", manifest_of(image)));
  return out.close();
}

}  // namespace bobbin::localizer

namespace bobbin::task {

Result<> perform(const RewriteImage& task, const Fd& daemon) {
  return localizer::rewrite_image(Fd(RewriteImage::kArchive), Fd(STDOUT_FILENO), task.image, daemon);
}

}  // namespace bobbin::task

#include "executor/localizer/layout.h"

#include "common/docker.h"
#include "executor/localizer/oci.h"
#include "executor/tasks/image_task.h"

namespace bobbin::localizer {
namespace {

constexpr size_t kMaxLayers = 256;

// The digest becomes part of a path or a URL.
Result<Blob> blob_in(const json::Value& descriptor) {
  const std::string digest = string_at(descriptor["digest"]);
  if (!is_image_id(digest)) return fail(quote(digest), " is no sha256 digest");
  const std::string type = string_at(descriptor["mediaType"]);
  const uint64_t size = TRY(context(json::to<uint64_t>(descriptor["size"]), "the size of ", digest));
  return Blob{digest, size, type.ends_with("gzip") ? "gzip" : type.ends_with("zstd") ? "zstd" : ""};
}

Result<std::string> read_document(const OpenInLayout& open, const json::Value& descriptor) {
  const Blob blob = TRY(blob_in(descriptor));
  if (blob.size > task::kMaxDocumentBytes)
    return fail(blob.digest, " is too large for a manifest or a configuration");
  std::string document;
  TRY(read_blob(open, blob, [&](std::string_view bytes) {
    document += bytes;
    return Result<>();
  }));
  return document;
}

std::vector<json::Value> listed_for_here(const json::Value& index) {
  auto listed = index["manifests"].items();
  std::erase_if(listed, [](const json::Value& each) { return !runs_here(each["platform"]); });
  return listed;
}

// From the top index's entry, through any index of processors.
Result<json::Value> find_manifest(const OpenInLayout& open, json::Value descriptor) {
  for (int step = 0; step < kMaxSteps; ++step) {
    json::Value document =
        TRY(context(read_document(open, descriptor).and_then(json::parse), "its manifest"));
    if (!document["config"].is_null()) return document;
    const auto listed = listed_for_here(document);
    if (listed.empty()) return fail("it holds no image for this node's processor");
    descriptor = listed.front();
  }
  return fail("its indexes lead on without end");
}

}  // namespace

Result<> read_blob(const OpenInLayout& open, const Blob& blob, const Take& take) {
  const std::string digits = blob.digest.substr(blob.digest.find(':') + 1);
  const Fd file = TRY(context(open("blobs/sha256/" + digits, blob.size), "blob ", blob.digest));
  if (const uint64_t size = TRY(file.status()).st_size; size != blob.size)
    return fail("blob ", blob.digest, " has ", size, " bytes, not ", blob.size);
  const std::string found = TRY(sha256_of_blocks([&](const Take& hash) {
    return read_blocks(
        file, [&](std::string_view bytes) { return hash(bytes).and_then([&] { return take(bytes); }); });
  }));
  return found == digits ? Result<>() : fail("wrong digest: the sha256 of blob ", blob.digest, " is ", found);
}

Result<LayoutImage> find_in_layout(const OpenInLayout& open, const std::string& name) {
  const auto read = [](const Fd& file) { return read_from_start(file, task::kMaxDocumentBytes); };
  const auto listed = listed_for_here(TRY(context(
      open("index.json", task::kMaxDocumentBytes).and_then(read).and_then(json::parse), "its index.json")));
  if (listed.empty()) return fail("it holds no image for this node's processor");
  std::vector<ArchivedImage> choices;
  choices.reserve(listed.size());
  for (const json::Value& each : listed) choices.push_back({string_at(each["digest"]), names_in(each)});
  const size_t chosen = TRY(choose_image(choices, name));
  const json::Value manifest = TRY(find_manifest(open, listed[chosen]));
  LayoutImage found;
  found.config = TRY(read_document(open, manifest["config"]));
  found.image = TRY(describe_image(found.config));
  found.image.names = choices[chosen].names;
  if (!runs_here(TRY(json::parse(found.config)))) return fail("it holds no image for this node's processor");
  for (const json::Value& layer : manifest["layers"].items()) {
    found.image.blobs.push_back(TRY(blob_in(layer)));
    found.image.bytes += found.image.blobs.back().size;
  }
  if (found.image.blobs.size() > kMaxLayers) return fail("the image has more than ", kMaxLayers, " layers");
  if (found.image.blobs.size() != found.image.layers.size())
    return fail("its manifest and its configuration have different numbers of layers");
  return found;
}

}  // namespace bobbin::localizer

// Finds the images in an archive from `docker save` or `podman save`, or in a packed OCI layout.
#include <filesystem>
#include <map>

#include "common/wire.h"
#include "executor/files/local_source.h"
#include "executor/localizer/archive_reader.h"
#include "executor/localizer/oci.h"
#include "executor/localizer/pulse.h"
#include "executor/tasks/image_task.h"

namespace bobbin::localizer {
namespace {

using json::Value;
using Strings = std::vector<std::string>;

constexpr uint32_t kMaxMembers = 10'000;
constexpr uint64_t kMaxDocumentsBytes = 128 << 20;
constexpr size_t kMaxImages = 64;

std::string normal(const std::string& path) {
  return std::filesystem::path("/" + path).lexically_normal().string().substr(1);
}

class Scanner {
 public:
  Result<std::vector<ArchivedImage>> run(ArchiveReader reader, Pulse& pulse) {
    for (uint32_t index = 0;
         const auto entry = TRY(context(reader.next_entry(), "the archive is damaged or cut short"));
         ++index) {
      if (index == kMaxMembers)
        return fail("it is no image archive: it has more than ", kMaxMembers, " entries");
      TRY(context(note(*entry, index, reader, pulse), "the archive is damaged or cut short"));
    }
    if (!members_.contains("manifest.json") && !members_.contains("index.json"))
      return fail("it is no image archive, or is cut short: it has neither manifest.json nor index.json");
    if (members_.contains("manifest.json")) TRY(add_dockers());
    // Of an image for several processors, manifest.json has only that of the machine which saved it.
    if (members_.contains("index.json")) TRY(add_the_rest());
    if (images_.empty()) return fail("it holds no image for this node's processor");
    return std::move(images_);
  }

 private:
  struct Member {
    uint32_t index = 0;
    uint64_t size = 0;
    std::string leads_to;
    std::string content;  // only if it looks like JSON
  };

  // The manifest may come last, and a compressed archive cannot be read backwards.
  Result<> note(const ArchiveEntry& entry, uint32_t index, ArchiveReader& reader, Pulse& pulse) {
    using Kind = ArchiveEntry::Kind;
    if (entry.kind == Kind::kDirectory) return {};
    Member& member = members_[normal(entry.path)] = {index, entry.size};
    if (entry.kind == Kind::kHardLink) member.leads_to = normal(entry.target);
    if (entry.kind == Kind::kSymlink)
      member.leads_to = normal(split_path(entry.path).parent + "/" + entry.target);
    while (const auto block = TRY(reader.next_block())) {
      TRY(pulse.beat());
      const std::string_view start = trim(block->bytes.substr(0, 64));
      const bool keeps =
          !member.content.empty() || (block->offset == 0 && entry.size <= task::kMaxDocumentBytes &&
                                      (start.starts_with('{') || start.starts_with('[')));
      if (!keeps && !reader.is_compressed()) break;
      if (keeps && (kept_ += block->bytes.size()) > kMaxDocumentsBytes) return fail("it has too much JSON");
      if (keeps) member.content += block->bytes;
    }
    return {};
  }

  Result<const Member*> find(const std::string& path) const {
    auto found = members_.find(normal(path));
    for (int step = 0; step < kMaxSteps && found != members_.end(); ++step) {
      if (found->second.leads_to.empty()) return &found->second;
      found = members_.find(found->second.leads_to);
    }
    return fail("the archive is damaged or cut short: it lacks ", quote(path));
  }

  Result<Value> document(const std::string& path) const {
    return context(json::parse(TRY(find(path))->content), "it is no image archive: ", quote(path));
  }

  Result<> add(const std::string& config, const Strings& layers, const Strings& names) {
    if (images_.size() == kMaxImages) return fail("it holds more than ", kMaxImages, " images");
    const Value described = TRY(document(config));
    passed_over_ = passed_over_ || !runs_here(described);
    if (!runs_here(described)) return {};
    ArchivedImage image = TRY(describe_image(TRY(find(config))->content));
    image.names = names;
    image.config_member = TRY(find(config))->index;
    for (const auto& path : layers) {
      const Member* layer = TRY(find(path));
      image.layer_members.push_back(layer->index);
      image.bytes += layer->size;
    }
    images_.push_back(std::move(image));
    return {};
  }

  Result<> add_dockers() {
    const Value manifest = TRY(document("manifest.json"));
    if (manifest.items().empty()) return fail("it is no image archive: its manifest.json lists none");
    for (const Value& each : manifest.items()) {
      const auto layers = TRY(context(json::to<Strings>(each["Layers"]), "manifest.json: Layers"));
      TRY(add(string_at(each["Config"]), layers, json::to<Strings>(each["RepoTags"]).value_or(Strings())));
    }
    return {};
  }

  Result<> add_the_rest() {
    if (!images_.empty() && !passed_over_) return {};
    const auto known = std::exchange(images_, {});
    auto added =
        document("index.json").and_then([&](const Value& index) { return add_listed(index, {}, kMaxSteps); });
    if (added || !passed_over_) return added;
    images_ = known;  // A save for one processor lists the others without their blobs.
    return {};
  }

  Result<> add_listed(const Value& index, const Strings& inherited, int steps_left) {
    for (const Value& descriptor : index["manifests"].items()) {
      if (steps_left == 0 || ++visited_ > kMaxMembers) return fail("its indexes lead on without end");
      if (!runs_here(descriptor["platform"])) continue;
      Strings names = inherited.empty() ? names_in(descriptor) : inherited;
      names.resize(std::min<size_t>(names.size(), 1));  // beside a whole name, the other is only its tag
      const Value listed = TRY(document(blob_of(descriptor)));
      Strings layers;
      for (const Value& layer : listed["layers"].items()) layers.push_back(blob_of(layer));
      TRY(listed["config"].is_null() ? add_listed(listed, names, steps_left - 1)
                                     : add(blob_of(listed["config"]), layers, names));
    }
    return {};
  }

  std::map<std::string, Member> members_;
  uint64_t kept_ = 0;
  uint32_t visited_ = 0;
  bool passed_over_ = false;  // an image for another processor
  std::vector<ArchivedImage> images_;
};

}  // namespace
}  // namespace bobbin::localizer

namespace bobbin::task {

Result<Scanned> perform(const ScanImages& task, const Fd& daemon) {
  const Fd file = TRY(open_source(task.archive));
  Scanned scanned{version_of(TRY(file.status()))};
  if (scanned.version == task.known_version) return scanned;
  localizer::Pulse pulse(daemon);
  scanned.images = TRY(localizer::Scanner().run(TRY(localizer::ArchiveReader::open(file)), pulse));
  if (wire::encode(Report{std::nullopt, scanned}).size() > kMaxReportBytes)
    return fail("its images' names and commands take more than ", kMaxReportBytes, " bytes");
  return scanned;
}

}  // namespace bobbin::task

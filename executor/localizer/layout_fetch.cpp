// From an OCI layout to an archive in the cache, which has only the layers that the engine lacks.
#include <unistd.h>

#include "executor/archives/tar_writer.h"
#include "executor/files/tree.h"
#include "executor/json/units.h"
#include "executor/localizer/confinement.h"
#include "executor/localizer/download.h"
#include "executor/localizer/layout.h"

namespace bobbin::localizer {
namespace {

// The layout is named by its directory, or by the index.json in it.
Source source_in(Source layout, const std::string& path) {
  const bool is_local = layout.scheme == Scheme::kFile;
  UrlParts url = is_local ? UrlParts{.path = layout.location} : UrlParts::of(layout.location);
  if (url.path.ends_with("/index.json")) url.path = split_path(url.path).parent;
  url.path += text(url.path.ends_with('/') ? "" : "/", path);
  layout.location = is_local ? url.path : url.joined();
  return layout;
}

class LayoutFetcher {
 public:
  LayoutFetcher(const task::FetchLayout& task, const Fd& daemon) : task_(task), pulse_(daemon) {}

  Result<ArchivedImage> run() {
    entry_ = TRY(make_entry(task_.fetch.directory));
    TRY(context(task::confine_to_entry(task_.fetch, task_.fetch.directory), "confine the localizer"));
    const OpenInLayout open = [this](const std::string& path, uint64_t most) {
      return open_in_layout(path, most);
    };
    auto [image, config] = TRY(find_in_layout(open, task_.image));
    if (const uint64_t most = task_.fetch.bounds.max_bytes;
        std::ranges::any_of(image.blobs, [&](const Blob& each) { return each.size > most; }) ||
        image.bytes > most)
      return fail("it is larger than the limit of ", format_size(most), " (localize.max.size)");
    image.left_out = count_held(image.layers, task_.held);
    const Fd archive =
        TRY(open_beneath(entry_, task::FetchLayout::kArchive, O_WRONLY | O_CREAT | O_EXCL, 0444));
    TarWriter out;
    TRY(out.open(archive.get()).and_then([&, &config = config] { return out.add("config", config); }));
    for (uint32_t index = image.left_out; index < image.blobs.size(); ++index) {
      image.layer_members.push_back(image.layer_members.size() + 1);
      TRY(out.begin(text(index), image.blobs[index].size));
      TRY(read_blob(open, image.blobs[index], [&](std::string_view bytes) {
        return out.write(bytes).and_then([&] { return pulse_.beat(); });
      }));
    }
    TRY(out.close());
    return image;
  }

 private:
  Result<Fd> open_in_layout(const std::string& path, uint64_t max_bytes) {
    task::Fetch one = task_.fetch;
    one.source = source_in(one.source, path);
    Fd file = TRY(one.source.scheme == Scheme::kFile ? open_local(one.source) : download(one, max_bytes));
    if (path != "index.json" || task_.fetch.source.sha256.empty()) return file;
    const std::string found =
        TRY(sha256_of_blocks([&](const Take& take) { return read_blocks(file, take); }));
    if (found != task_.fetch.source.sha256) return fail("wrong digest: its sha256 is ", found);
    return file;
  }

  Result<Fd> download(task::Fetch one, uint64_t max_bytes) {
    one.is_kept = false;
    Draft draft([this] { return make_draft(); }, max_bytes, pulse_);
    pulse_.transfer = {};
    TRY(one.source.scheme == Scheme::kHttp ? download_http(one, draft, pulse_)
                                           : download_webhdfs(one, draft, pulse_));
    return draft.file().duplicate();
  }

  Result<Fd> make_draft() const {
    Fd file = TRY(open_beneath(entry_, kDraftName, O_RDWR | O_CREAT | O_EXCL, 0600));
    TRY(check(unlinkat(entry_.get(), kDraftName, 0), "unlink"));
    return file;
  }

  const task::FetchLayout& task_;
  Pulse pulse_;
  Fd entry_;
};

}  // namespace
}  // namespace bobbin::localizer

namespace bobbin::task {

Result<Scanned> perform(const FetchLayout& task, const Fd& daemon) {
  auto image = localizer::LayoutFetcher(task, daemon).run();
  if (!image) (void)delete_tree(task.fetch.directory, false);
  return image.map([](const ArchivedImage& found) { return Scanned{"", {found}}; });
}

}  // namespace bobbin::task

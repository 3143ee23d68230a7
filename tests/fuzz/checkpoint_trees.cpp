// Trees of files: a work directory's parcel, a resource's archive, and an image's archive with its manifests.
#include <unistd.h>

#include "common/directory.h"
#include "common/docker.h"
#include "common/wire.h"
#include "executor/localizer/layout.h"
#include "executor/localizer/unpack.h"
#include "executor/tasks/parcel.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/jail.h"

namespace bobbin::fuzz {
namespace {

[[maybe_unused]] const bool kJailIsPrepared = (Jail::prepare(), true);

// The worker reads a parcel from its standard output, and closes that.
Result<> unpack_parcel(const Strings& packets) {
  const Fd output = must(own(dup(STDOUT_FILENO), "dup"));
  must(check(dup2(socket_with(packets).get(), STDOUT_FILENO), "dup2"));
  const mode_t mask = umask(0);
  auto unpacked = task::perform(task::Unpack{.roots = {Jail::kInside, ""}}, Fd());
  umask(mask);
  must(check(dup2(output.get(), STDOUT_FILENO), "dup2"));
  return unpacked;
}

bool check_parcel(std::string_view input) {
  const Strings packets = pieces_of(input);
  const Jail jail;
  const bool unpacked = accepted(unpack_parcel(packets));
  REQUIRE(!unpacked || contains(packets, parcel::kEnd));
  return unpacked;
}

using parcel::Kind;

std::string entry(const char* path, Kind kind, const char* target = "", bool fresh = true) {
  return parcel::kEntry + wire::encode(parcel::Entry{0, path, kind, fresh, 0550, 9, -1, target});
}

Strings escaping_parcels() {
  Strings seeds;
  for (const std::string& escape :
       {entry("../out/file", Kind::kFile), entry("e/file", Kind::kFile), entry("f", Kind::kFile, "", false),
        entry("g", Kind::kHardLink, "e/file")})
    seeds.push_back(
        join({entry("e", Kind::kSymlink, "/out"), entry("f", Kind::kSymlink, "/out/file"), escape, "Z"},
             kBetweenPieces));
  return seeds;
}

// Each is a letter or two from an escape: through a link, or by a name with dots.
Strings parcels() {
  const std::string block = text("B", std::string(8, '\0'), "bytes");
  const std::string start =
      join({entry("d", Kind::kDirectory), entry("e", Kind::kSymlink, "/out"),
            entry("f", Kind::kSymlink, "../out/file"), entry("d/file", Kind::kFile), block},
           kBetweenPieces);
  Strings seeds;
  for (const std::string& rest :
       {entry("d/file", Kind::kFile, "", false), entry("g", Kind::kHardLink, "d/file"),
        entry("d/file", Kind::kGone), entry("d", Kind::kFifo),
        entry(".-", Kind::kDirectory) + text(kBetweenPieces, entry(".-/a", Kind::kFile))})
    seeds.push_back(join({start, "P", rest, "Z"}, kBetweenPieces));
  return seeds;
}

void put_octal(std::string& header, size_t at, size_t digits, size_t number) {
  for (; digits > 0; number /= 8) header[at + --digits] = static_cast<char>('0' + number % 8);
}

// From tar's letter for its type, its name, a space, and its content or target.
std::string tar_member(const std::string& piece) {
  const size_t space = std::min(piece.find(' ', 1), piece.size());
  const std::string rest = piece.substr(std::min(space + 1, piece.size()));
  const std::string content = piece[0] == '1' || piece[0] == '2' ? "" : rest;
  std::string header(512, '\0');
  piece.substr(1, space - 1).copy(header.data(), 100);
  put_octal(header, 124, 11, content.size());
  header.replace(148, 9, std::string(8, ' ') + piece[0]);
  if (content.empty()) rest.copy(&header[157], 100);
  header.replace(257, 8, text("ustar", std::string(1, '\0'), "00"));
  size_t sum = 0;
  for (const unsigned char each : header) sum += each;
  put_octal(header, 148, 7, sum);
  return header + content + std::string(-content.size() % 512, '\0');
}

// The headers are made here, since tar's own format is libarchive's to parse, and a mutation breaks a
// checksum.
std::string tar_of(std::string_view input) {
  std::string archive;
  for (const std::string& piece : pieces_of(input)) archive += piece.empty() ? "" : tar_member(piece);
  return archive + std::string(1024, '\0');
}

// A link may point anywhere. The jail sees to it that nothing outside is changed through one.
bool check_archive(std::string_view input) {
  constexpr task::Bounds kBounds{.max_bytes = 64 << 10, .max_entries = 20};
  const Fd archive = file_with(tar_of(input));
  const Jail jail;
  const Fd into = must(open_path(Jail::kInside, kDirectory));
  const auto bytes = localizer::unpack(archive, into, kBounds, [](uint64_t /*read*/) { return Result<>(); });
  if (!accepted(bytes)) return false;
  REQUIRE(*bytes <= kBounds.max_bytes);
  return true;
}

Strings archives() {
  return {join({"5d/ ", "0d/file bytes", "2e .-/out", "2d/up ..", "1g d/file", "1h e", "0./d/a/b bytes"},
               kBetweenPieces),
          join({"2e -out", "0d/file bytes", "0.-/a bytes", "0__MACOSX/a bytes"}, kBetweenPieces)};
}

Strings escaping_archives() {
  return {"0../out/file bytes", text("2e ../out", kBetweenPieces, "1g e/file"), "1e ../out/file",
          text("2e /out", kBetweenPieces, "0e/file bytes")};
}

bool check_image(std::string_view input) {
  const std::string path = scratch() + "/image";
  must(write_all(must(open_path(path, O_WRONLY | O_CREAT | O_EXCL, 0600)).get(), tar_of(input)));
  const auto scanned = task::perform(task::ScanImages{path}, Fd());
  unlink(path.c_str());
  if (!accepted(scanned)) return false;
  const size_t members = pieces_of(input).size();
  REQUIRE(!scanned->images.empty() && scanned->images.size() <= 64);
  for (const ArchivedImage& image : scanned->images) {
    REQUIRE(is_image_id(image.digest) && image.config_member < members);
    for (const uint32_t layer : image.layer_members) REQUIRE(layer < members);
  }
  return accepted(choose_image(scanned->images, "a:1"));
}

Strings images() {
  const std::string config = R"({"config":{"Entrypoint":["/init"],"Cmd":["x"],"WorkingDir":"/a"}})";
  return {
      join({"0a/l layer", "2b/l ../a/l", "0c " + config,
            R"(0manifest.json [{"Config":"c","RepoTags":["a:1"],"Layers":["a/l","b/l"]}])"},
           kBetweenPieces),
      join(
          {R"(0index.json {"manifests":[{"digest":"s:1","annotations":{"io.containerd.image.name":"a:1"}}]})",
           R"(0blobs/s/1 {"manifests":[{"digest":"s:9","platform":{"architecture":"x"}},{"digest":"s:2"}]})",
           R"(0blobs/s/2 {"config":{"digest":"s:3"},"layers":[{"digest":"s:4"}]})", "0blobs/s/3 " + config,
           "0blobs/s/4 layer"},
          kBetweenPieces)};
}

// The first piece is the index. Each later one is a blob, which the pieces before it name as @N.
bool check_layout(std::string_view input) {
  Strings pieces = pieces_of(input);
  std::map<std::string, std::string> files;
  for (size_t index = pieces.size(); index-- > 0;) {
    const std::string digits = must(sha256_of(pieces[index]));
    files[index == 0 ? "index.json" : "blobs/sha256/" + digits] = pieces[index];
    for (size_t earlier = 0; earlier < index; ++earlier) {
      if (const size_t at = pieces[earlier].find(text("@", index)); at != std::string::npos)
        pieces[earlier].replace(at, 2,
                                text(R"("digest":"sha256:)", digits, R"(","size":)", pieces[index].size()));
    }
  }
  const auto found = localizer::find_in_layout(
      [&](const std::string& path, uint64_t /*most*/) -> Result<Fd> {
        REQUIRE(path == "index.json" ||
                (path.starts_with("blobs/sha256/") && is_image_id("sha256:" + path.substr(13))));
        return files.contains(path) ? Result<Fd>(file_with(files.at(path))) : fail("it is missing");
      },
      "");
  if (!accepted(found)) return false;
  REQUIRE(found->image.digest == "sha256:" + must(sha256_of(found->config)));
  REQUIRE(found->image.blobs.size() == found->image.layers.size());
  return true;
}

Strings layouts() {
  return {join({R"({"manifests":[{@1}]})", R"({"manifests":[{"platform":{"architecture":"x"}},{@2}]})",
                R"({"config":{@3},"layers":[{"mediaType":"tar+gzip",@4}]})",
                R"({"rootfs":{"diff_ids":["a"]}})", "layer"},
               kBetweenPieces)};
}

const Parsers kTreeParsers = {{"parcel", check_parcel, parcels, escaping_parcels},
                              {"archive", check_archive, archives, escaping_archives},
                              {"image", check_image, images},
                              {"layout", check_layout, layouts}};

}  // namespace
}  // namespace bobbin::fuzz

#include "executor/tasks/image.h"

#include "executor/archives/digest.h"
#include "executor/files/local_source.h"
#include "executor/localizer/archive_reader.h"
#include "executor/localizer/image_rewrite.h"
#include "executor/localizer/pulse.h"
#include "tests/unit/archives.h"

namespace bobbin::test {
namespace {

constexpr const char* kImageConfig =
    R"({"config":{"Entrypoint":["/init"],"Cmd":null,"WorkingDir":"/app"},"rootfs":{"diff_ids":[
"sha256:dac1d7cfa95021764849fd102524e141488c5e3a90f861dbb5a12d9ac8584f85",
"sha256:dac1d7cfa95021764849fd102524e141488c5e3a90f861dbb5a12d9ac8584f85"]}})";

// As an old engine writes it: the second layer is a link to the first.
Members old_docker_save() {
  return {{"a/layer.tar", "layer"},
          {"b/layer.tar", "../a/layer.tar", AE_IFLNK},
          {"c.json", kImageConfig},
          {"manifest.json",
           R"([{"Config":"c.json","RepoTags":["victim:1"],"Layers":["a/layer.tar","b/layer.tar"]}])"},
          {"repositories", R"({"victim":{"1":"b"}})"}};
}

Members oci_layout() {
  return {
      {"./index.json",
       R"({"manifests":[{"digest":"sha256:1","annotations":{"org.opencontainers.image.ref.name":"1"}}]})"},
      {"./blobs/sha256/1",
       R"({"manifests":[{"digest":"sha256:9","platform":{"architecture":"unknown","os":"unknown"}},{"digest":"sha256:2"}]})"},
      {"./blobs/sha256/2",
       R"({"config":{"digest":"sha256:3"},"layers":[{"digest":"sha256:4"},{"digest":"sha256:4"}]})"},
      {"./blobs/sha256/3", kImageConfig},
      {"./blobs/sha256/4", "layer"}};
}

Result<std::vector<ArchivedImage>> scan(const Scratch& scratch, const std::string& bytes) {
  return task::perform(task::ScanImages{scratch.write("archive", bytes)}, Fd()).map([](const auto& found) {
    return found.images;
  });
}

// What the engine would be given.
Result<> rewrite(const Scratch& scratch, const ArchivedImage& image) {
  const Fd out = ok(open_path(scratch.write("out", ""), O_WRONLY));
  const Fd archive = ok(open_path(scratch.path("archive"), O_RDONLY));
  return localizer::rewrite_image(archive, out, image, Fd());
}

Strings members_of(const std::string& path) {
  const Fd file = ok(open_path(path, O_RDONLY));
  auto reader = ok(localizer::ArchiveReader::open(file));
  Strings found;
  while (const auto entry = ok(reader.next_entry()))
    found.push_back(
        text(entry->path, "=", ok(reader.next_block()).value_or(localizer::ArchiveBlock{}).bytes));
  return found;
}

TEST(image, a_save_for_several_processors_runs_from_its_index) {
  Members members = oci_layout();
  members.push_back({"other.json", R"({"architecture":"s390x","os":"linux"})"});
  members.push_back({"manifest.json", R"([{"Config":"other.json","Layers":[]}])"});
  const Scratch scratch;
  EXPECT_EQ(ok(scan(scratch, pack(members, "gnutar", nullptr))).at(0).digest,
            "sha256:" + ok(sha256_of(kImageConfig)));
}

TEST(image, every_layout_is_rewritten_to_its_blobs_and_no_name) {
  for (const Members& members : {old_docker_save(), oci_layout()}) {
    for (const char* filter : {static_cast<const char*>(nullptr), "gzip", "xz", "zstd"}) {
      const Scratch scratch;
      const auto images = ok(scan(scratch, pack(members, "gnutar", filter)));
      const ArchivedImage& image = images.at(ok(choose_image(images, "docker.io/library/victim:1")));
      EXPECT_EQ(image.digest, "sha256:" + ok(sha256_of(kImageConfig)));
      EXPECT_EQ(join(image.config.entry_point, " ") + " " + image.config.work_dir, "/init /app");
      ok(rewrite(scratch, image));
      const std::string layer = text("layer-", image.layer_members.at(0), ".tar");
      EXPECT_EQ(members_of(scratch.path("out")),
                Strings{layer + "=layer", text("config.json=", kImageConfig),
                        text(R"(manifest.json=[{"Config":"config.json","Layers":[")", layer, "\",\"", layer,
                             "\"]}]")});
    }
  }
}

TEST(image, whatever_the_daemon_asks_the_archives_own_manifest_never_reaches_the_engine_as_one) {
  const Scratch scratch;
  ArchivedImage image = ok(scan(scratch, pack(old_docker_save()))).at(0);
  image.layer_members = {3, 4};
  EXPECT_CONTAINS(error_of(rewrite(scratch, image)).message, "its layers are not those");
  EXPECT_LACKS(scratch.read("out"), "manifest.json");
  image.config_member = 3;
  EXPECT_CONTAINS(error_of(rewrite(scratch, image)).message, "changed");
  EXPECT_LACKS(scratch.read("out"), "manifest.json");
}

TEST(image, a_layer_may_be_compressed_but_not_missing_or_another) {
  const Scratch scratch;
  const auto with_layer = [&](const std::string& bytes) {
    Members members = old_docker_save();
    members.front().content = bytes;
    return rewrite(scratch, ok(scan(scratch, pack(members))).at(0));
  };
  for (const char* filter : {"gzip", "zstd"}) ok(with_layer(pack({{"x", "layer"}}, "raw", filter)));
  for (const char* bytes : {"", "other"})
    EXPECT_CONTAINS(error_of(with_layer(bytes)).message, "its layers are not those");
}

TEST(image, a_name_is_resolved_only_among_the_containers_own) {
  const std::vector<ArchivedImage> images = {{"sha256:a", {"localhost/one:latest"}},
                                             {"sha256:b", {"two:2", "corp/two:2"}}};
  EXPECT_EQ(ok(choose_image(images, "one")), 0);
  EXPECT_EQ(ok(choose_image(images, "corp/two:2")), 1);
  for (const char* name : {"", "two", "other/one"})
    EXPECT_CONTAINS(error_of(choose_image(images, name)).message, "corp/two:2");
  EXPECT_CONTAINS(error_of(choose_image({{"sha256:a", {"one"}}, {"sha256:b", {"one"}}}, "one")).message,
                  "more than one");
}

TEST(image, a_damaged_archive_is_refused_or_read) {
  Random random(9);
  const Scratch scratch;
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    Members members = round % 2 == 0 ? old_docker_save() : oci_layout();
    std::string& content = members[random.below(members.size())].content;
    content = replaced(random.mutated(content), std::string(1, '\0'), "") + " ";
    refused += scan(scratch, pack(members)) ? 0 : 1;
  }
  EXPECT_GE(refused, 50);
  EXPECT_CONTAINS(
      error_of(scan(scratch, pack({{"index.json", R"({"manifests":[{"digest":"../index.json"}]})"}})))
          .message,
      "without end");
}

}  // namespace
}  // namespace bobbin::test

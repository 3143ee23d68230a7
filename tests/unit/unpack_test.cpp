#include "executor/localizer/unpack.h"

#include <algorithm>
#include <clocale>
#include <filesystem>

#include "executor/localizer/archive_reader.h"
#include "tests/unit/archives.h"

namespace bobbin::test {
namespace {

namespace fs = std::filesystem;

class Unpacked {
 public:
  explicit Unpacked(const std::string& bytes, task::Bounds bounds = {1 << 20, 100}) {
    (void)std::setlocale(LC_CTYPE, "C.UTF-8");
    result = localizer::unpack(ok(open_path(scratch.write("archive", bytes), O_RDONLY)),
                               ok(open_path(scratch.directory("top"), kDirectory)), bounds,
                               [](uint64_t /*read*/) { return Result<>(); });
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path("")), {}), 2);
  }

  // Such as "a/b=content", sorted.
  Strings files() const {
    ok(result);
    Strings found;
    for (const auto& each : fs::recursive_directory_iterator(scratch.path("top"))) {
      if (each.is_regular_file())
        found.push_back(each.path().string().substr(scratch.path("top/").size()) + "=" +
                        read_file(each.path()));
    }
    std::sort(found.begin(), found.end());
    return found;
  }
  std::string error() const { return error_of(result).message; }

  Scratch scratch;
  Result<uint64_t> result;
};

TEST(unpack, reads_every_format) {
  const Members members = {
      {"./", "", AE_IFDIR}, {"./a b /c", "1"}, {"d", ""}, {"a b /link", "../d", AE_IFLNK}};
  const Strings expected = {"a b /c=1", "a b /link=", "d="};
  for (const char* filter : {"gzip", "bzip2", "xz", "zstd"})
    EXPECT_EQ(Unpacked(pack(members, "pax", filter)).files(), expected);
  for (const char* format : {"ustar", "gnutar", "zip"})
    EXPECT_EQ(Unpacked(pack(members, format)).files(), expected);
  EXPECT_EQ(Unpacked("#!/bin/sh\nexec java -jar $0\n" + pack(members, "zip")).files(), expected);
}

TEST(unpack, keeps_times_and_hard_links_and_no_mode) {
  const Unpacked tree(pack({{"dir/a", "old"}, {"dir/a", "new"}, {"b", "dir/a", 0}}));
  EXPECT_EQ(tree.files(), Strings{"b=new", "dir/a=new"});
  auto status = [&](const char* name) { return ok(ok(open_path(tree.scratch.path(name), O_PATH)).status()); };
  for (const char* name : {"top", "top/dir", "top/b"}) EXPECT_EQ(status(name).st_mode & 07700, 0500);
  EXPECT_EQ(status("top/b").st_mtim.tv_sec, 1'600'000'000);
}

TEST(unpack, reads_a_zip_from_windows) {
  EXPECT_EQ(Unpacked(pack({{"dir\\", ""},
                           {"dir\\sub\\a.txt", "1"},
                           {"dir\\Gr\x81\xe1"
                            "e.txt",
                            "2"}},
                          "zip"))
                .files(),
            Strings{"dir/Grüße.txt=2", "dir/sub/a.txt=1"});
}

TEST(unpack, reads_archives_from_macos_without_their_attribute_files) {
  const std::string attributes("\0\5\x16\7\0\2\0\0Mac OS X", 16);
  EXPECT_EQ(Unpacked(pack({{"lib/é.jar", "1"}, {"__MACOSX/lib/._é.jar", attributes}}, "zip")).files(),
            Strings{"lib/é.jar=1"});
  EXPECT_EQ(
      Unpacked(pack({{"._.", attributes}, {"lib/._a.jar", attributes}, {"lib/a.jar", "1"}, {"._own", "2"}},
                    "pax", "gzip"))
          .files(),
      Strings{"._own=2", "lib/a.jar=1"});
}

TEST(unpack, refuses_whatever_leads_outside) {
  const std::vector<Members> archives = {
      {{"../escaped", "x"}},
      {{"a/../../escaped", "x"}},

      {{"link", "..", AE_IFLNK}, {"link/escaped", "x"}},
      {{"link", "/tmp", AE_IFLNK}, {"link/escaped", "x"}},
      {{"a/up", "..", AE_IFLNK}, {"link", "a/up/..", AE_IFLNK}, {"link/escaped", "x"}},
      {{"up", "..", AE_IFLNK}, {"hard", "up/archive", 0}},
      {{"hard", "../archive", 0}}};
  for (const Members& members : archives) {
    const Note note(members.back().path + " " + members.back().content);
    EXPECT_CONTAINS(Unpacked(pack(members)).error(), "outside the archive");
  }
  EXPECT_CONTAINS(Unpacked(pack({{"..\\escaped", "x"}}, "zip")).error(), "outside the archive");
  EXPECT_CONTAINS(Unpacked(pack({{"disk", "", AE_IFBLK}})).error(), "a device");
}

TEST(unpack, takes_what_gnu_tar_takes) {
  const Unpacked tree(pack({{"/", "", AE_IFDIR},
                            {"/lib/a", "1"},
                            {"lib/a", "lib/a", 0},
                            {"lib64", "lib", AE_IFLNK},
                            {"lib64/b", "2"},
                            {"bin/python", "/no/such/python", AE_IFLNK},
                            {"pipe", "", AE_IFIFO}}));
  EXPECT_EQ(tree.files(), Strings{"lib/a=1", "lib/b=2"});
  EXPECT_EQ(fs::read_symlink(tree.scratch.path("top/bin/python")).string(), "/no/such/python");
  EXPECT(fs::is_fifo(tree.scratch.path("top/pipe")));
}

TEST(unpack, takes_an_empty_zip_and_one_with_a_long_comment) {
  EXPECT_EQ(Unpacked(pack({}, "zip")).files(), Strings{});
  std::string zip = pack({{"a", "1"}}, "zip");
  zip.back() = 0x70;  // the high byte of the comment's length
  EXPECT_EQ(Unpacked(zip + std::string(0x7000, 'c')).files(), Strings{"a=1"});
}

TEST(unpack, keeps_the_bytes_of_names_that_are_marked_as_utf8) {
  const Members members = {{"e\xcc\x81", "1"}, {"\xc3\xa9", "2"}};
  for (const char* format : {"pax", "zip"})
    EXPECT_EQ(Unpacked(pack(members, format, nullptr, "C.UTF-8")).files(),
              Strings{"e\xcc\x81=1", "\xc3\xa9=2"});
}

TEST(unpack, a_file_replaces_a_link_and_is_not_written_through_it) {
  const Unpacked tree(pack({{"link", "../archive", AE_IFLNK}, {"link", "x"}}));
  EXPECT_EQ(tree.files(), Strings{"link=x"});
  EXPECT_NE(tree.scratch.read("archive"), "x");
}

TEST(unpack, stops_at_its_limits) {
  EXPECT_CONTAINS(Unpacked(pack({{"a", std::string(2 << 20, 0)}}, "zip")).error(), "localize.max.size");
  EXPECT_CONTAINS(Unpacked(pack({{"a/b/c/d", ""}}), {1 << 20, 3}).error(), "localize.max.entries");
  EXPECT_EQ(Unpacked(pack({{"a/b/c", ""}}), {1 << 20, 3}).files(), Strings{"a/b/c="});
}

TEST(unpack, says_so_when_it_is_no_archive_or_is_cut_short) {
  for (const char* bytes : {"", "<html>Please log in</html>"})
    EXPECT_CONTAINS(Unpacked(bytes).error(), "not a whole zip");
  for (const char* format : {"gnutar", "zip"}) {
    const std::string bytes = pack({{"a", std::string(100'000, 'a')}}, format);
    EXPECT(!Unpacked(bytes.substr(0, bytes.size() / 2)).result);
  }
}

TEST(unpack, notices_one_wrong_bit_and_a_cut_between_entries) {
  Random random(1);
  std::string noise(50'000, 0);
  for (char& each : noise) each = static_cast<char>(random.below(256));
  for (const char* filter : {"gzip", "bzip2", "xz", "zstd"}) {
    const Note note(filter);
    std::string bytes = pack({{"a", noise}}, "gnutar", filter);
    EXPECT(!Unpacked(bytes.substr(0, bytes.size() - 2)).result);
    bytes[bytes.size() / 2] ^= 1;
    // libarchive writes zstd with no checksum.
    EXPECT(!Unpacked(bytes).result || filter == std::string("zstd"));
  }
  EXPECT_CONTAINS(Unpacked(pack({{"a", "1"}, {"b", "2"}}).substr(0, 1024)).error(), "cut short");
}

TEST(unpack, a_damaged_archive_stays_inside) {
  Random random(7);
  const Members members = {{"a/b", "content"}, {"a/link", "../c", AE_IFLNK}, {"c", "more"}};
  int refused = 0;
  for (const std::string& bytes : {pack(members), pack(members, "zip")}) {
    for (int round = 0; round < 100; ++round) refused += Unpacked(random.mutated(bytes)).result ? 0 : 1;
  }
  EXPECT_GE(refused, 20);
}

}  // namespace
}  // namespace bobbin::test

// The installed setuid program was built with the usual hardening.
#include <elf.h>

#include <cstring>
#include <map>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

class Elf {
 public:
  explicit Elf(const std::string& path) : bytes_(read_file(path)), header_(at<Elf64_Ehdr>(0)) {
    EXPECT_EQ(bytes_.substr(0, 5), ELFMAG "\2");
  }

  [[nodiscard]] int type() const { return header_.e_type; }

  [[nodiscard]] Elf64_Phdr segment(uint32_t type) const {
    for (const auto& each : table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr))) {
      if (each.p_type == type) return each;
    }
    fail("no segment of type " + std::to_string(type));
  }

  [[nodiscard]] std::map<int64_t, uint64_t> dynamic() const {
    const Elf64_Phdr place = segment(PT_DYNAMIC);
    std::map<int64_t, uint64_t> tags;
    for (const auto& each : table<Elf64_Dyn>(place.p_offset, place.p_filesz))
      tags[each.d_tag] = each.d_un.d_val;
    return tags;
  }

  // Each on a line of its own.
  [[nodiscard]] std::string imports() const {
    const auto sections = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    std::string names = "\n";
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_DYNSYM) continue;
      for (const auto& symbol : table<Elf64_Sym>(section.sh_offset, section.sh_size))
        names.append(&bytes_.at(sections.at(section.sh_link).sh_offset + symbol.st_name)).append("\n");
    }
    return names;
  }

 private:
  template <class T>
  [[nodiscard]] T at(size_t offset) const {
    EXPECT_LE(offset + sizeof(T), bytes_.size());
    T value{};
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  template <class T>
  [[nodiscard]] std::vector<T> table(size_t offset, size_t size) const {
    std::vector<T> rows;
    for (size_t row = 0; row < size / sizeof(T); ++row) rows.push_back(at<T>(offset + row * sizeof(T)));
    return rows;
  }

  std::string bytes_;
  Elf64_Ehdr header_;
};

void expect_hardened(const Elf& helper) {
  auto tags = helper.dynamic();
  EXPECT_EQ(helper.type(), ET_DYN);
  EXPECT_NE(tags[DT_FLAGS_1] & DF_1_PIE, 0);
  EXPECT_NE(tags[DT_FLAGS_1] & DF_1_NOW, 0);
  const Elf64_Phdr relro = helper.segment(PT_GNU_RELRO);
  EXPECT(tags[DT_PLTGOT] >= relro.p_vaddr && tags[DT_PLTGOT] < relro.p_vaddr + relro.p_memsz);
  EXPECT_EQ(helper.segment(PT_GNU_STACK).p_flags & PF_X, 0);
  for (const int tag : {DT_RPATH, DT_RUNPATH, DT_TEXTREL}) EXPECT_EQ(tags.count(tag), 0);
  EXPECT_CONTAINS(helper.imports(), "\n__stack_chk_fail\n");
}

// One rule builds them all. Fortifying shows only where the compiler cannot prove a size.
TEST(hardening, the_installed_helper_and_its_modules_have_it_all) {
  const std::string directory = std::string(kPrefix) + "/libexec/bobbin/";
  std::string imports;
  for (const std::string& name : list_directory(directory)) {
    if (name != "bobbin-helper" && name != "bobbin-filter" && !name.starts_with("bobbin-module-")) continue;
    const Note note(name);
    const Elf program(directory + name);
    expect_hardened(program);
    imports += program.imports();
  }
  EXPECT_CONTAINS(imports, "_chk\n");
}

}  // namespace
}  // namespace bobbin::test

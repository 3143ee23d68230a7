#include <filesystem>

#include "common/fd.h"
#include "common/operations.h"
#include "executor/api/states.h"
#include "executor/settings/settings.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

std::vector<std::string> anchors_in(const std::string& page) {
  std::vector<std::string> anchors;
  for (const std::string& line : split(page, '\n')) {
    if (!line.starts_with('#')) continue;
    std::string& anchor = anchors.emplace_back();
    for (const unsigned char each : line.substr(line.find(' ') + 1)) {
      if (std::isalnum(each) != 0 || each == '-' || each == '_')
        anchor += static_cast<char>(std::tolower(each));
      if (each == ' ') anchor += '-';
    }
  }
  return anchors;
}

TEST(docs, the_picture_of_the_states_has_them_all) {
  const std::string page = read_file("docs/design/architecture.md");
  const size_t start = page.find("```", page.find("\n## States"));
  const std::string picture = page.substr(start, page.find("```", start + 3) - start);
  for (const char* state : names_of(State{})) EXPECT_CONTAINS(picture, state);
}

TEST(docs, the_configuration_page_has_every_key) {
  const std::string page = read_file("docs/reference/configuration.md");
  for (const auto key : kBobbinKeys) EXPECT_CONTAINS(page, text("`", key, "`"));
}

TEST(docs, the_security_page_has_every_operation) {
  const std::string page = read_file("docs/design/security.md");
  for (const Rights& row : op::kRights) EXPECT_CONTAINS(page, text("`", row.name, "`"));
}

// Such as [words](page.md#heading).
TEST(docs, every_link_leads_to_a_file_and_a_heading) {
  auto pages =
      std::vector<std::string>{"./README.md", "./CONTRIBUTING.md", "./SECURITY.md", "./CHANGELOG.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator("docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  for (const std::string& page : pages) {
    const std::string content = read_file(page);
    for (size_t at = 0; (at = content.find("](", at)) != std::string::npos; ++at) {
      const std::string link = content.substr(at + 2, content.find(')', at) - at - 2);
      if (link.starts_with("http")) continue;
      const Note note(text(page, ": ", link));
      const size_t hash = link.find('#');
      const std::string target = hash == 0 ? page : text(split_path(page).parent, "/", link.substr(0, hash));
      EXPECT(std::filesystem::exists(target));
      if (hash != std::string::npos) EXPECT(contains(anchors_in(read_file(target)), link.substr(hash + 1)));
    }
  }
}

}  // namespace
}  // namespace bobbin::test

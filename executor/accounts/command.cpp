#include "executor/accounts/command.h"

#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "common/process.h"

namespace bobbin::admin {

Result<std::string> run_command(const std::vector<std::string>& words) {
  constexpr size_t kShownBytes = 600;
  const Fd output = TRY(make_memory_file());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, output.get(), stream);
  pid_t child = 0;
  const int failure = posix_spawn(&child, words.front().c_str(), &actions, nullptr, c_strings(words).data(),
                                  c_strings({"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return fail_with_errno(failure, "execute ", words.front());
  const int status = TRY(wait_for_child(child));
  if (lseek(output.get(), -static_cast<off_t>(kShownBytes), SEEK_END) < 0) lseek(output.get(), 0, SEEK_SET);
  std::string said = read_all(output, kShownBytes).value_or("");
  if (status == 0) return said;
  return fail(split_path(words.front()).name, " ended with status ", status, ": ",
              join(split(said, '\n'), "; "));
}

// sh has no escape for a control character, so printf spells such a word out.
std::string shell_word(std::string_view word) {
  auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || contains(std::string_view("/._-:,+@"), static_cast<char>(each));
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  const bool spelt = printable(word) != word;
  std::string inside;
  for (const unsigned char each : word) {
    if (spelt && (!is_plain(each) || each == '-'))
      inside += text("\\", each >> 6, each >> 3 & 7, each & 7);
    else
      inside += each == '\'' ? "'\\''" : std::string(1, static_cast<char>(each));
  }
  return spelt ? text("\"$(printf '", inside, "')\"") : text("'", inside, "'");
}

}  // namespace bobbin::admin

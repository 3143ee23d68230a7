// Runs at build time, and is not installed.
//
//   manual pages DIRECTORY DATE   writes bobbin.1, and a page for each command
//   manual completion             prints the arms of a `case` on a command, for bash and zsh alike
#include <unistd.h>

#include "common/fd.h"
#include "common/paths.h"
#include "executor/cli/options.h"

namespace bobbin::cli {
namespace {

using Option = Description::Option;

// What is between backquotes is bold.
std::string roff(std::string_view words) {
  std::string out = words.starts_with('.') ? "\\&" : "";
  bool bold = false;
  for (const char each : words) {
    if (each == '`') bold = !bold;
    const size_t special = std::string_view("\\-'`").find(each);
    const std::array<std::string, 4> spellings = {"\\e", "\\-", "\\(aq", bold ? "\\fB" : "\\fR"};
    out += special == std::string_view::npos ? std::string(1, each) : spellings.at(special);
  }
  return out;
}

std::string section(const char* title, const std::string& body) {
  return body.empty() ? "" : text(".SH ", title, "\n", body);
}

std::string list_options(const Description& command, bool positional) {
  std::string list;
  for (const Option& each : command.options) {
    if (each.is_positional != positional) continue;
    const std::string value(trim(each.value + (each.takes_many ? " ..." : "")));
    list += text(".TP\n\\fB", roff(join(each.names, ", ")), "\\fR",
                 value.empty() ? "" : text(" \\fI", roff(value), "\\fR"), "\n", roff(each.help), "\n");
  }
  return list;
}

// After its heading, a footer has examples, which are indented, and then prose.
std::string examples_and_notes(std::string_view footer) {
  std::string examples;
  std::string notes;
  for (size_t end = footer.find('\n'); end != std::string_view::npos;) {
    const size_t start = end + 1;
    end = footer.find('\n', start);
    const std::string_view line = footer.substr(start, end - start);
    if (!line.empty()) (line.starts_with(' ') ? examples : notes) += roff(trim(line)) + "\n";
  }
  return section("EXAMPLES", examples.empty() ? "" : text(".EX\n", examples, ".EE\n")) +
         section("NOTES", notes);
}

std::string see_also(const std::string& name) {
  if (name != "bobbin") return ".BR bobbin (1)\n";
  return text(
      ".BR bobbind (8),\n.BR container\\-executor (8),\n.BR container\\-executor.cfg (5)\n.PP\nThe manual is "
      "in\n.IR ",
      roff(paths::kPrefix), "/share/doc/bobbin .\n");
}

Result<> write_pages(const Description& command, const std::string& name, const Fd& directory,
                     const std::string& date) {
  std::string title = name;
  for (char& each : title) each = static_cast<char>(std::toupper(each));
  const std::string& summary = command.summary;
  std::string commands;
  for (const Description& each : command.commands) {
    commands += text(".TP\n.BR ", roff(text(name, "-", each.name)), " (1)\n", roff(each.summary), "\n");
    TRY(write_pages(each, text(name, "-", each.name), directory, date));
  }
  const std::string page = text(
      ".TH ", title, " 1 ", date, " \"Bobbin ", paths::kVersion, "\" \"Bobbin manual\"\n.nh\n.ad l\n",
      section(
          "NAME",
          text(roff(name), " \\- ",
               roff(summary.substr(0, std::min(summary.find(": bobbin "), summary.find(": ... ")))), "\n")),
      section("SYNOPSIS", roff(command.usage + (command.takes_job ? " [-- COMMAND...]" : "")) + "\n"),
      section("ARGUMENTS", list_options(command, true)), section("OPTIONS", list_options(command, false)),
      section("COMMANDS", commands), examples_and_notes(command.footer), section("SEE ALSO", see_also(name)));
  return write_all(TRY(open_beneath(directory, name + ".1", O_WRONLY | O_CREAT | O_TRUNC, 0644)).get(), page);
}

std::string word(std::string_view plain) {
  std::string out = " '";
  for (const char each : plain) out += each == '\'' ? R"('"'"')" : std::string(1, each);
  return out + "'";
}

// An entry is NAME:TEXT. `valued` has the options that take a value, as NAME=KIND.
std::string completion_of(const Description& command, const std::string& path) {
  std::string commands;
  std::string arguments;
  std::string flags;
  std::string valued;
  std::string beneath;
  for (const Description& each : command.commands) {
    commands += word(text(each.name, ":", each.summary));
    beneath += completion_of(each, std::string(trim(text(path, " ", each.name))));
  }
  for (const Option& each : command.options) {
    for (const std::string& name : each.names) {
      if (each.is_positional) arguments += word(name + (each.takes_many ? "..." : ""));
      if (!each.is_positional) flags += word(text(name, ":", each.help));
      if (!each.is_positional && !each.value.empty()) valued += word(text(name, "=", each.value));
    }
  }
  return text("   ", word(path), ")\n      subcommands=(", commands, ") arguments=(", arguments,
              ")\n      flags=(", flags, ")\n      valued=(", valued, ") ;;\n", beneath);
}

Result<> generate(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[1] == "completion")
    return write_all(STDOUT_FILENO, completion_of(describe_program(), ""));
  if (words.size() != 4 || words[1] != "pages")
    return fail("usage: manual pages DIRECTORY DATE | manual completion");
  return write_pages(describe_program(), "bobbin", TRY(open_path(words[2], kDirectory)), words[3]);
}

}  // namespace
}  // namespace bobbin::cli

int main(int count, char** arguments) {
  const auto done = bobbin::cli::generate({arguments, arguments + count});
  if (!done) (void)bobbin::write_all(STDERR_FILENO, done.error().message + "\n");
  return done ? 0 : 1;
}

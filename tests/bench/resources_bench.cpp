// Downloading, unpacking, launching with cached resources, and the gap in an upgrade.
#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

using std::chrono::milliseconds;

constexpr const char* kFiles = "/tmp/bench-resources";
constexpr int kArchiveFiles = 20'000;

Result<> shell(const std::string& script) { return run({"/bin/sh", "-ec", script}); }

// Serves one file for every path, by sendfile, from a process of its own.
class FileServer {
 public:
  FileServer() = default;
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;
  ~FileServer() {
    if (pid_ > 0) kill(pid_, SIGKILL);
  }

  Result<std::string> start(const std::string& path) {
    const Fd file = TRY(open_path(path, O_RDONLY));
    const off_t size = TRY(file.status()).st_size;
    const Fd listener = TRY(own(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    TRY(check(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), length), "bind"));
    TRY(check(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &length), "getsockname"));
    TRY(check(listen(listener.get(), 8), "listen"));
    TRY(check(pid_ = fork(), "fork"));
    while (pid_ == 0) answer(Fd(accept(listener.get(), nullptr, nullptr)), file, size);
    return text("http://127.0.0.1:", ntohs(address.sin_port), "/file");
  }

 private:
  static void answer(const Fd& client, const Fd& file, off_t size) {
    std::array<char, 4096> request{};
    if (read(client.get(), request.data(), request.size()) <= 0) return;
    (void)write_all(
        client.get(),
        text("HTTP/1.1 200 OK\r\nConnection: close\r\nETag: \"1\"\r\nContent-Length: ", size, "\r\n\r\n"));
    for (off_t sent = 0;
         request[0] == 'G' && sent < size && sendfile(client.get(), file.get(), &sent, size) > 0;)
      continue;
  }

  pid_t pid_ = -1;
};

Result<double> localize_afresh(const std::string& url) {
  TRY(cli({"run", "-d", "--id", "host", "--user", kUser, "--", "/bin/sleep", "1000"}));
  const double ms = TRY(timed([&] { return cli({"localize", "host", "--wait", "x=" + url}); }));
  TRY(cli({"rm", "-f", "host"}));
  TRY(cli({"cache", "prune"}));
  return ms;
}

Result<double> peer_afresh(const Words& command) {
  TRY(shell(text("mkdir ", kFiles, "/out")));
  const double ms = TRY(timed([&] { return run(command); }));
  TRY(shell(text("rm -r ", kFiles, "/out")));
  return ms;
}

// The largest peak of any process that the helper starts meanwhile, sampled every few milliseconds.
Result<double> localizer_peak_mib(const std::string& url) {
  const pid_t helper = TRY(helper_pid());
  TRY(cli({"run", "-d", "--id", "peak", "--user", kUser, "--resource", "x=" + url, "--", "/bin/true"}));
  const Daemon daemon = TRY(Daemon::connect());
  double peak = 0;
  for (; TRY(daemon.call_on("Status", "peak")).state == "LOCALIZING"; usleep(2000)) {
    for (const auto& pid :
         split(TRY(read_file(text("/proc/", helper, "/task/", helper, "/children"))), ' ')) {
      const std::string status = read_file(text("/proc/", pid, "/status")).value_or("");
      const auto words = split(keyed_line(status, "VmHWM:").value_or("0"), ' ');
      peak = std::max(peak, parse_number<int>(words.front()).value_or(0) / 1024.0);
    }
  }
  TRY(cli({"rm", "-f", "peak"}));
  return cli({"cache", "prune"}).map([&] { return peak; });
}

Result<> compare(std::string_view title, const std::string& url, const std::string& small_url,
                 const char* peer, const Words& command, double goal) {
  constexpr int kRounds = 7;
  const auto ms = TRY(race({[&] { return localize_afresh(url); }, [&] { return peer_afresh(command); }},
                           kRounds, milliseconds(200)));
  print_title(text(title, ": medians of ", kRounds));
  print_figure("bobbin localize --wait", ms[0], "ms", ratio(ms[0], ms[1], peer, goal));
  print_figure(peer, ms[1], "ms");
  const double large = TRY(localizer_peak_mib(url));
  print_figure("the localizer's peak memory", large, "MiB",
               ratio(large, TRY(localizer_peak_mib(small_url)), "that for a tenth the size"));
  return {};
}

Result<> fresh_files() { return shell(text("rm -rf ", kFiles, "; mkdir ", kFiles)); }

BENCHMARK(resources_download) {
  TRY(fresh_files());
  TRY(shell(text("cd ", kFiles, "; head -c 1G /dev/urandom >large; head -c 102M large >small; sync")));
  std::array<FileServer, 2> servers;
  const std::string url = TRY(servers[0].start(text(kFiles, "/large")));
  TRY(compare("Download 1 GiB from loopback", url, TRY(servers[1].start(text(kFiles, "/small"))), "curl",
              {"/usr/bin/curl", "-sSfo", text(kFiles, "/out/file"), url}, 1.1));
  return fresh_files();
}

BENCHMARK(resources_unpack) {
  TRY(fresh_files());
  for (int index = 0; index < kArchiveFiles; ++index) {
    const std::string directory = text(kFiles, "/", index / 2000, "-", index / 100);
    mkdir(directory.c_str(), 0755);
    const Fd file = TRY(open_path(text(directory, "/file-", index), O_WRONLY | O_CREAT, 0644));
    TRY(write_all(file.get(), std::string(100 + index * 37 % 8000, static_cast<char>('a' + index % 26))));
  }
  TRY(shell(text("cd ", kFiles, "; tar cf large.tar ?-*; tar cf small.tar 0-*; sync")));
  const std::string archive = text(kFiles, "/large.tar");
  TRY(compare(
      text("Unpack a tar of ", kArchiveFiles, " files"), archive + "#archive",
      text(kFiles, "/small.tar#archive"), "tar",
      {"/bin/tar", "xf", archive, "--no-same-owner", "--no-same-permissions", "-C", text(kFiles, "/out")},
      1.2));
  return fresh_files();
}

// The job prints the time as it starts and as it exits.
Result<double> upgrade_gap() {
  static int version = 0;
  const std::string log = "/var/opt/bobbin/var/lib/bobbin/logs/service/stdout";
  TRY(cli({"localize", "service", "--wait", text("x=", kFiles, "/", ++version % 2)}));
  TRY(cli({"upgrade", "service"}));
  Words times;
  TRY(wait_until("the new version runs", [&]() -> Result<bool> {
    times = split(TRY(read_file(log)), '\n');
    return std::cmp_equal(times.size(), 2 * version + 1);
  }));
  auto nanoseconds = [&](size_t back) {
    return parse_number<int64_t>(times[times.size() - back]).value_or(0);
  };
  return static_cast<double>(nanoseconds(1) - nanoseconds(2)) / 1e6;
}

BENCHMARK(resources_launch) {
  constexpr int kRounds = 100;
  TRY(fresh_files());
  TRY(shell(text("cd ", kFiles, "; for name in 0 1 2 3 4; do echo $name >$name; done")));
  FileServer server;
  const std::string url = TRY(server.start(text(kFiles, "/0")));
  auto launch = [](const Words& sources) -> Contender {
    Words words = {"run", "--user", kUser};
    for (const auto& each : sources) words.insert(words.end(), {"--resource", text(words.size(), "=", each)});
    words.insert(words.end(), {"--", "/bin/true"});
    return [words] { return timed([&] { return cli(words); }); };
  };
  Words files;
  for (int index = 0; index < 5; ++index) files.push_back(text(kFiles, "/", index));
  TRY(cli({"run", "-d", "--id", "service", "--user", kUser, "--resource", "x=" + files[0], "--", kJob,
           "stamp", text(SIGTERM)}));
  const auto ms = TRY(race({launch({}), launch({files[0]}), launch(files), launch({url}), upgrade_gap},
                           kRounds, milliseconds(10)));
  print_title(text("bobbin run with cached resources, and an upgrade: medians of ", kRounds));
  print_figure("no resource", ms[0], "ms");
  print_figure("one local file", ms[1], "ms", ratio(ms[1], ms[0], "none"));
  print_figure("five local files", ms[2], "ms", ratio(ms[2], ms[0], "none", 1.3));
  print_figure("one URL, checked with the server", ms[3], "ms", ratio(ms[3], ms[0], "none"));
  print_figure("upgrade: old exit to new start", ms[4], "ms", ratio(ms[4], ms[0], "a plain launch", 3));
  return cli({"rm", "-f", "service"});
}

}  // namespace
}  // namespace bobbin::bench

// bobbin-service: the stock service. It runs in its container, as the job's user.
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "common/start_signal.h"
#include "executor/server/interfaces.h"
#include "executor/service/supervisor.h"

#include "common/environment.h"
#include "common/process.h"

namespace bobbin::service {
namespace {

using std::chrono::milliseconds;

constexpr std::array kPassedOn = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
constexpr Duration kRestPerChild{3};  // between looks at them all
constexpr milliseconds kPartingStep{2};
constexpr int kPartingSteps = 250;

// Before any thread starts, so that all have them blocked. Unlike ignoring PIPE, that is not inherited.
Result<Fd> catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kPassedOn) sigaddset(&signals, number);
  for (const int number : {SIGCHLD, SIGPIPE}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return own(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
}

// The PMIx server holds a connection for each rank.
void allow_all_descriptors() {
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &open_files);
}

Result<std::string> make_scratch_directory() {
  const std::unique_ptr<char, decltype(&std::free)> here(getcwd(nullptr, 0), std::free);
  if (!here) return fail_with_errno(errno, "find the work directory");
  TRY(make_beneath(TRY(open_path(".", kDirectory)), ".pmix", 0700));
  return text(here.get(), "/.pmix");
}

class Service {
 public:
  Service(Fd signals, Fd event_fd)
      : signals_(loop_, std::move(signals)), mailbox_(loop_, std::move(event_fd)) {
    for (const int number : {SIGTERM, SIGINT}) (void)signal(number, SIG_DFL);  // the loop would stop at them
  }

  Result<> run(Fd listener) {
    if (const std::string list = environment_variable(api::kPeersVariable); !list.empty())
      TRY(peers_.open(list, environment_variable(api::kSecretVariable), worlds_.peer_observer()));
    TRY(pmix::start(mailbox_, worlds_, peers_.own_index(), TRY(make_scratch_directory())));
    add_methods();
    server_.adopt(std::move(listener));
    outbox_.add({api::ReportKind::kReady});
    hear_signals();
    loop_.run();
    return {};
  }

 private:
  void add_methods() {
    server_.add_interface(api::kService, interface_description(api::kService));
    server_.add_method<api::TakeReports>(
        api::service_method("TakeReports"), Access::kManagers,
        [this](const Call& call, const auto& asked) { return outbox_.take(call, asked); });
    server_.add_method<api::LaunchChildContainer>(
        api::service_method("LaunchChildContainer"), Access::kManagers,
        [this](const Call& call, const auto& order) {
          return supervisor_.launch(order).map([&] { call.reply(json::Value(json::Object{})); });
        });
    server_.add_method<api::KillChildContainer>(api::service_method("KillChildContainer"), Access::kManagers,
                                                [this](const Call& call, const auto& order) {
                                                  supervisor_.kill(order);
                                                  call.reply(json::Value(json::Object{}));
                                                  return Result<>();
                                                });
  }

  void hear_signals() {
    for (signalfd_siginfo caught{}; read(signals_.fd().get(), &caught, sizeof caught) > 0;) {
      const auto number = static_cast<int>(caught.ssi_signo);
      if (contains(kPassedOn, number)) supervisor_.signal_all(number);
      if (number == SIGTERM || number == SIGINT) ending_signal_ = number;
    }
    supervisor_.reap();
    if (ending_signal_ != 0 && supervisor_.running() == 0) part(kPartingSteps);
    resting_ = Timer(loop_, kRestPerChild * supervisor_.running(),
                     [this] { signals_.once(Watch::For::kRead, [this] { hear_signals(); }); });
  }

  // The daemon and the peers get a moment to hear how the children ended.
  void part(int steps_left) {
    if (steps_left == 0 || (outbox_.is_empty() && peers_.has_sent_all())) _exit(128 + ending_signal_);
    parting_ = Timer(loop_, kPartingStep, [this, steps_left] { part(steps_left - 1); });
  }

  Loop loop_;
  Watch signals_;
  Mailbox mailbox_;
  Outbox outbox_{loop_};
  Peers peers_{mailbox_};
  Worlds worlds_{loop_, outbox_, peers_};
  Supervisor supervisor_{loop_, outbox_, mailbox_, worlds_};
  Server server_{loop_};
  Timer resting_;
  Timer parting_;
  int ending_signal_ = 0;
};

// Other threads are still at work, so nothing is destroyed.
[[noreturn]] void quit(const Result<>& outcome) {
  if (!outcome)
    (void)write_all(STDERR_FILENO, text("bobbin-service: ", printable(outcome.error().message), "\n"));
  _exit(kStatusBobbinFailed);
}

Result<> serve() {
  const auto listener = parse_number<int>(environment_variable(api::kServiceFdVariable));
  if (!listener) return fail("this is not a service container: use `bobbin run --service`");
  allow_all_descriptors();
  TRY(check(dup2(TRY(open_path("/dev/null", O_RDONLY)).get(), STDIN_FILENO), "dup2"));
  Fd signals = TRY(catch_signals());
  Service service(std::move(signals), TRY(own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")));
  quit(service.run(Fd(*listener)));
}

}  // namespace
}  // namespace bobbin::service

int main() { bobbin::service::quit(bobbin::service::serve()); }

#include "tests/system/harness/direct_helper.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/wire.h"
#include "executor/job/plan.h"

namespace bobbin::test::direct {
namespace {

// The status file's line is "launched PID UID MONITOR_PID".
pid_t launched(size_t word) {
  return std::stoi(split(field(read_file(scratch("status")), "launched"), ' ').at(word));
}

bool has_ended() {
  const std::string status = read_file(scratch("status"));
  return contains(status, "exited") || contains(status, "failed");
}

// Returns the refusal, the status file of a job that printed nothing, or else kAccepted.
std::string run_to_end(const Helper& helper, const op::Launch& request, const std::string& script) {
  std::string answer = helper.start(launch_operation(request), {"/bin/sh", "-c", script});
  if (answer == kAccepted) {
    EVENTUALLY(has_ended());
    if (read_file(scratch("output")).empty()) answer = read_file(scratch("status"));
  }
  EVENTUALLY_EQ(helper.ask(op::Release{request.id}), kAccepted);
  EXPECT_EQ(read_file(scratch("output")).empty(), answer != kAccepted);
  return answer;
}

}  // namespace

ContainerId id_of(const std::string& name) { return value_of(ContainerId::parse(name)); }

std::string encoded(const Operation& operation) { return wire::encode(Request{1, operation}); }

std::string program_path(const std::string& name) { return text(kPrefix, "/libexec/bobbin/bobbin-", name); }

FdPair sockets_made_by(const std::string& user) {
  must(seteuid(uid_of(user)), "seteuid");
  auto pair = make_packet_pair();
  must(seteuid(0), "seteuid");
  return value_of(std::move(pair));
}

std::string read_answer(const Fd& socket) {
  if (!wait_readable(socket.get())) fail("the helper did not answer");
  std::string buffer(kMaxRequestBytes, '\0');
  const Received packet = value_of(receive_bytes(socket, buffer));
  if (packet.bytes.empty()) fail("the helper hung up without an answer");
  const Reply reply = value_of(wire::decode<Reply>(packet.bytes));
  return reply.error ? reply.error->message : kAccepted;
}

op::Launch launch_as(const std::string& user, Isolation isolation) {
  return {.id = id_of("direct"), .user = user, .isolation = isolation};
}

void make_ineffective(long call, uint32_t id) {
  std::array<sock_filter, 6> steps = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call), 0, 3),
                                       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, id, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program = {steps.size(), steps.data()};
  must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "install a filter");
}

Helper::Helper(const std::string& caller, const std::function<void()>& prepare)
    : channel_(sockets_made_by(caller)), process_({{kHelper}, caller, [&] {
                                                     must(dup2(channel_.second.get(), STDIN_FILENO), "dup2");
                                                     prepare();
                                                   }}) {
  channel_.second.close();
  greeting_ = read_answer(channel_.first);
}

// Otherwise the check for leaks would add its long wait to each failure.
Helper::~Helper() {
  if (std::uncaught_exceptions() == 0 || !exists(state_path("helper/direct"))) return;
  try {
    (void)ask(op::Kill{id_of("direct")});
    EVENTUALLY(ask(op::Release{id_of("direct")}) == kAccepted ||
               ask(op::ReleaseDocker{id_of("direct")}) == kAccepted);
  } catch (...) {  // The test has failed already.
    return;
  }
}

Fd Helper::post(const std::string& bytes, std::vector<int> descriptors) const {
  EXPECT_EQ(greeting_, kAccepted);
  FdPair reply = sockets_made_by(kServiceUser);
  descriptors.insert(descriptors.begin(), reply.second.get());
  value_of(send_bytes(channel(), bytes, descriptors));
  return std::move(reply.first);
}

std::string Helper::send(const std::string& bytes, std::vector<int> descriptors) const {
  return read_answer(post(bytes, std::move(descriptors)));
}

std::string Helper::ask(const Operation& operation, std::vector<int> descriptors) const {
  return send(encoded(operation), std::move(descriptors));
}

std::string Helper::start(const Operation& launch, const Words& command) const {
  unlink(scratch("status").c_str());  // An earlier monitor may have a line left to write.
  write_file(scratch("plan"), wire::encode(JobPlan{.command = command, .work_dir = "/"}));
  for (const char* name : {"output", "errors"}) write_file(scratch(name), "", 0666);
  const Descriptor plan = open_path(scratch("plan"), O_RDONLY);
  const Descriptor status = open_path(scratch("status"), O_WRONLY | O_CREAT | O_TRUNC);
  const Descriptor output = open_path(scratch("output"), O_WRONLY);
  const Descriptor errors = open_path(scratch("errors"), O_RDWR);
  const Descriptor null = open_path("/dev/null", O_RDWR);
  return ask(launch, {status.get(), null.get(), plan.get(), errors.get(), output.get(), errors.get()});
}

pid_t Helper::start_ready(const op::Launch& request, const Words& command) const {
  const Words idle = {"/bin/sh", "-c", "echo ready; exec sleep infinity"};
  EXPECT_EQ(start(launch_operation(request), command.empty() ? idle : command), kAccepted);
  EVENTUALLY(has_ended() || contains(read_file(scratch("output")), "ready\n"));
  EXPECT_LACKS(read_file(scratch("status")), "failed");
  EXPECT_CONTAINS(read_file(scratch("output")), "ready\n");
  return launched(0);
}

std::string Helper::launch(const op::Launch& request) const { return run_to_end(*this, request, "echo ran"); }

std::string Helper::output_of(const op::Launch& request, const std::string& script) const {
  EXPECT_EQ(run_to_end(*this, request, script), kAccepted);
  return read_file(scratch("output"));
}

void Helper::end() const {
  EXPECT_EQ(ask(op::Kill{id_of("direct")}), kAccepted);
  EVENTUALLY_EQ(ask(op::Release{id_of("direct")}), kAccepted);
}

void Helper::expect_still_serving() const { EXPECT_EQ(ask(op::CheckUser{"alice"}), kAccepted); }

Outcome Helper::hang_up() {
  channel_.first.close();
  return process_.finish();
}

pid_t monitor_pid() { return launched(2); }

SpareCgroup::SpareCgroup(const std::string& name, const std::string& maker, const std::string& leaf,
                         const std::string& mount)
    : above_(mount + "/" + cgroup_parent() + "." + name), path_(above_ + "/" + leaf) {
  make_directory(above_, kServiceUser);
  expect_ok(run({{"mkdir", path_}, maker}));
}

SpareCgroup::~SpareCgroup() {
  rmdir(path_.c_str());
  rmdir(above_.c_str());
}

}  // namespace bobbin::test::direct

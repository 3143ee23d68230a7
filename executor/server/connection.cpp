#include "executor/server/connection.h"

#include "common/labels.h"
#include "executor/server/user_sockets.h"

namespace bobbin {
namespace {

// A subscriber that falls this far behind is cut off, rather than left to fill the daemon's memory.
constexpr size_t kMaxBacklogBytes = 4 << 20;
constexpr size_t kMaxUserDescriptors = 3;
constexpr size_t kMaxUnclosedPerUser = 256;

// A caller whose context cannot be read gets a level that no container has.
std::string job_level_of(const Fd& socket) {
  std::array<char, 8192> context{};
  socklen_t size = context.size() - 1;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERSEC, context.data(), &size) < 0)
    return errno == ENOPROTOOPT ? "" : "unknown";
  const std::vector<std::string> parts = split(context.data(), ':');
  if (parts.size() < 4 || (parts[2] != labels::kContainer && parts[2] != labels::kRestored)) return "";
  return join({parts.begin() + 3, parts.end()}, ":");
}

}  // namespace

void Connection::serve(Dispatch dispatch, Action closed) {
  dispatch_ = std::move(dispatch);
  closed_ = std::move(closed);
  if (!from_manager()) {
    user_sockets::prepare(socket_.fd());
    job_level_ = job_level_of(socket_.fd());
  }
  in_turn([this] { receive(); });
}

void Connection::in_turn(Action work) {
  if (from_manager()) return work();
  turns_->add(peer_.uid, [weak = weak_from_this(), work = std::move(work)] {
    if (const auto self = weak.lock(); self && self->socket_) work();
  });
}

// One read for each turn of the loop, so that a flood from one client does not hold up the others.
void Connection::receive() {
  const auto self = shared_from_this();
  static std::array<char, 64 << 10> buffer;
  if (!from_manager() && user_sockets::unclosed_of(peer_.uid) >= kMaxUnclosedPerUser)
    return reject(
        {text("too many of this user's descriptors are slow to close: the limit is ", kMaxUnclosedPerUser), 0,
         Cause::kDenied});
  auto received = from_manager() ? receive_bytes(socket_.fd(), buffer, MSG_DONTWAIT)
                                 : user_sockets::receive(socket_.fd(), buffer);
  if (!received && !failed_with(received, EAGAIN)) return close();
  if (received) {
    if (const auto taken = take(std::move(*received)); !taken) return reject(taken.error());
    take_next_request();
  }
  if (!socket_) return;
  if (input_ended_) return await_hang_up();
  socket_.once(Watch::For::kRead, [this] { in_turn([this] { receive(); }); });
}

Result<> Connection::take(Received received) {
  input_ended_ = received.bytes.empty();
  input_ += received.bytes;
  for (Fd& each : received.descriptors) descriptors_.push_back(std::move(each));
  const size_t limit = from_manager() ? varlink::kMaxManagerRequestBytes : varlink::kMaxUserRequestBytes;
  if (input_.size() > limit)
    return fail(Cause::kInvalid, "the request, with those that wait their turn, is larger than the limit of ",
                limit, " bytes");
  const size_t most = from_manager() ? kMaxDescriptors : kMaxUserDescriptors;
  if (received.truncated || descriptors_.size() > most)
    return fail(Cause::kInvalid, "the request has more than ", most,
                " descriptors, the daemon has no room for them, or SELinux denies it one (`bobbin doctor` "
                "says; a pipe always works)");
  return {};
}

// A client may shut down its sending side and still want its answers.
void Connection::await_hang_up() {
  socket_.once(Watch::For::kPriorityOrHangUp, [this] { close(); });
}

void Connection::take_next_request() {
  if (call_ || !socket_) return;
  const size_t end = input_.find('\0', scanned_);
  scanned_ = end == std::string::npos ? input_.size() : 0;
  if (end == std::string::npos) {
    if (input_ended_ && !input_.empty())
      return reject({"the request was cut off before its closing NUL", 0, Cause::kInvalid});
    if (input_ended_) close();
    return;
  }
  const auto request =
      context(json::parse_as<varlink::Request>(std::string_view(input_).substr(0, end)), "malformed request");
  input_.erase(0, end + 1);
  if (input_.empty()) input_.shrink_to_fit();
  if (!request) return reject(request.error());
  call_ = std::make_shared<Call::Parts>(Call::Parts{weak_from_this(), peer_, from_manager(), request->more,
                                                    request->oneway, true, std::exchange(descriptors_, {})});
  call_->job_level = job_level_;
  dispatch_(Call(call_), *request);
}

// After a broken message nothing more on the stream can be trusted.
void Connection::reject(const Error& error) {
  if (output_.empty())
    (void)send_bytes(socket_.fd(), varlink::frame(varlink::to_response(error)), {}, MSG_DONTWAIT);
  close();
}

void Connection::send(varlink::Response response) {
  const auto self = shared_from_this();
  if (response.continues && output_.size() - written_ > kMaxBacklogBytes) return close();
  if (!call_->oneway) output_ += varlink::frame(std::move(response));
  if (!awaiting_room_) flush();
}

void Connection::flush() {
  const auto self = shared_from_this();
  awaiting_room_ = false;
  while (written_ < output_.size()) {
    const auto sent = send_bytes(socket_.fd(), std::string_view(output_).substr(written_), {}, MSG_DONTWAIT);
    if (!sent && !failed_with(sent, EAGAIN)) return close();
    if (!sent) {
      if (written_ > kMaxBacklogBytes) output_.erase(0, std::exchange(written_, 0));
      awaiting_room_ = true;
      return socket_.once(Watch::For::kWrite, [this] { flush(); });
    }
    written_ += *sent;
  }
  output_ = std::string();
  written_ = 0;
  if (call_->open) return;
  end_call();
  if (!input_.empty() || input_ended_)
    loop_.post([self] { self->in_turn([raw = self.get()] { raw->take_next_request(); }); });
}

void Connection::end_call() {
  const auto call = std::exchange(call_, nullptr);
  if (!call) return;
  call->open = false;
  call->over = true;
  call->news = {};
  discard(call->descriptors);
  for (Action& action : std::exchange(call->when_over, {})) loop_.post(std::move(action));
}

void Connection::discard(std::vector<Fd>& descriptors) const {
  from_manager() ? descriptors.clear() : user_sockets::close_aside(peer_.uid, std::exchange(descriptors, {}));
}

void Connection::close() {
  const auto self = shared_from_this();
  if (!socket_) return;
  from_manager() ? void(socket_ = {}) : user_sockets::hang_up(peer_.uid, socket_);
  discard(descriptors_);
  end_call();
  closed_();
}

const ucred& Call::peer() const { return parts_->peer; }
bool Call::from_manager() const { return parts_->from_manager; }
const std::string& Call::job_level() const { return parts_->job_level; }
bool Call::wants_more() const { return parts_->more; }
bool Call::is_open() const { return parts_->open; }
size_t Call::descriptor_count() const { return parts_->descriptors.size(); }

std::vector<Fd> Call::take_descriptors() const {
  return from_manager() ? std::exchange(parts_->descriptors, {}) : std::vector<Fd>();
}

Result<> Call::send_descriptors(const Fd& socket) const {
  return send_bytes(socket, "+", numbers_of(parts_->descriptors), MSG_DONTWAIT).map([](size_t /*one*/) {});
}

void Call::reply(json::Value parameters) const { respond({std::move(parameters), false, {}}); }
void Call::reply_and_continue(json::Value parameters) const { respond({std::move(parameters), true, {}}); }
void Call::refuse(const Error& error) const { respond(varlink::to_response(error)); }

void Call::respond(varlink::Response response) const {
  const auto connection = parts_->connection.lock();
  if (!parts_->open || !connection) return;
  parts_->open = response.continues;
  connection->send(std::move(response));
}

void Call::in_turn(Action tell) const {
  const auto connection = parts_->connection.lock();
  if (!parts_->open || !connection || std::exchange(parts_->news, std::move(tell))) return;
  connection->in_turn([parts = parts_] {
    if (const Action latest = std::exchange(parts->news, {})) latest();
  });
}

void Call::when_over(Action action) const {
  if (parts_->over) return action();
  parts_->when_over.push_back(std::move(action));
}

}  // namespace bobbin

// CRIU's images, in a directory that only root can enter: images/ID/ROUND/.
#pragma once

#include "checkpoint/connections.h"
#include "checkpoint/module/given_files.h"
#include "checkpoint/seal.h"
#include "helper/shared/perform.h"

namespace bobbin::helper {

// The last frame of a round. It is kept beside the images only once they are whole.
struct Manifest {
  static constexpr uint32_t kVersion = 1;
  std::string salt;  // of the round's stream
  bool last = false;
  std::string user;
  uint32_t uid = 0;
  std::vector<uint32_t> groups;      // the job's, its own included
  std::vector<std::string> targets;  // of its binds
  BOBBIN_FIELDS(salt, last, user, uid, groups, targets)
};

// What a restore must give CRIU, or do around it. It is a file of the last round, with tagged fields.
struct Surroundings {
  static constexpr uint32_t kVersion = 1;
  std::vector<GivenFile> files;
  std::vector<uint64_t> name_services;
  checkpoint::Silence silence;
  std::vector<checkpoint::Endpoint> sole_listeners;
  int64_t saved_at = 0;  // if it is for a file
  BOBBIN_FIELDS(files, name_services, silence, sole_listeners, saved_at)

  Result<> write(const Fd& round) const;
  // Empty if the round has none.
  static Result<Surroundings> read(const Fd& round);
};

// One container's images, locked for as long as this lives.
class Images {
 public:
  static Result<Images> lock(const ContainerId& id);

  const Fd& directory() const { return directory_; }
  Result<> discard() const;

  // Round 0 starts afresh. Any other needs the one before it, which the binding then names.
  Result<Fd> begin_round(checkpoint::Binding& binding) const;
  Result<Manifest> manifest(uint32_t round) const;
  // The round that holds all of a job's state.
  Result<uint32_t> last_round() const;

 private:
  Images(Fd parent, Fd directory, ContainerId id)
      : parent_(std::move(parent)), directory_(std::move(directory)), id_(std::move(id)) {}

  Fd parent_;
  Fd directory_;
  ContainerId id_;
};

// The call's descriptors must be `count` packet sockets of the service account's.
Result<> check_sockets(const Context& helper, const Call& call, size_t count);

Result<> send_round(const Fd& round, checkpoint::Seal& seal, Manifest manifest);

}  // namespace bobbin::helper

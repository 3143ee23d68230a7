// The images that the engine has from archives. One step runs for an image at a time, and everyone who
// wants it meanwhile shares that step.
#pragma once

#include "executor/daemon/runtime/workers.h"

namespace bobbin::daemon {

class Images {
 public:
  struct Loaded {
    ArchivedImage image;
    std::string id;
    std::shared_ptr<void> hold;  // it is not pruned while this lives
  };
  struct Wish {
    std::string user;
    std::string archive;
    ArchivedImage image;
    std::function<void(const task::Transfer&)> progress;
    std::function<void(const Result<Loaded>&)> done;
    std::string public_layout;
  };
  using Listed = std::function<void(const Result<api::ImagesReply>&)>;

  explicit Images(Core core) : core_(core) {}
  Result<> load_records();

  // Loads the image unless the engine has it.
  void ensure(Wish wish);
  bool was_brought_by(const std::string& id, const std::string& user) const;
  // The layers of each image that the user has brought, or that is public.
  std::vector<std::vector<std::string>> layers_for(const std::string& user) const;

  const std::map<std::string, ImageRecord>& records() const { return records_; }

  void list(Listed done, int tries = 3);
  // Removes what Bobbin loaded and nothing uses.
  void prune(Listed done);

 private:
  void begin(const std::string& digest);
  void load(const std::string& digest, bool is_present);
  void hear_loaded(const std::string& digest, const Result<>& rewritten, const Result<Reply>& loaded);
  void finish(const std::string& digest, const Result<>& outcome, bool was_loaded = false);
  bool is_in_use(const ImageRecord& record) const;
  api::Image describe(const ImageRecord& record) const;
  void evict();
  void remove_next(std::vector<std::string> digests, api::ImagesReply removed, const Listed& done);
  void forget(const std::string& digest);

  Core core_;
  std::map<std::string, ImageRecord> records_;  // by digest, as are these
  std::map<std::string, std::vector<Wish>> steps_;
  std::map<std::string, std::weak_ptr<void>> holds_;
  int loading_ = 0;
  std::vector<std::pair<std::string, bool>> held_back_;
};

}  // namespace bobbin::daemon

// The image archives of one container, or its layout. Each archive is scanned as its user, and every image in
// it is loaded.
#pragma once

#include "executor/daemon/docker/layouts.h"

namespace bobbin::daemon {

// Scans an archive once, however many containers bring it.
class Scans {
 public:
  using Heard = std::function<void(const Result<std::vector<ArchivedImage>>&)>;

  explicit Scans(Core core) : core_(core) {}
  void scan(const std::string& user, const std::string& archive, Heard heard);

 private:
  using Key = std::pair<std::string, std::string>;
  void finish(const Key& key, const Result<task::Answer>& answer);

  Core core_;
  std::map<Key, task::Scanned> known_;
  std::map<Key, std::vector<Heard>> waiting_;
};

// Which of the names an image-file expression matches, as a whole. Matching none is a failure.
Result<std::vector<std::string>> names_matching(const std::string& expression,
                                                const std::vector<std::string>& names);

class Shipment : public std::enable_shared_from_this<Shipment> {
 public:
  // `changed` is called from the loop, after progress too, for as long as the shipment lives.
  Shipment(Scans& scans, Images& images, std::string user, Action changed)
      : scans_(scans), images_(images), user_(std::move(user)), changed_(std::move(changed)) {}

  // Begins at once. A name that it has already is passed over.
  void add(const std::string& name, const std::string& archive);
  void add_layout(Layouts& layouts, const std::string& url, const std::string& image);

  const std::optional<Error>& failure() const { return failure_; }
  bool is_loaded() const { return outstanding_ == 0; }
  std::optional<std::string> waiting_for() const;
  Result<Images::Loaded> choose(const std::string& image) const;

 private:
  void hear_scanned(const std::string& name, const std::string& archive,
                    const Result<std::vector<ArchivedImage>>& found);
  Layouts::Listener listener_for(const std::string& name, const std::string& part);
  void settle(const std::string& name, const Result<>& outcome);

  Scans& scans_;
  Images& images_;
  std::string user_;
  Action changed_;
  std::set<std::string> names_;
  size_t outstanding_ = 0;
  bool from_layout_ = false;  // where the image has been chosen already
  std::map<std::string, task::Transfer> transfers_;
  std::vector<Images::Loaded> loaded_;
  std::optional<Error> failure_;
};

}  // namespace bobbin::daemon

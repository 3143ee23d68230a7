#include "executor/daemon/docker/shipment.h"

#include <re2/re2.h>

#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxKnown = 256;
constexpr size_t kMaxExpressionBytes = 4096;
constexpr std::chrono::minutes kScanPatience{2};

}  // namespace

void Scans::scan(const std::string& user, const std::string& archive, Heard heard) {
  const Key key{user, archive};
  waiting_[key].push_back(std::move(heard));
  if (waiting_[key].size() > 1) return;
  const task::ScanImages work{archive, known_.contains(key) ? known_.at(key).version : ""};
  Worker::start(
      core_, op::StartLocalizer{user}, seal(task::LocalizerTask{work}),
      [this, key](const Result<task::Answer>& answer) {
        if (!answer || !std::holds_alternative<task::Transfer>(*answer)) finish(key, answer);
      },
      kScanPatience);
}

void Scans::finish(const Key& key, const Result<task::Answer>& answer) {
  const auto* scanned = answer ? std::get_if<task::Scanned>(&*answer) : nullptr;
  if (scanned != nullptr && !scanned->images.empty()) known_[key] = *scanned;
  Result<std::vector<ArchivedImage>> found =
      answer ? fail("the localizer's answer makes no sense") : Failure(answer.error());
  if (scanned != nullptr && known_.contains(key)) found = known_.at(key).images;
  if (known_.size() > kMaxKnown)
    std::erase_if(known_, [&](const auto& each) { return !waiting_.contains(each.first); });
  const auto waiters = waiting_.extract(key);
  for (const Heard& heard : waiters.mapped()) heard(found);
}

Result<std::vector<std::string>> names_matching(const std::string& expression,
                                                const std::vector<std::string>& names) {
  if (expression.size() > kMaxExpressionBytes)
    return fail("the image-file expression is longer than ", kMaxExpressionBytes, " bytes");
  const RE2 compiled(expression, RE2::Quiet);
  if (!compiled.ok())
    return fail("the image-file expression ", quote(expression), " is not valid: ", compiled.error());
  std::vector<std::string> matching;
  std::copy_if(names.begin(), names.end(), std::back_inserter(matching),
               [&](const auto& name) { return RE2::FullMatch(name, compiled); });
  if (!matching.empty()) return matching;
  return fail("the image-file expression ", quote(expression), " matches the whole name of no resource; ",
              names.empty() ? "there are none" : "they are " + quote(join(names, ", ")));
}

void Shipment::add(const std::string& name, const std::string& archive) {
  if (!names_.insert(name).second) return;
  ++outstanding_;
  scans_.scan(user_, archive, [weak = weak_from_this(), name, archive](const auto& found) {
    if (const auto self = weak.lock()) self->hear_scanned(name, archive, found);
  });
}

void Shipment::add_layout(Layouts& layouts, const std::string& url, const std::string& image) {
  if (!std::exchange(from_layout_, true))
    layouts.load(user_, url, image, listener_for(without_secrets(url), ""));
}

Layouts::Listener Shipment::listener_for(const std::string& name, const std::string& part) {
  ++outstanding_;
  return {[weak = weak_from_this(), part](const task::Transfer& transfer) {
            const auto self = weak.lock();
            if (self) self->transfers_[part] = transfer;
            if (self) self->changed_();
          },
          [weak = weak_from_this(), name](const Result<Images::Loaded>& loaded) {
            const auto self = weak.lock();
            if (self)
              self->settle(name, loaded.map([&](const auto& each) { self->loaded_.push_back(each); }));
          }};
}

void Shipment::hear_scanned(const std::string& name, const std::string& archive,
                            const Result<std::vector<ArchivedImage>>& found) {
  for (const ArchivedImage& image : found.value_or(std::vector<ArchivedImage>())) {
    const auto [progress, done] = listener_for(name, image.digest);
    images_.ensure({user_, archive, image, progress, done});
  }
  settle(name, found.map([](const auto& /*images*/) {}));
}

void Shipment::settle(const std::string& name, const Result<>& outcome) {
  --outstanding_;
  if (!outcome && !failure_) failure_ = context(outcome, "load the image in ", quote(name)).error();
  changed_();
}

std::optional<std::string> Shipment::waiting_for() const {
  if (is_loaded()) return std::nullopt;
  task::Transfer all;
  for (const auto& [digest, each] : transfers_)
    all = {all.bytes + each.bytes, all.total_bytes + each.total_bytes};
  return text(from_layout_ ? "its image's layers" : "the engine to load its image",
              all.total_bytes == 0 ? ""
                                   : text(": ", format_size(all.bytes), " of ", format_size(all.total_bytes),
                                          from_layout_ ? "" : " sent"));
}

Result<Images::Loaded> Shipment::choose(const std::string& image) const {
  std::vector<ArchivedImage> images;
  for (const Images::Loaded& each : loaded_) {
    if (each.id == image || from_layout_) return each;
    images.push_back(each.image);
  }
  return loaded_[TRY(choose_image(images, image))];
}

}  // namespace bobbin::daemon

// What is beyond a mover's standard input: its daemon, the helper and the worker, as one thread.
#pragma once

#include <span>

#include "executor/peers/protocol.h"

namespace bobbin::fuzz {

// Answers any question but one for a worker. `descriptors` are those of the helper's operation.
using Answerer = Result<json::Value> (*)(const mover::Note& question, std::span<const Fd> descriptors);

// The first call starts the thread.
void answer_mover_with(Answerer answerer);
// Waits until every question has been answered, and returns how many packets the worker was sent.
size_t settle_mover();

// A worker's packets are read only at the end, so an input may have no more frames than a socket holds.
constexpr size_t kMaxFrames = 100;

}  // namespace bobbin::fuzz

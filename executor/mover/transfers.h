// What a mover can be started for. Each returns what its daemon is told at the end.
#pragma once

#include "executor/peers/protocol.h"

namespace bobbin::mover {

// network.cpp
Result<json::Value> call(const Order& order);
Result<json::Value> serve(const Order& order, Fd socket);

// file.cpp
Result<json::Value> save(const Order& order, std::vector<Fd> files);
Result<json::Value> load(std::vector<Fd> files);

}  // namespace bobbin::mover

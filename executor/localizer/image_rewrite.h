// The only archive that the engine is ever given: see task::RewriteImage.
#pragma once

#include "executor/tasks/image_task.h"

namespace bobbin::localizer {

Result<> rewrite_image(const Fd& archive, const Fd& output, const ArchivedImage& image, const Fd& daemon);

}  // namespace bobbin::localizer

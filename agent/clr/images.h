/* ReadyToRun images. Their methods raise no events, so each image is registered as one table. */
#pragma once

#include "clr/com.h"

void images_add(clr_id module, bool analysis_only);
void images_remove(clr_id module);
/* Whether any module so far, with native code or not, was in a collectible assembly. */
bool images_have_been_collectible(void);

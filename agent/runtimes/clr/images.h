/* Modules. No callback gives a ReadyToRun method's code, so each image is registered as one table.
 */
#pragma once

#include "agent/runtimes/clr/com.h"

void images_add(clr_id module, bool analysis_only);
void images_remove(clr_id module);

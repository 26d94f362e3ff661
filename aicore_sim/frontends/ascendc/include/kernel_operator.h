// Ascend C for aicore-sim. Every call is forwarded to Python, which holds the queues, the lowering and the arithmetic.
// Each `#pragma aicore` line is replaced by those declarations that the source mentions.
#pragma once
#include "aicore/hide_letters.h"
#include "aicore/driver.h"
#include "aicore/launch.h"
#include "aicore/macros.h"
#include "aicore/printing.h"
#include "aicore/reg_step.h"
#include "aicore/system.h"
#include "aicore/traits.h"

#pragma aicore types

#include "aicore/queues.h"

#pragma aicore calls

#include "aicore/functions.h"

#include "aicore/restore_letters.h"

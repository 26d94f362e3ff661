// The platform API, for a program that has its own main().
#pragma once
#include "../acl/acl.h"
#include "../kernel_operator.h"
#include "platform_types.h"

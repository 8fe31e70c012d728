#pragma once

#include "tunnel/flow.h"

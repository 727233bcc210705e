// The names that the docs' short C snippets take for granted.
#pragma once

#include <math.h>
#include <softnorm/softnorm.h>
#include <stdio.h>
#include <stdlib.h>

extern float *p, *q, *w, *dw;
extern int64_t heads, queries, keys, tokens, dim;

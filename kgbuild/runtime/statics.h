/* Blocks for static variables and COMMON. */
#ifndef KG_STATICS_H
#define KG_STATICS_H

#include "base.h"
#include "kernelgen_abi.h"

void kg_statics_add(const kg_static *variable);
/* The image is being unloaded. */
void kg_statics_remove_in(kg_extent image);

#endif

#include "supervisord/control/load.h"

#define TOTAL_WEIGHT_MAX (64 * MIB)

static size_t total_weight, total_wait_weight;

size_t
load_weight(size_t size, bool bulky)
{
	return 16 * size + 1024 + (bulky ? 2 * MIB : 0);
}

void
load_add(struct load *load, size_t weight, bool waits)
{
	load->requests++;
	load->waits += waits;
	load->weight += weight;
	*(waits ? &total_wait_weight : &total_weight) += weight;
}

void
load_remove(struct load *load, size_t weight, bool waits)
{
	load->requests--;
	load->waits -= waits;
	load->weight -= weight;
	*(waits ? &total_wait_weight : &total_weight) -= weight;
}

bool
load_total_has_room(void)
{
	return total_weight <= TOTAL_WEIGHT_MAX;
}

bool
load_may_wait(const struct load *load, size_t size)
{
	return total_wait_weight <= TOTAL_WEIGHT_MAX || (load->waits == 0 && size <= SMALL_REQUEST);
}

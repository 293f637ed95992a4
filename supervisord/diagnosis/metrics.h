/* Prometheus text, gathered from all the parts. */
#pragma once

#include "supervisord/base/request.h"

method_fn method_metrics;

/* Lends the text to done, at once or when the store has answered. */
void metrics_scrape(void (*done)(const GString *text, void *arg), void *arg);

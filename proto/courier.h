/*
 * How the supervisor starts a courier, which delivers one alert or mail and exits:
 *
 *	drover-workerd --deliver TIMEOUT_MS mail ADDRESS...
 *	drover-workerd --deliver TIMEOUT_MS url
 *	drover-workerd --deliver TIMEOUT_MS command
 *
 * The message is its standard input, a file.  It exits 0 if that was delivered, and otherwise
 * prints why not.
 */
#pragma once

#define COURIER_OPTION "--deliver"

/* The URL or the command.  Either may hold a secret, which ps(1) would show in an argument. */
#define COURIER_TARGET "DROVER_COURIER_TARGET"

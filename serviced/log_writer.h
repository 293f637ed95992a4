/*
 * drover-serviced --log-writer PATH SIZE FILES copies its standard input to drover.log.  A pool's
 * own command writes through one, since it would not notice that the file was rotated.  It needs no
 * supervisor, and exits when the last process that holds its pipe has.
 */
#pragma once

int log_writer_main(char **args);

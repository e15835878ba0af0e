/* The built-in thread pool. Each generated library has its own, started on first use. */
#ifndef TILEWRIGHT_POOL_H
#define TILEWRIGHT_POOL_H

/* Calls `work` on this thread, and on up to `threads - 1` others that are free before it returns. So `work`
 * must be able to finish the job alone. */
void tw_pool_run(int threads, void (*work)(void *closure, int thread), void *closure);

#endif
